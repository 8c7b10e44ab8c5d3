// What a trace holds that the trace-event format has no event for. docs/exchange.md lists these. A
// record comes after those that it refers to, and none grows with the length of the run.
#include <absl/strings/escaping.h>

#include <span>

#include "viewer_cli/exchange/chrome/chrome_context.h"
#include "viewer_cli/exchange/export_samples.h"
#include "viewer_cli/exchange/export_words.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

void EndWithTimes(Interval time, JsonWriter& json) {
  json.Add("start_ns", time.start_ns).Add("end_ns", time.end_ns).End();
}

void WriteProcess(const ChromeContext& context, uint32_t index) {
  JsonWriter& json = context.json;
  const Process& process = context.trace.processes[index];
  const ProcessInfo& info = process.info;
  context.BeginRecord("process", index).Add("pid", info.pid).Add("parent_pid", info.parent_pid);
  json.Add("host", info.host).AddList("arguments", info.arguments).Add("options", info.options);
  if (process.rank) json.Add("rank", *process.rank);
  EndWithTimes(context.axis.Time(index, Interval{info.start_ns, process.end_ns}), json);
  for (const auto& [ordinal, device] : process.devices) {
    context.BeginRecord("device", index).Add("id", ordinal).Add("name", device.name);
    json.Add("chip", device.chip).Add("memory_bytes", device.memory_bytes);
    json.Key("attributes").BeginArray();
    for (const auto& [key, value] : device.attributes)
      json.BeginArray().Value(key).Value(value).End();
    json.End().End();
  }
  if (!info.has_windows) return;
  for (const Interval window : process.windows) {
    EndWithTimes(context.axis.Time(index, window), context.BeginRecord("window", index));
  }
}

void WriteThreads(const ChromeContext& context) {
  for (const Thread& thread : context.trace.threads) {
    context.BeginRecord("thread", thread.process).Add("id", thread.id).Add("name", thread.name);
    if (thread.priority) context.json.Add("priority", *thread.priority);
    context.json.End();
  }
}

void AddMetrics(std::string_view key, const std::vector<MetricInfo>& metrics, JsonWriter& json) {
  json.Key(key).BeginArray();
  for (const auto& [name, unit] : metrics) json.BeginArray().Value(name).Value(unit).End();
  json.End();
}

void WriteCounters(const ChromeContext& context) {
  const Trace& trace = context.trace;
  JsonWriter& json = context.json;
  for (const Counters& launch : trace.counters) {
    if (IsSampled(launch)) continue;
    context.BeginRecord("counters", launch.process).Add("correlation", launch.correlation);
    json.Add("launch", launch.launch).Add("symbol", trace.KernelName(launch.kernel));
    json.Add("device", launch.device).Add("method", kMethodWords.Of(launch.method));
    json.Add("passes", launch.passes).Add("caches", kCacheWords.Of(launch.cache));
    json.Add("ran_apart", launch.ran_apart).AddList("sm_mhz", launch.clocks.sm_mhz);
    json.AddList("memory_mhz", launch.clocks.memory_mhz).AddList("values", launch.values);
    json.AddUnlessZero("missing_passes", launch.missing_passes);
    if (launch.work_spread) json.Add("work_spread", *launch.work_spread);
    json.AddUnlessZero("group_end_correlation", launch.group_end_correlation);
    json.AddUnlessZero("graph_node", trace.graph_nodes[launch.graph_node].id);

    AddMetrics("metrics", trace.metric_lists[launch.metric_list], json);
    const Samples& samples = launch.samples;
    AddMetrics("sampled_metrics", samples.metrics, json);
    json.Add("samples_start_ns", samples.start_ns).End();
    const size_t width = samples.metrics.size();
    for (size_t i = 0; i < samples.durations_ns.size(); ++i) {
      context.BeginRecord("sample", launch.process).Add("duration_ns", samples.durations_ns[i]);
      json.AddList("values", std::span(samples.values).subspan(i * width, width)).End();
    }
  }
}

void WriteDeviceSamples(const ChromeContext& context) {
  for (const SampleSeries& series : context.trace.samples) {
    ForEachSampleRun(context.trace, context.axis, series, [&](const Samples& run) {
      JsonWriter& json = context.BeginRecord("device samples", series.process);
      json.Add("device", series.device).Add("interval_ns", series.interval_ns);
      AddMetrics("metrics", run.metrics, json);
      json.Add("start_ns", run.start_ns).AddList("durations_ns", run.durations_ns);
      json.AddList("values", run.values).End();
    });
  }
}

void WriteNodeScopes(const ChromeContext& context) {
  const Trace& trace = context.trace;
  std::vector<bool> is_written(trace.graph_nodes.size());
  for (const GpuWork& item : trace.work) {
    const GraphNode& node = trace.graph_nodes[item.graph_node];
    if ((node.scope == 0 && node.python_stack == 0) || is_written[item.graph_node]) continue;
    is_written[item.graph_node] = true;
    JsonWriter& json = context.BeginRecord("graph node", trace.streams[item.stream].process);
    json.Add("id", node.id)
        .AddUnlessZero("python frame", node.python_stack)
        .Key("ranges")
        .BeginArray();
    for (const auto& [name, domain] : trace.scopes[node.scope]) {
      json.BeginArray().Value(trace.texts[name]).Value(trace.texts[domain]).End();
    }
    json.End().End();
  }
}

void WriteStacks(const ChromeContext& context) {
  const Trace& trace = context.trace;
  for (size_t id = 1; id < trace.modules.size(); ++id) {
    context.BeginRecord("module").Add("id", id).Add("path", trace.modules[id].path);
    context.json.Add("build_id", absl::BytesToHexString(trace.modules[id].build_id)).End();
  }
  for (size_t id = 1; id < trace.stacks.size(); ++id) {
    JsonWriter& json = context.BeginRecord("stack").Add("id", id).Key("frames").BeginArray();
    for (const Frame& frame : trace.stacks[id]) {
      json.BeginArray().Value(frame.module).Value(frame.address).End();
    }
    json.End().End();
  }
}

void WritePythonFrames(const ChromeContext& context) {
  const Trace& trace = context.trace;
  for (size_t id = 1; id < trace.python_frames.size(); ++id) {
    const PythonFrame& frame = trace.python_frames[id];
    JsonWriter& json =
        context.BeginRecord("python frame").Add("id", id).Add("caller", frame.caller);
    json.Add("file", trace.texts[frame.file]).Add("line", frame.line);
    json.Add("function", trace.texts[frame.function]);
    if (frame.module_class != 0) {
      json.Add("module", trace.texts[frame.module_path])
          .Add("class", trace.texts[frame.module_class]);
    }
    json.AddUnlessZero("backward node", frame.is_backward_node ? 1 : 0).End();
  }
}

void WriteComments(const ChromeContext& context) {
  for (const Comment& comment : context.trace.comments) {
    context.BeginRecord("comment").Add("text", comment.text).Add("author", comment.author);
    context.json.Add("unix_ns", comment.unix_ns).Add("symbol", comment.kernel);
    context.json.Add("section", comment.section).End();
  }
}

}  // namespace

void WriteRecords(const ChromeContext& context) {
  for (uint32_t i = 0; i < context.trace.processes.size(); ++i) WriteProcess(context, i);
  WriteThreads(context);
  WriteCounters(context);
  WriteDeviceSamples(context);
  WritePythonFrames(context);
  WriteNodeScopes(context);
  WriteStacks(context);
  WriteComments(context);
}

}  // namespace klt::viewer
