#include "viewer_cli/exchange/chrome/chrome_record_import.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <cmath>

#include "viewer_cli/exchange/export_words.h"

namespace klt::viewer {
namespace {

using json::Element;
using json::Id;
using json::Integer;
using json::IntegerOf;
using json::Json;
using json::Member;
using json::Small;
using json::Text;
using json::TextOf;

template <typename Value>
std::vector<Value> ListOf(const Json& list, const auto& convert) {
  std::vector<Value> values;
  for (const Json& each : list) values.push_back(static_cast<Value>(convert(each)));
  return values;
}

template <typename Pair>
std::vector<Pair> TextPairs(const Json& list) {
  return ListOf<Pair>(list, [](const Json& pair) {
    return Pair{TextOf(Element(pair, 0)), TextOf(Element(pair, 1))};
  });
}

double RealOf(const Json& value) {
  return static_cast<double>(json::NumberOf(value).value_or(NAN));
}
int64_t WholeOf(const Json& value) { return IntegerOf(value).value_or(0); }

Interval TimeOf(const Json& record) {
  return {Integer(record, "start_ns"), Integer(record, "end_ns")};
}

void DescribeProcess(const Json& record, ImportedProcess& process) {
  process.life = TimeOf(record);
  process.info = {.pid = Small(record, "pid"),
                  .parent_pid = Small(record, "parent_pid"),
                  .host = Text(record, "host"),
                  .arguments = ListOf<std::string>(Member(record, "arguments"), TextOf),
                  .options = Text(record, "options")};
  if (const auto rank = IntegerOf(Member(record, "rank"))) {
    process.info.environment = {absl::StrCat("RANK=", *rank)};
  }
}

DeviceInfo DeviceOf(const Json& record) {
  DeviceInfo device{.name = Text(record, "name"),
                    .chip = Text(record, "chip"),
                    .memory_bytes = Id(record, "memory_bytes")};
  for (const Json& pair : Member(record, "attributes")) {
    device.attributes[WholeOf(Element(pair, 0))] = WholeOf(Element(pair, 1));
  }
  return device;
}

void AddSample(const Json& record, Samples& samples) {
  samples.durations_ns.push_back(Integer(record, "duration_ns"));
  for (const Json& value : Member(record, "values")) {
    samples.values.push_back(static_cast<float>(RealOf(value)));
  }
}

void AddCounters(const Json& record, ImportedProcess& process) {
  process.counters.push_back({.correlation = Id(record, "correlation"),
                              .launch = Id(record, "launch"),
                              .kernel_name = Text(record, "symbol"),
                              .device = Small(record, "device"),
                              .method = kMethodWords.Parse<CounterMethod>(Text(record, "method")),
                              .passes = Small(record, "passes"),
                              .cache = kCacheWords.Parse<CacheState>(Text(record, "caches")),
                              .metrics = TextPairs<MetricInfo>(Member(record, "metrics")),
                              .values = ListOf<double>(Member(record, "values"), RealOf),
                              .ran_apart = Member(record, "ran_apart") == true,
                              .clocks = {ListOf<uint32_t>(Member(record, "sm_mhz"), WholeOf),
                                         ListOf<uint32_t>(Member(record, "memory_mhz"), WholeOf)},
                              .samples = {TextPairs<MetricInfo>(Member(record, "sampled_metrics")),
                                          Integer(record, "samples_start_ns")},
                              .missing_passes = Small(record, "missing_passes"),
                              .work_spread = json::NumberOf(Member(record, "work_spread")),
                              .group_end_correlation = Id(record, "group_end_correlation"),
                              .graph_node = Id(record, "graph_node")});
}

DeviceSamples DeviceSamplesOf(const Json& record) {
  return {Small(record, "device"),
          Integer(record, "interval_ns"),
          {TextPairs<MetricInfo>(Member(record, "metrics")), Integer(record, "start_ns"),
           ListOf<int64_t>(Member(record, "durations_ns"), WholeOf),
           ListOf<float>(Member(record, "values"), RealOf)}};
}

void AddStack(const Json& record, Imported& imported) {
  imported.stacks[Integer(record, "id")] =
      ListOf<StackFrame>(Member(record, "frames"), [&](const Json& pair) {
        const auto module = imported.modules.find(WholeOf(Element(pair, 0)));
        return StackFrame{module != imported.modules.end() ? &module->second : nullptr,
                          static_cast<uint64_t>(WholeOf(Element(pair, 1)))};
      });
}

}  // namespace

void ImportRecord(const Json& record, Imported& imported) {
  const std::string& kind = Text(record, "record");
  ImportedProcess& process = imported.processes[Integer(record, "recording")];
  if (kind == "process") {
    DescribeProcess(record, process);
  } else if (kind == "device") {
    process.devices[Small(record, "id")] = DeviceOf(record);
  } else if (kind == "window") {
    process.windows.push_back(TimeOf(record));
  } else if (kind == "thread") {
    process.threads[Small(record, "id")] = {Text(record, "name"),
                                            IntegerOf(Member(record, "priority"))};
  } else if (kind == "counters") {
    AddCounters(record, process);
  } else if (kind == "sample" && !process.counters.empty()) {
    AddSample(record, process.counters.back().samples);
  } else if (kind == "device samples") {
    process.samples.push_back(DeviceSamplesOf(record));
  } else if (kind == "graph node") {
    process.graph_nodes.push_back(
        {.node = Id(record, "id"),
         .scope = TextPairs<ScopeRange>(Member(record, "ranges")),
         .python_stack = imported.PythonFrameWithId(Integer(record, "python frame"))});
  } else if (kind == "python frame") {
    imported.python_frames[Integer(record, "id")] = imported.Keep(
        PythonFrameInfo{imported.PythonFrameWithId(Integer(record, "caller")), Text(record, "file"),
                        Text(record, "function"), Small(record, "line"), Text(record, "module"),
                        Text(record, "class"), Integer(record, "backward node") != 0});
  } else if (kind == "module") {
    imported.modules[Integer(record, "id")] = {Text(record, "path"),
                                               absl::HexStringToBytes(Text(record, "build_id"))};
  } else if (kind == "stack") {
    AddStack(record, imported);
  } else if (kind == "comment") {
    imported.comments.push_back({Text(record, "text"), Text(record, "author"),
                                 Integer(record, "unix_ns"), Text(record, "symbol"),
                                 Text(record, "section")});
  }
}

}  // namespace klt::viewer
