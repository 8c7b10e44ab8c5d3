kernelight_test(agent_test
  SOURCES catalog_test.cc counters_test.cc faults_test.cc full_set_test.cc process_test.cc tracing_test.cc
  LIBRARIES kernelight_cupti_host kernelight_test_recording)
target_compile_definitions(agent_test PRIVATE KERNELIGHT_REAL_CUPTI="${KERNELIGHT_REAL_CUPTI}")
add_dependencies(agent_test fake_program fake_program_linked)
