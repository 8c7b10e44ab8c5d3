# Apart from the entry points, so that unit tests can link it.
add_library(kernelight_agent_core STATIC
  counters/cache_flusher.cc
  counters/checkpoint.cc
  counters/counter_collector.cc
  counters/counter_output.cc
  counters/cubin_store.cc
  counters/extra_runs.cc
  counters/host_memory_watch.cc
  counters/instruction_counter.cc
  counters/kernel_replayer.cc
  counters/later_launches.cc
  counters/launch.cc
  counters/launch_selector.cc
  counters/pm_sampler.cc
  counters/profiled_gpu.cc
  counters/range_profiler.cc
  counters/replay_progress.cc
  counters/save_room.cc
  counters/stall_sampler.cc
  cupti/call_names.cc
  cupti/call_selection.cc
  cupti/record_decoder.cc
  cupti/subscription.cc
  entry/agent.cc
  entry/cuda_recording.cc
  entry/process_info.cc
  entry/session.cc
  tracing/activity_switches.cc
  tracing/activity_tracer.cc
  tracing/buffer_pool.cc
  tracing/byte_queue.cc
  tracing/call_watcher.cc
  tracing/graph_origins.cc
  tracing/module_map.cc
  tracing/nvtx_handler.cc
  tracing/nvtx_names.cc
  tracing/nvtx_recorder.cc
  tracing/nvtx_thread_log.cc
  tracing/stack_recorder.cc
  tracing/startup_timer.cc
  tracing/sync_recorder.cc
  windows/capture_switch.cc
  windows/remote_control.cc
  windows/window_schedule.cc
  writer/host.cc
  writer/output_file.cc
  writer/trace_writer.cc)
kernelight_precompile(kernelight_agent_core <cupti.h>)
target_link_libraries(kernelight_agent_core PUBLIC kernelight_cupti_host Threads::Threads)

add_library(kernelight_agent SHARED entry/c_api.cc entry/injection.cc)
add_library(kernelight::agent ALIAS kernelight_agent)
target_link_libraries(kernelight_agent PRIVATE kernelight_agent_core)
target_include_directories(kernelight_agent PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# The agent shares a process with frameworks that have their own C++ libraries, so it shows them no
# symbol and loads none. It is never unmapped, because CUPTI and NVTX keep pointers into it.
set(exports "${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
target_link_options(kernelight_agent PRIVATE
  ${KERNELIGHT_STATIC_RUNTIME}
  "LINKER:--version-script=${exports},--exclude-libs,ALL,--gc-sections,-z,nodelete")
set_target_properties(kernelight_agent PROPERTIES
  OUTPUT_NAME kernelight EXPORT_NAME agent LINK_DEPENDS "${exports}")

install(TARGETS kernelight_agent EXPORT kernelight LIBRARY DESTINATION lib)
install(DIRECTORY include/ DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(EXPORT kernelight
  FILE kernelight-config.cmake NAMESPACE kernelight:: DESTINATION lib/cmake/kernelight)
include(CMakePackageConfigHelpers)
write_basic_package_version_file(kernelight-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${CMAKE_CURRENT_BINARY_DIR}/kernelight-config-version.cmake"
  DESTINATION lib/cmake/kernelight)
