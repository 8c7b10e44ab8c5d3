# Installed with the GPU tests' programs, so that the benchmarks can run on another machine.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

add_executable(synthetic synthetic.cc)
target_link_libraries(synthetic PRIVATE kernelight_common)
target_link_options(synthetic PRIVATE ${KERNELIGHT_STATIC_RUNTIME})
install(TARGETS synthetic RUNTIME DESTINATION libexec COMPONENT gpu-tests EXCLUDE_FROM_ALL)
if(TARGET gpu_test_programs)
  add_dependencies(gpu_test_programs synthetic)
endif()
