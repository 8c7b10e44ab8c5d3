file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  analysis/*.cc commands/*.cc exchange/*.cc launcher/*.cc render/*.cc report/*.cc symbols/*.cc
  trace/*.cc)

file(GLOB_RECURSE page_files CONFIGURE_DEPENDS report/page/*.js report/page/*.css)
set(page_source "${KERNELIGHT_GENERATED_DIR}/report/page.cc")
add_custom_command(
  OUTPUT "${page_source}"
  COMMAND "${CMAKE_COMMAND}" "-DOUTPUT=${page_source}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/report/embed_page.cmake"
  DEPENDS report/embed_page.cmake ${page_files}
  COMMENT "Embedding the report's page"
  VERBATIM)

# Apart from main, so that unit tests can link it.
add_library(kernelight_viewer STATIC ${sources} "${page_source}")
kernelight_precompile(kernelight_viewer
  <absl/container/flat_hash_map.h> <absl/status/statusor.h> <absl/strings/str_cat.h>
  <absl/strings/str_format.h>)
target_link_libraries(kernelight_viewer
  PUBLIC kernelight_format kernelight_abseil
  PRIVATE kernelight_messages kernelight_importer_libraries kernelight_dwarf
          nlohmann_json::nlohmann_json)
if(KERNELIGHT_HAS_CUDA)
  target_sources(kernelight_viewer PRIVATE machine/machine.cc machine/metric_listing.cc)
  target_link_libraries(kernelight_viewer PRIVATE kernelight_cupti_host)
else()
  target_sources(kernelight_viewer PRIVATE machine/no_toolkit.cc)
endif()

add_executable(kernelight main.cc)
target_link_libraries(kernelight PRIVATE kernelight_viewer CLI11::CLI11)
target_link_options(kernelight PRIVATE ${KERNELIGHT_STATIC_RUNTIME} LINKER:--gc-sections)
add_executable(kernelight::cli ALIAS kernelight)
set_target_properties(kernelight PROPERTIES EXPORT_NAME cli)
install(TARGETS kernelight EXPORT kernelight RUNTIME DESTINATION bin)
