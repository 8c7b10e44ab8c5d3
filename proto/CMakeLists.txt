include(proto_fields)

set(generated "${KERNELIGHT_GENERATED_DIR}/proto")
kernelight_write_field_numbers("${CMAKE_CURRENT_SOURCE_DIR}/trace.proto" "${generated}/fields.h")
configure_file(version.h.in "${generated}/version.h")

# The encoder goes into the agent, so it uses neither Protobuf nor Abseil.
add_library(kernelight_format STATIC
  chunk_builder.cc chunk_frame.cc definition_table.cc description.cc)
target_link_libraries(kernelight_format PUBLIC kernelight_options kernelight_protozero)
kernelight_compile_by_folder(kernelight_format)

# The generated classes, for the viewer and the tests.
if(NOT KERNELIGHT_AGENT_ONLY)
  add_custom_command(
    OUTPUT "${generated}/trace.pb.cc" "${generated}/trace.pb.h"
    COMMAND protobuf::protoc "--cpp_out=${generated}" "-I${CMAKE_CURRENT_SOURCE_DIR}" trace.proto
    DEPENDS trace.proto)
  add_library(kernelight_messages STATIC "${generated}/trace.pb.cc")
  target_link_libraries(kernelight_messages PUBLIC protobuf::libprotobuf)
endif()

install(FILES trace.proto DESTINATION "${CMAKE_INSTALL_DATADIR}/kernelight")
