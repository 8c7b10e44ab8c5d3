file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" *.cc)
if(NOT KERNELIGHT_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "^recording")  # These run the agent.
endif()
kernelight_test(cli_test SOURCES ${sources} LIBRARIES kernelight_viewer nlohmann_json::nlohmann_json)
add_dependencies(cli_test product)
if(KERNELIGHT_HAS_CUDA)
  add_dependencies(cli_test fake_program)
endif()
