file(GLOB tests CONFIGURE_DEPENDS test_*.py)
if(NOT KERNELIGHT_HAS_CUDA)  # These run the agent.
  list(FILTER tests EXCLUDE REGEX "/test_(bench|notebook|recording)\\.py$")
endif()
foreach(test IN LISTS tests)
  get_filename_component(name "${test}" NAME_WE)
  string(REPLACE "test_" "Python." name "${name}")
  add_test(NAME ${name} COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/run" "${test}")
  set_tests_properties(${name} PROPERTIES
    TIMEOUT 300 SKIP_RETURN_CODE 77 ENVIRONMENT "KERNELIGHT_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
if(KERNELIGHT_HAS_CUDA)
  set_tests_properties(Python.notebook PROPERTIES FIXTURES_REQUIRED report_tools)
endif()
