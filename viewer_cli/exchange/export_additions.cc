// What a trace holds that Nsight Systems has no table for. docs/exchange.md lists these.
#include <absl/strings/escaping.h>

#include <cmath>

#include "proto/text.h"
#include "viewer_cli/exchange/export_context.h"

namespace klt::viewer {
namespace {

using Table = SqliteWriter::Table;

void ExportCounters(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table = context.file().AddTable("KERNELIGHT_COUNTERS",
                                         "globalPid, correlationId, launch, deviceId, mangledName, "
                                         "passes, metric TEXT, unit TEXT, value REAL");
  table.Create();
  for (const Counters& launch : trace.counters) {
    const int64_t name = context.StringId(trace.KernelName(launch.kernel));
    const std::vector<MetricInfo>& metrics = trace.metric_lists[launch.metric_list];
    for (size_t i = 0; i < metrics.size(); ++i) {
      const double value = launch.values[i];
      table.Insert({context.GlobalPid(launch.process), launch.correlation, launch.launch,
                    launch.device, name, launch.passes, metrics[i].name, metrics[i].unit,
                    std::isfinite(value) ? std::optional(value) : std::nullopt});
    }
  }
}

void ExportRecordings(ExportContext& context) {
  SqliteWriter& file = context.file();
  Table& processes = file.AddTable("KERNELIGHT_PROCESSES",
                                   "globalPid, start, end, rank, parentPid, commandLine TEXT");
  Table& windows = file.AddTable("KERNELIGHT_WINDOWS", "globalPid, start, end");
  Table& cuts = file.AddTable("KERNELIGHT_PROFILER_TIME", "globalPid, time, duration");
  for (uint32_t i = 0; i < context.trace().processes.size(); ++i) {
    const Process& process = context.trace().processes[i];
    const int64_t id = context.GlobalPid(i);
    processes.Insert({id, context.Time(i, process.info.start_ns), context.Time(i, process.end_ns),
                      process.rank, process.info.parent_pid, JoinWords(process.info.arguments)});
    for (const Interval pause : context.profiler().PausesOf(i).intervals()) {
      cuts.Insert({id, context.Time(i, pause.start_ns), pause.duration_ns()});
    }
    if (!process.info.has_windows) continue;
    for (const Interval window : process.windows) {
      windows.Insert({id, context.Time(i, window.start_ns), context.Time(i, window.end_ns)});
    }
  }
}

void ExportStartup(ExportContext& context) {
  const Trace& trace = context.trace();
  Table& table = context.file().AddTable("KERNELIGHT_CUDA_STARTUP", "globalTid, start, end");
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kCudaStartup) continue;
    const uint32_t process = trace.threads[span.thread].process;
    table.Insert({context.GlobalTid(span.thread), context.Time(process, span.time.start_ns),
                  context.Time(process, span.time.end_ns)});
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

void ExportModules(ExportContext& context) {
  Table& table = context.file().AddTable("KERNELIGHT_MODULES", "module, buildId TEXT");
  for (const ModuleInfo& module : context.trace().modules) {
    if (module.path.empty()) continue;
    table.Insert({context.StringId(module.path), absl::BytesToHexString(module.build_id)});
  }
}

}  // namespace

void ExportAdditions(ExportContext& context) {
  ExportCounters(context);
  ExportRecordings(context);
  ExportStartup(context);
  ExportNodeScopes(context);
  ExportModules(context);
}

}  // namespace klt::viewer
