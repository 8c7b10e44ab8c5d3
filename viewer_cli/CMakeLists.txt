# kernelight_layer(FOLDER BELOW... [PRIVATE LIBRARIES...]): one library of all sources in the folder,
# which may include the layers below it. scripts/lint reads these lines to check that.
function(kernelight_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "PRIVATE")
  list(TRANSFORM layer_UNPARSED_ARGUMENTS PREPEND kernelight_)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${folder}/*.cc ${folder}/*.h)
  add_library(kernelight_${folder} STATIC ${sources})
  set_target_properties(kernelight_${folder} PROPERTIES LINKER_LANGUAGE CXX)  # It may have no source.
  target_link_libraries(kernelight_${folder}
    PUBLIC ${layer_UNPARSED_ARGUMENTS} kernelight_common kernelight_abseil
    PRIVATE ${layer_PRIVATE})
  kernelight_compile_by_folder(kernelight_${folder})
endfunction()

kernelight_layer(io PRIVATE kernelight_importer_libraries)
kernelight_layer(table)
kernelight_layer(trace io PRIVATE kernelight_messages kernelight_importer_libraries)
kernelight_layer(model io table trace)
kernelight_layer(symbols io trace PRIVATE kernelight_dwarf kernelight_demangler)
kernelight_layer(analysis io table trace model symbols)
kernelight_layer(render io table trace model analysis)
kernelight_layer(report io table trace model analysis render)
kernelight_layer(exchange io trace model symbols analysis)
kernelight_layer(launcher trace)
kernelight_layer(machine table)
kernelight_layer(commands io table trace model analysis render report exchange launcher machine
  PRIVATE kernelight_messages)
set(abseil_headers <absl/container/flat_hash_map.h> <absl/status/statusor.h>
  <absl/strings/str_cat.h> <absl/strings/str_format.h> <absl/strings/str_join.h>)
kernelight_precompile(kernelight_io ${abseil_headers})
kernelight_precompile(kernelight_analysis ${abseil_headers}
  <viewer_cli/model/model.h> <viewer_cli/table/table.h>)
kernelight_reuse_precompiled(kernelight_io trace model symbols launcher machine exchange)
kernelight_reuse_precompiled(kernelight_analysis render report commands)

file(GLOB_RECURSE page_files CONFIGURE_DEPENDS report/page/*.js report/page/*.css)
set(page_source "${KERNELIGHT_GENERATED_DIR}/report/page.cc")
add_custom_command(
  OUTPUT "${page_source}"
  COMMAND "${CMAKE_COMMAND}" "-DESBUILD=${ESBUILD}" "-DOUTPUT=${page_source}"
          -P "${CMAKE_CURRENT_SOURCE_DIR}/report/embed_page.cmake"
  DEPENDS report/embed_page.cmake ${page_files}
  COMMENT "Embedding the report's page"
  VERBATIM)
target_sources(kernelight_report PRIVATE "${page_source}")

if(KERNELIGHT_HAS_CUDA)
  set(unused_sources machine/no_toolkit.cc)
  target_link_libraries(kernelight_machine PRIVATE kernelight_cupti_host)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS PREPEND -isystem OUTPUT_VARIABLE cuda_headers)
  set_source_files_properties(analysis/occupancy/occupancy.cc PROPERTIES
    COMPILE_OPTIONS "${cuda_headers}")
else()
  set(unused_sources machine/machine.cc machine/metric_listing.cc)
endif()
set_source_files_properties(${unused_sources} PROPERTIES HEADER_FILE_ONLY ON)

add_executable(kernelight main.cc)
target_link_libraries(kernelight PRIVATE kernelight_commands CLI11::CLI11)
target_link_options(kernelight PRIVATE ${KERNELIGHT_STATIC_RUNTIME} LINKER:--gc-sections)
add_executable(kernelight::cli ALIAS kernelight)
set_target_properties(kernelight PROPERTIES EXPORT_NAME cli)
install(TARGETS kernelight EXPORT kernelight RUNTIME DESTINATION bin)
