# Installed with the GPU tests' programs, so that the benchmarks can run on another machine.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec")

foreach(program IN ITEMS synthetic synthetic_job)
  add_executable(${program} ${program}.cc)
  target_link_libraries(${program} PRIVATE kernelight_common)
  target_link_options(${program} PRIVATE ${KERNELIGHT_STATIC_RUNTIME})
  install(TARGETS ${program} RUNTIME DESTINATION libexec COMPONENT gpu-tests EXCLUDE_FROM_ALL)
  if(TARGET gpu_test_programs)
    add_dependencies(gpu_test_programs ${program})
  endif()
endforeach()
