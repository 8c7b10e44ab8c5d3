add_library(kernelight_test_support STATIC harness.cc)
target_link_libraries(kernelight_test_support PUBLIC kernelight_format)
target_compile_definitions(kernelight_test_support PUBLIC
  KERNELIGHT_BUILD_DIR="${PROJECT_BINARY_DIR}" KERNELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
