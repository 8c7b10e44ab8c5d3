# The programs that the GPU tests run. They are installed only on request (component gpu-tests).
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

kernelight_cuda_objects(kernelight_scenarios_objects scenarios.cu)
add_executable(scenarios)
target_link_libraries(scenarios PRIVATE kernelight_scenarios_objects)
set(programs scenarios)

foreach(name IN ITEMS matmul vector_add)
  add_executable(${name}_linked record_main.cc)
  target_link_libraries(${name}_linked PRIVATE kernelight_${name}_objects kernelight::agent)
  target_link_options(${name}_linked PRIVATE LINKER:--wrap=main)
  list(APPEND programs ${name}_linked)
endforeach()

add_custom_target(gpu_test_programs)
add_dependencies(gpu_test_programs product ${programs})
install(TARGETS ${programs} RUNTIME DESTINATION libexec COMPONENT gpu-tests EXCLUDE_FROM_ALL)
