# The libFuzzer targets, a project of their own that scripts/fuzz builds with Clang. Only the parsers
# are compiled again, with coverage and sanitizers; what they feed comes from the normal build.
cmake_minimum_required(VERSION 3.22)
project(kernelight_fuzzers CXX)

get_filename_component(root "${PROJECT_SOURCE_DIR}/../.." ABSOLUTE)
set(KERNELIGHT_BUILD "${root}/build" CACHE PATH "A finished build of the viewer")
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
find_package(Threads REQUIRED)
include("${root}/third_party/viewer_dependencies.cmake")

include_directories("${root}" "${KERNELIGHT_BUILD}/generated")
add_compile_definitions(NDEBUG _GLIBCXX_ASSERTIONS)
add_compile_options(-O1 -gline-tables-only -w -fno-sanitize-recover=all
  -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize=vptr,function)
add_link_options(-fsanitize=fuzzer,address,undefined)

function(parsers name)
  list(TRANSFORM ARGN PREPEND "${root}/")
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  add_library(${name} OBJECT ${sources})
endfunction()
parsers(text common/base/text.cc common/base/kernel_name.cc)
parsers(flags common/options/*flag*.cc common/options/record_options.cc
  common/options/launch_choice.cc common/run/trace_paths.cc)
parsers(reader viewer_cli/trace/*.cc viewer_cli/model/*.cc viewer_cli/analysis/sampling/*.cc)
parsers(filters viewer_cli/commands/reading.cc)
parsers(importers viewer_cli/exchange/imported.cc viewer_cli/exchange/*/*import*.cc
  viewer_cli/exchange/stream_overlap.cc viewer_cli/exchange/pytorch/merged_ranks.cc
  viewer_cli/io/*_reader.cc viewer_cli/io/json_splitter.cc viewer_cli/io/file_kind.cc
  viewer_cli/io/unpacked_file.cc)
parsers(cubins viewer_cli/symbols/cubin.cc viewer_cli/symbols/line_table.cc)

file(GLOB archives "${KERNELIGHT_BUILD}/viewer_cli/*.a" "${KERNELIGHT_BUILD}/common/*.a"
  "${KERNELIGHT_BUILD}/proto/*.a")
function(fuzzer name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${ARGN}
    -Wl,--start-group ${archives} -Wl,--end-group
    protobuf::libprotobuf kernelight_abseil kernelight_importer_libraries kernelight_dwarf)
endfunction()
fuzzer(trace trace_fuzzer.cc reader)
fuzzer(json import_fuzzer.cc importers)
fuzzer(sqlite import_fuzzer.cc importers)
fuzzer(options options_fuzzer.cc text flags)
fuzzer(filter filter_fuzzer.cc text reader filters)
fuzzer(cubin cubin_fuzzer.cc cubins)
