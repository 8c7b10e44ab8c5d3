find_package(GTest REQUIRED)
include(GoogleTest)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")

# kernelight_test(NAME SOURCES files... LIBRARIES targets...)
function(kernelight_test name)
  cmake_parse_arguments(PARSE_ARGV 1 test "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${test_SOURCES})
  target_link_libraries(${name} PRIVATE
    ${test_LIBRARIES} kernelight_test_support GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)  # Tests compile in half the time.
  kernelight_precompile(${name} <gmock/gmock.h> <gtest/gtest.h>)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST PROPERTIES TIMEOUT 120)
endfunction()

add_subdirectory(support)
add_subdirectory(format)
add_subdirectory(cli)
if(KERNELIGHT_HAS_CUDA)
  add_subdirectory(fake_cupti)
  add_subdirectory(agent)
  add_subdirectory(gpu)
endif()
add_subdirectory(bench)
