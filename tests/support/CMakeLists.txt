add_library(kernelight_test_support STATIC harness.cc)
target_link_libraries(kernelight_test_support PUBLIC kernelight_common)
target_compile_definitions(kernelight_test_support PUBLIC
  KERNELIGHT_BUILD_DIR="${PROJECT_BINARY_DIR}" KERNELIGHT_SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_library(bad_disk MODULE bad_disk.cc)
target_link_libraries(bad_disk PRIVATE kernelight_options ${CMAKE_DL_LIBS})
target_compile_options(bad_disk PRIVATE -U_FORTIFY_SOURCE)  # It defines open.
set_target_properties(bad_disk PROPERTIES
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests")
