# Apart from main, so that unit tests can link it.
add_library(kernelight_viewer STATIC
  analysis/counter_summary.cc
  analysis/event_list.cc
  analysis/gpu_summary.cc
  analysis/host_summaries.cc
  analysis/kernel_summary.cc
  analysis/launch_latency.cc
  analysis/profiler_time.cc
  analysis/range_work.cc
  analysis/raw_counters.cc
  analysis/reports.cc
  analysis/session_info.cc
  analysis/statistics.cc
  analysis/submissions.cc
  analysis/summary_table.cc
  analysis/timeline.cc
  analysis/trace_reports.cc
  analysis/transfer_summary.cc
  analysis/verdict.cc
  analysis/wording.cc
  commands/counters.cc
  commands/doctor.cc
  commands/dump.cc
  commands/help.cc
  commands/import.cc
  commands/info.cc
  commands/metrics.cc
  commands/reading.cc
  commands/record.cc
  commands/record_summary.cc
  commands/stats.cc
  commands/timeline.cc
  exchange/imported.cc
  exchange/nsys_import.cc
  exchange/pytorch_import.cc
  exchange/sqlite_reader.cc
  launcher/program.cc
  launcher/run_output.cc
  render/data_formats.cc
  render/short_name.cc
  render/terminal.cc
  render/text_table.cc
  render/time_axis.cc
  render/timeline_picture.cc
  trace/chunk_reader.cc
  trace/event_loader.cc
  trace/filter.cc
  trace/load.cc
  trace/outline.cc
  trace/trace.cc)
target_link_libraries(kernelight_viewer
  PUBLIC kernelight_format kernelight_abseil
  PRIVATE kernelight_messages kernelight_importer_libraries nlohmann_json::nlohmann_json)
if(KERNELIGHT_HAS_CUDA)
  target_sources(kernelight_viewer PRIVATE machine/machine.cc machine/metric_listing.cc)
  target_link_libraries(kernelight_viewer PRIVATE kernelight_cupti_host)
else()
  target_sources(kernelight_viewer PRIVATE machine/no_toolkit.cc)
endif()

add_executable(kernelight main.cc)
target_link_libraries(kernelight PRIVATE kernelight_viewer CLI11::CLI11)
target_link_options(kernelight PRIVATE ${KERNELIGHT_STATIC_RUNTIME} LINKER:--gc-sections)
install(TARGETS kernelight RUNTIME DESTINATION bin)
