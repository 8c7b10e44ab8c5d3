add_test(NAME Compatibility
  COMMAND "${PYTHON3}" "${CMAKE_CURRENT_SOURCE_DIR}/test_compatibility.py")
set_tests_properties(Compatibility PROPERTIES
  TIMEOUT 300 ENVIRONMENT "KERNELIGHT_BUILD=${PROJECT_BINARY_DIR}")
