# A driver and a CUPTI that need no GPU, and a program that runs on them. None is installed.
# fake_gpu.h lists the faults that they inject, and fake_program.cc the program's steps.
function(kernelight_fake_library target name version)
  add_library(${target} SHARED ${ARGN})
  target_link_libraries(${target} PUBLIC kernelight_options kernelight_cuda_headers
    PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  kernelight_compile_by_folder(${target})
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SUFFIX ".so.${version}" CXX_VISIBILITY_PRESET default
    LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/fake" INSTALL_RPATH "$ORIGIN")
endfunction()

kernelight_fake_library(fake_driver cuda 1 c_calls.cc code.cc driver.cc graphs.cc memory.cc
  runtime.cc)
kernelight_fake_library(fake_cupti cupti 13 activity.cc callbacks.cc pm_sampling.cc profiler.cc
  profiler_session.cc samplers.cc)
target_link_libraries(fake_cupti PRIVATE fake_driver)

find_library(KERNELIGHT_REAL_CUPTI NAMES libcupti.so.13 cupti
  HINTS "${CUDAToolkit_LIBRARY_DIR}" "${CUPTI_INCLUDE_DIR}/../lib64" "${CUDAToolkit_BIN_DIR}/../lib64"
  REQUIRED)
set(behind_the_fake "${KERNELIGHT_REAL_CUPTI}")
if(NOT CMAKE_SYSTEM_PROCESSOR STREQUAL CMAKE_HOST_SYSTEM_PROCESSOR)
  add_custom_command(OUTPUT names_only.c DEPENDS names_only.py VERBATIM COMMAND "${PYTHON3}"
    "${CMAKE_CURRENT_SOURCE_DIR}/names_only.py" "${KERNELIGHT_REAL_CUPTI}" names_only.c)
  add_library(names_only MODULE names_only.c)
  set_target_properties(names_only PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
  add_dependencies(fake_cupti names_only)
  set(behind_the_fake "$<TARGET_FILE:names_only>")
endif()
target_compile_definitions(fake_cupti PRIVATE KERNELIGHT_REAL_CUPTI="${behind_the_fake}")

add_executable(fake_scenarios scenarios.cc nvtx_scenarios.cc other_work_scenarios.cc)
target_link_libraries(fake_scenarios PRIVATE fake_driver kernelight::agent Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(fake_scenarios PROPERTIES INSTALL_RPATH "$ORIGIN/fake;$ORIGIN/../lib")
add_dependencies(fake_scenarios fake_cupti)

foreach(program fake_program fake_program_linked)
  add_executable(${program} fake_program.cc slow_allocator.cc)
  target_link_libraries(${program} PRIVATE fake_driver Threads::Threads ${CMAKE_DL_LIBS})
  target_compile_options(${program} PRIVATE -O0 -g1)  # Lines, for --call-stack.
  set_target_properties(${program} PROPERTIES INSTALL_RPATH "$ORIGIN/fake;$ORIGIN/../lib")
  add_dependencies(${program} fake_cupti kernelight_agent)
endforeach()
target_link_libraries(fake_program_linked PRIVATE kernelight::agent)
target_compile_definitions(fake_program_linked PRIVATE FAKE_PROGRAM_LINKED)
