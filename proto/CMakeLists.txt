include(proto_fields)

set(generated "${KERNELIGHT_GENERATED_DIR}/proto")
kernelight_write_field_numbers("${CMAKE_CURRENT_SOURCE_DIR}/trace.proto" "${generated}/fields.h")
configure_file(version.h.in "${generated}/version.h")

file(GLOB metric_set_files CONFIGURE_DEPENDS metric_sets/*.txt)
set(metric_set_entries "")
foreach(file IN LISTS metric_set_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  get_filename_component(name "${file}" NAME_WE)
  file(READ "${file}" text)
  string(APPEND metric_set_entries "    MetricSetFile{\"${name}\", R\"set(${text})set\"},\n")
endforeach()
configure_file(metric_set_files.h.in "${generated}/metric_set_files.h")

# What agent and viewer share. It goes into the agent, so it uses neither Protobuf nor Abseil.
add_library(kernelight_format STATIC
  chunk_builder.cc
  chunk_frame.cc
  clock.cc
  control_socket.cc
  counter_flags.cc
  definition_table.cc
  derived_metrics.cc
  description.cc
  flag_values.cc
  kernel_name.cc
  launch_choice.cc
  metric_sets.cc
  name_claim.cc
  nsight_flags.cc
  output_report.cc
  private_descriptor.cc
  process_state.cc
  range_pattern.cc
  ranks.cc
  record_flags.cc
  record_options.cc
  secret_signs.cc
  secrets.cc
  text.cc
  trace_activity.cc
  trace_paths.cc)
target_link_libraries(kernelight_format PUBLIC kernelight_options kernelight_protozero)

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
