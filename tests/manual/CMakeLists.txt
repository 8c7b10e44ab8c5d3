set(cases Links)
if(KERNELIGHT_HAS_CUDA)  # The examples show occupancy, which takes the toolkit's header.
  list(APPEND cases Examples)
endif()
foreach(case IN LISTS cases)
  add_test(NAME Manual.${case}
    COMMAND "${PYTHON3}" "${CMAKE_CURRENT_SOURCE_DIR}/test_manual.py" ${case})
  set_tests_properties(Manual.${case} PROPERTIES
    TIMEOUT 120 ENVIRONMENT "KERNELIGHT_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
