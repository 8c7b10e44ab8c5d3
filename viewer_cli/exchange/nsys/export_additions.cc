// What a trace holds that Nsight Systems has no table for. docs/exchange.md lists these.
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>

#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/exchange/export_samples.h"
#include "viewer_cli/exchange/export_words.h"
#include "viewer_cli/exchange/nsys/export_context.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

using Table = SqliteWriter::Table;

std::optional<double> IfFinite(double value) {
  return std::isfinite(value) ? std::optional(value) : std::nullopt;
}

std::string Listed(const std::vector<uint32_t>& numbers) { return absl::StrJoin(numbers, ","); }

std::optional<uint64_t> NodeId(const Trace& trace, uint32_t graph_node) {
  return graph_node != 0 ? std::optional(trace.graph_nodes[graph_node].id) : std::nullopt;
}

void ExportSamples(ExportContext& context, const Counters& launch, Table& table) {
  const Samples& samples = launch.samples;
  auto value = samples.values.begin();
  int64_t start_ns = samples.start_ns;
  for (const int64_t duration_ns : samples.durations_ns) {
    for (const MetricInfo& metric : samples.metrics) {
      table.Insert({context.GlobalPid(launch.process), launch.correlation, start_ns, duration_ns,
                    metric.name, metric.unit, IfFinite(*value++),
                    NodeId(context.trace(), launch.graph_node)});
    }
    start_ns += duration_ns;
  }
}

// How the counters of each launch were got.
void ExportProfiledLaunches(ExportContext& context) {
  Table& launches = context.file().AddTable(
      "KERNELIGHT_PROFILED_LAUNCHES",
      "globalPid, correlationId, launch, deviceId, mangledName, passes, method TEXT, caches TEXT, "
      "ranApart, smMHz TEXT, memoryMHz TEXT, missingPasses, workSpread REAL, "
      "groupEndCorrelationId, graphNodeId");
  Table& samples = context.file().AddTable(
      "KERNELIGHT_SAMPLES",
      "globalPid, correlationId, start, duration, metric TEXT, unit TEXT, value REAL, graphNodeId");
  for (const Counters& launch : context.trace().counters) {
    if (IsSampled(launch)) continue;
    launches.Insert({context.GlobalPid(launch.process), launch.correlation, launch.launch,
                     launch.device, context.StringId(context.trace().KernelName(launch.kernel)),
                     launch.passes, kMethodWords.Of(launch.method), kCacheWords.Of(launch.cache),
                     launch.ran_apart, Listed(launch.clocks.sm_mhz),
                     Listed(launch.clocks.memory_mhz), launch.missing_passes,
                     std::optional<double>(launch.work_spread), launch.group_end_correlation,
                     NodeId(context.trace(), launch.graph_node)});
    ExportSamples(context, launch, samples);
  }
}

void ExportCounters(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table =
      context.file().AddTable("KERNELIGHT_COUNTERS",
                              "globalPid, correlationId, launch, deviceId, mangledName, "
                              "passes, metric TEXT, unit TEXT, value REAL, groupEndCorrelationId, "
                              "graphNodeId");
  table.Create();
  for (const Counters& launch : trace.counters) {
    if (IsSampled(launch)) continue;
    const int64_t name = context.StringId(trace.KernelName(launch.kernel));
    const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      table.Insert({context.GlobalPid(launch.process), launch.correlation, launch.launch,
                    launch.device, name, launch.passes, metrics[i].name, metrics[i].unit,
                    IfFinite(launch.values[i]), launch.group_end_correlation,
                    NodeId(trace, launch.graph_node)});
    }
  }
}

// Nsight Systems' two tables, with more columns, and with fractions where it rounds.
void ExportDeviceSamples(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& names = context.file().AddTable("TARGET_INFO_GPU_METRICS",
                                         "typeId, sourceId, typeName TEXT, metricId, metricName "
                                         "TEXT, unit TEXT, globalPid, cudaId, interval");
  Table& values =
      context.file().AddTable("GPU_METRICS", "timestamp, typeId, metricId, value REAL, duration");
  for (size_t type = 0; type < trace.samples.size(); ++type) {
    const SampleSeries& series = trace.samples[type];
    const std::vector<MetricInfo>& metrics = trace.metric_lists[series.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      names.Insert({type, type, "GPU metrics", i, metrics[i].name, metrics[i].unit,
                    context.GlobalPid(series.process), series.device, series.interval_ns});
    }
    ForEachSampleRun(trace, context.axis(), series, [&](const Samples& run) {
      auto value = run.values.begin();
      int64_t end_ns = run.start_ns;
      for (const int64_t duration_ns : run.durations_ns) {
        end_ns += duration_ns;
        for (size_t i = 0; i < metrics.size(); ++i) {
          values.Insert({end_ns, type, i, IfFinite(*value++), duration_ns});
        }
      }
    });
  }
}

void ExportRecordings(ExportContext& context) {
  SqliteWriter& file = context.file();
  Table& processes =
      file.AddTable("KERNELIGHT_PROCESSES",
                    "globalPid, start, end, rank, parentPid, commandLine TEXT, options TEXT");
  Table& windows = file.AddTable("KERNELIGHT_WINDOWS", "globalPid, start, end");
  Table& cuts = file.AddTable("KERNELIGHT_PROFILER_TIME", "globalPid, time, duration");
  for (uint32_t i = 0; i < context.trace().processes.size(); ++i) {
    const Process& process = context.trace().processes[i];
    const int64_t id = context.GlobalPid(i);
    processes.Insert({id, context.axis().Time(i, process.info.start_ns),
                      context.axis().Time(i, process.end_ns), process.rank, process.info.parent_pid,
                      JoinWords(process.info.arguments), process.info.options});
    for (const Interval pause : context.axis().CutsOf(i)) {
      cuts.Insert({id, context.axis().Time(i, pause.start_ns), pause.duration_ns()});
    }
    if (!process.info.has_windows) continue;
    for (const Interval window : process.windows) {
      windows.Insert(
          {id, context.axis().Time(i, window.start_ns), context.axis().Time(i, window.end_ns)});
    }
  }
}

void ExportStartup(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table = context.file().AddTable("KERNELIGHT_CUDA_STARTUP", "globalTid, start, end");
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kCudaStartup) continue;
    const uint32_t process = trace.threads[span.thread].process;
    table.Insert({context.GlobalTid(span.thread), context.axis().Time(process, span.time.start_ns),
                  context.axis().Time(process, span.time.end_ns)});
  }
}

void ExportNodeScopes(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table = context.file().AddTable("KERNELIGHT_GRAPH_NODE_RANGES",
                                         "globalPid, graphNodeId, depth, domain TEXT, name TEXT");
  std::vector<bool> is_written(trace.graph_nodes.size());
  for (const GpuWork& item : trace.work) {
    if (is_written[item.graph_node]) continue;
    is_written[item.graph_node] = true;
    const GraphNode& node = trace.graph_nodes[item.graph_node];
    int depth = 0;
    for (const RangeName& range : trace.scopes[node.scope]) {
      table.Insert({context.GlobalPid(trace.streams[item.stream].process), node.id, depth++,
                    trace.texts[range.domain], trace.texts[range.name]});
    }
  }
}

void ExportPythonStacks(ExportContext& context) {
  const Trace& trace = context.trace();
  if (trace.python_frames.size() == 1) return;
  Table& frames = context.file().AddTable("KERNELIGHT_PYTHON_FRAMES",
                                          "id, callerId, file TEXT, line, function TEXT, "
                                          "modulePath TEXT, moduleClass TEXT, isBackwardNode");
  for (uint32_t id = 1; id < trace.python_frames.size(); ++id) {
    const PythonFrame& frame = trace.python_frames[id];
    frames.Insert({id, frame.caller, trace.texts[frame.file], frame.line,
                   trace.texts[frame.function], trace.texts[frame.module_path],
                   trace.texts[frame.module_class], frame.is_backward_node});
  }
  Table& calls =
      context.file().AddTable("KERNELIGHT_PYTHON_CALLS", "globalPid, correlationId, frameId");
  for (const Call& call : trace.calls) {
    if (call.python_stack == 0) continue;
    calls.Insert({context.GlobalPid(trace.KeyOf(call).first), call.correlation, call.python_stack});
  }
  Table& nodes =
      context.file().AddTable("KERNELIGHT_PYTHON_GRAPH_NODES", "globalPid, graphNodeId, frameId");
  std::vector<bool> is_written(trace.graph_nodes.size());
  for (const GpuWork& item : trace.work) {
    const GraphNode& node = trace.graph_nodes[item.graph_node];
    if (node.python_stack == 0 || is_written[item.graph_node]) continue;
    is_written[item.graph_node] = true;
    nodes.Insert({context.GlobalPid(trace.KeyOf(item).first), node.id, node.python_stack});
  }
}

void ExportModules(ExportContext& context) {
  Table& table = context.file().AddTable("KERNELIGHT_MODULES", "module, buildId TEXT");
  for (const ModuleInfo& module : context.trace().modules) {
    if (module.path.empty()) continue;
    table.Insert({context.StringId(module.path), absl::BytesToHexString(module.build_id)});
  }
}

void ExportCodeVariants(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table = context.file().AddTable("KERNELIGHT_CODE_VARIANTS",
                                         "globalPid, correlationId, variant, graphNodeId");
  for (const GpuWork& item : trace.work) {
    const uint32_t variant = item.is_kernel ? trace.kernels[item.detail].code_variant : 0;
    if (variant == 0) continue;
    table.Insert({context.GlobalPid(trace.streams[item.stream].process), item.correlation, variant,
                  NodeId(trace, item.graph_node)});
  }
}

void ExportDeviceAttributes(ExportContext& context) {
  Table& table = context.file().AddTable("KERNELIGHT_DEVICE_ATTRIBUTES",
                                         "globalPid, cudaId, attribute, value");
  for (uint32_t i = 0; i < context.trace().processes.size(); ++i) {
    for (const auto& [index, device] : context.trace().processes[i].devices) {
      for (const auto& [attribute, value] : device.attributes) {
        table.Insert({context.GlobalPid(i), index, attribute, value});
      }
    }
  }
}

void ExportComments(ExportContext& context) {
  Table& table = context.file().AddTable(
      "KERNELIGHT_COMMENTS", "utcEpochNs, author TEXT, mangledName, section TEXT, text TEXT");
  for (const Comment& comment : context.trace().comments) {
    table.Insert(
        {comment.unix_ns, comment.author,
         comment.kernel.empty() ? std::nullopt : std::optional(context.StringId(comment.kernel)),
         comment.section, comment.text});
  }
}

}  // namespace

void ExportAdditions(ExportContext& context) {
  ExportCounters(context);
  ExportProfiledLaunches(context);
  ExportDeviceSamples(context);
  ExportCodeVariants(context);
  ExportDeviceAttributes(context);
  ExportComments(context);
  ExportRecordings(context);
  ExportStartup(context);
  ExportNodeScopes(context);
  ExportPythonStacks(context);
  ExportModules(context);
}

}  // namespace klt::viewer
