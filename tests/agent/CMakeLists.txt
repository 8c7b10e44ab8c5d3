file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
kernelight_test(agent_test
  SOURCES ${sources}
  LIBRARIES kernelight_agent_core kernelight_test_recording)
target_compile_definitions(agent_test PRIVATE KERNELIGHT_REAL_CUPTI="${KERNELIGHT_REAL_CUPTI}")
add_dependencies(agent_test fake_program fake_program_linked)
