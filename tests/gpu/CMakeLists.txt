# The programs that the GPU tests run. They are installed only on request (component gpu-tests).
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

kernelight_cuda_objects(kernelight_scenarios_objects scenarios.cu pass_scenarios.cu
  replay_scenarios.cu safety_scenarios.cu slow_work_scenarios.cu tracing_scenarios.cu)
add_executable(scenarios)
target_link_libraries(scenarios PRIVATE kernelight_scenarios_objects)
add_executable(scenarios_shared_runtime)
target_link_libraries(scenarios_shared_runtime PRIVATE kernelight_scenarios_objects CUDA::cudart)
set_target_properties(scenarios_shared_runtime PROPERTIES CUDA_RUNTIME_LIBRARY None)
add_executable(driver_only driver_only.cc)
target_link_libraries(driver_only PRIVATE kernelight_options CUDA::cuda_driver)
kernelight_cuda_objects(kernelight_hazards_objects hazards.cu hazard_heap.cu hazard_variable.cu
  hazard_writers.cu)
add_executable(hazards)
target_link_libraries(hazards PRIVATE kernelight_hazards_objects CUDA::cuda_driver)
set(programs scenarios scenarios_shared_runtime driver_only hazards)

kernelight_cuda_objects(kernelight_cache_patterns_objects cache_patterns.cu)
add_executable(cache_patterns)
target_link_libraries(cache_patterns PRIVATE kernelight_cache_patterns_objects)
list(APPEND programs cache_patterns)

kernelight_cuda_objects(kernelight_graphs_objects graphs.cu)
add_executable(graphs)
target_link_libraries(graphs PRIVATE kernelight_graphs_objects)
list(APPEND programs graphs)

kernelight_cuda_objects(kernelight_other_work_objects other_work.cu)
add_executable(other_work)
target_link_libraries(other_work PRIVATE kernelight_other_work_objects)
kernelight_cuda_objects(kernelight_nested_launch_objects nested_launch.cu)
add_executable(nested_launch)
target_link_libraries(nested_launch PRIVATE kernelight_nested_launch_objects)
set_target_properties(kernelight_nested_launch_objects nested_launch
  PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
list(APPEND programs other_work nested_launch)

add_library(bare_cupti MODULE ../bench/bare_cupti.cc)
target_link_libraries(bare_cupti PRIVATE kernelight_agent_core)
target_link_options(bare_cupti PRIVATE ${KERNELIGHT_STATIC_RUNTIME} LINKER:--exclude-libs,ALL)
set_target_properties(bare_cupti PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")
list(APPEND programs bare_cupti)

foreach(name IN ITEMS matmul vector_add)
  add_executable(${name}_linked record_main.cc)
  target_link_libraries(${name}_linked PRIVATE kernelight_${name}_objects kernelight::agent)
  target_link_options(${name}_linked PRIVATE LINKER:--wrap=main)
  list(APPEND programs ${name}_linked)
endforeach()

add_custom_target(gpu_test_programs)
add_dependencies(gpu_test_programs product ${programs})
install(TARGETS ${programs} DESTINATION libexec COMPONENT gpu-tests EXCLUDE_FROM_ALL)
