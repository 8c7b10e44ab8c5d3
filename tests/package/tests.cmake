set(cases Completion TraceFormatExample)
if(KERNELIGHT_HAS_CUDA)
  list(APPEND cases FromGit Packages)
endif()
foreach(case IN LISTS cases)
  add_test(NAME Install.${case}
    COMMAND "${PYTHON3}" "${CMAKE_CURRENT_LIST_DIR}/test_install.py" ${case})
  set_tests_properties(Install.${case} PROPERTIES
    TIMEOUT 600 ENVIRONMENT "KERNELIGHT_BUILD=${PROJECT_BINARY_DIR}")
endforeach()
