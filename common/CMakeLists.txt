file(GLOB metric_set_files CONFIGURE_DEPENDS options/metric_sets/*.txt)
set(metric_set_entries "")
foreach(file IN LISTS metric_set_files)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${file}")
  get_filename_component(name "${file}" NAME_WE)
  file(READ "${file}" text)
  string(APPEND metric_set_entries "    MetricSetFile{\"${name}\", R\"set(${text})set\"},\n")
endforeach()
configure_file(options/metric_set_files.h.in
  "${KERNELIGHT_GENERATED_DIR}/common/options/metric_set_files.h")

# What agent and viewer share. It goes into the agent, so it uses neither Protobuf nor Abseil.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(kernelight_common STATIC ${sources})
kernelight_precompile(kernelight_common)
kernelight_compile_by_folder(kernelight_common)
target_link_libraries(kernelight_common PUBLIC kernelight_format)
