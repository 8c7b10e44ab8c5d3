add_test(NAME Report.Install COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install")
set_tests_properties(Report.Install PROPERTIES FIXTURES_SETUP report_tools TIMEOUT 900)

# Each is one process, so that its browser starts only once.
foreach(name IN ITEMS Command Page Links Firefox)
  string(TOLOWER "${name}_test.js" file)
  add_test(NAME Report.${name} COMMAND env node "${CMAKE_CURRENT_SOURCE_DIR}/${file}")
  set_tests_properties(Report.${name} PROPERTIES
    FIXTURES_REQUIRED report_tools TIMEOUT 600 ENVIRONMENT "KERNELIGHT_PREFIX=${PROJECT_BINARY_DIR}")
endforeach()
