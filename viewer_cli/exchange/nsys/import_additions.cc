// The inverse of export_additions.cc.
#include <absl/strings/escaping.h>
#include <absl/strings/str_cat.h>

#include <array>
#include <cmath>

#include "common/base/text.h"
#include "viewer_cli/exchange/export_words.h"
#include "viewer_cli/exchange/nsys/nsys_import.h"
#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

using Row = SqliteReader::Row;

// Each run of samples has its own copy of the names.
constexpr size_t kLongestMetricName = 256;

std::vector<uint32_t> NumbersIn(const std::string& list) {
  std::vector<uint32_t> numbers;
  for (const std::string_view item : SplitList(list, ",")) {
    numbers.push_back(static_cast<uint32_t>(ParseCount(item).value_or(0)));
  }
  return numbers;
}

uint64_t GraphNodeOf(const Row& row) { return row.Integer("graphNodeId").value_or(0); }

// The rows of a launch are in order: by sample, then by metric.
void AddSampleValue(const Row& row, Samples& samples) {
  const std::string metric = row.Text("metric").value_or("");
  if (samples.metrics.empty()) samples.start_ns = row["start"];
  if (samples.metrics.empty() || metric == samples.metrics.front().name) {
    samples.durations_ns.push_back(row["duration"]);
  }
  if (samples.durations_ns.size() == 1) {
    samples.metrics.push_back({metric, row.Text("unit").value_or("")});
  }
  samples.values.push_back(static_cast<float>(row.Real("value").value_or(NAN)));
}

void ImportCounters(SqliteImport& source) {
  std::map<std::array<int64_t, 4>, size_t> places;  // In the process's counters.
  const auto key_of = [](const Row& row) {
    return std::array{row["globalPid"], row["correlationId"],
                      static_cast<int64_t>(GraphNodeOf(row)),
                      row.Integer("groupEndCorrelationId").value_or(0)};
  };
  source.file.ForEachRow("KERNELIGHT_PROFILED_LAUNCHES", [&](const Row& row) {
    std::vector<CountersEvent>& launches = source.ProcessOf(row["globalPid"]).counters;
    places[key_of(row)] = launches.size();
    launches.push_back(
        {.correlation = static_cast<uint64_t>(row["correlationId"]),
         .launch = static_cast<uint64_t>(row["launch"]),
         .kernel_name = std::string(source.String(row["mangledName"])),
         .device = row.Small("deviceId"),
         .method = kMethodWords.Parse<CounterMethod>(row.Text("method").value_or("")),
         .passes = row.Small("passes"),
         .cache = kCacheWords.Parse<CacheState>(row.Text("caches").value_or("")),
         .ran_apart = row["ranApart"] != 0,
         .clocks = {NumbersIn(row.Text("smMHz").value_or("")),
                    NumbersIn(row.Text("memoryMHz").value_or(""))},
         .missing_passes = row.Small("missingPasses"),
         .work_spread = row.Real("workSpread"),
         .group_end_correlation = static_cast<uint64_t>(key_of(row).back()),
         .graph_node = GraphNodeOf(row)});
  });
  const auto for_each_value = [&](const char* table, const auto& add) {
    source.file.ForEachRow(table, [&](const Row& row) {
      const auto place = places.find(key_of(row));
      if (place != places.end())
        add(row, source.ProcessOf(row["globalPid"]).counters[place->second]);
    });
  };
  for_each_value("KERNELIGHT_COUNTERS", [](const Row& row, CountersEvent& launch) {
    launch.metrics.push_back({row.Text("metric").value_or(""), row.Text("unit").value_or("")});
    launch.values.push_back(row.Real("value").value_or(NAN));
  });
  for_each_value("KERNELIGHT_SAMPLES", [](const Row& row, CountersEvent& launch) {
    AddSampleValue(row, launch.samples);
  });
}

// Only our own export has the durations and the processes. Its rows are in order.
void ImportDeviceSamples(SqliteImport& source) {
  struct Series {
    int64_t global_pid = 0;
    DeviceSamples empty{};
    uint64_t end_ns = 0;
  };
  std::map<int64_t, Series> by_type;
  source.file.ForEachRow("TARGET_INFO_GPU_METRICS", [&](const Row& row) {
    if (!row.Integer("interval")) return;
    Series& series = by_type[row["typeId"]];
    series.global_pid = row["globalPid"];
    series.empty.device = row.Small("cudaId");
    series.empty.interval_ns = row["interval"];
    std::vector<MetricInfo>& metrics = series.empty.samples.metrics;
    if (metrics.size() == kMaxSampledMetrics) return;
    metrics.push_back({row.Text("metricName").value_or("").substr(0, kLongestMetricName),
                       row.Text("unit").value_or("").substr(0, kLongestMetricName)});
  });
  if (by_type.empty()) return;
  const Series* current = nullptr;
  Samples* run = nullptr;
  source.file.ForEachRow("GPU_METRICS", [&](const Row& row) {
    const auto found = by_type.find(row["typeId"]);
    if (found == by_type.end()) return;
    Series& series = found->second;
    if (row["metricId"] == 0) {
      const uint64_t start_ns = static_cast<uint64_t>(row["timestamp"]) - row["duration"];
      if (current != &series || start_ns != series.end_ns ||
          run->durations_ns.size() == kSamplesPerRun) {
        run = &source.ProcessOf(series.global_pid).samples.emplace_back(series.empty).samples;
        run->start_ns = static_cast<int64_t>(start_ns);
        current = &series;
      }
      series.end_ns = row["timestamp"];
      run->durations_ns.push_back(row["duration"]);
    }
    if (current == &series)
      run->values.push_back(static_cast<float>(row.Real("value").value_or(NAN)));
  });
}

void ImportDetails(SqliteImport& source) {
  source.file.ForEachRow("KERNELIGHT_CODE_VARIANTS", [&](const Row& row) {
    source.ProcessOf(row["globalPid"])
        .code_variants.push_back(
            {static_cast<uint64_t>(row["correlationId"]), GraphNodeOf(row), row.Small("variant")});
  });
  source.file.ForEachRow("KERNELIGHT_DEVICE_ATTRIBUTES", [&](const Row& row) {
    DeviceInfo& device = source.ProcessOf(row["globalPid"]).devices[row.Small("cudaId")];
    device.attributes[row.Small("attribute")] = row["value"];
  });
  source.file.ForEachRow("KERNELIGHT_COMMENTS", [&](const Row& row) {
    const std::optional<int64_t> kernel = row.Integer("mangledName");
    source.imported.comments.push_back(
        {row.Text("text").value_or(""), row.Text("author").value_or(""), row["utcEpochNs"],
         std::string(kernel ? source.String(kernel) : ""), row.Text("section").value_or("")});
  });
}

void ImportRecordings(SqliteImport& source) {
  source.file.ForEachRow("KERNELIGHT_PROCESSES", [&](const Row& row) {
    ImportedProcess& process = source.ProcessOf(row["globalPid"]);
    process.life = {row["start"], row["end"]};
    process.info.parent_pid = row.Small("parentPid");
    process.info.arguments =
        SplitWords(row.Text("commandLine").value_or("")).value_or(process.info.arguments);
    process.info.options = row.Text("options").value_or("");
    if (const auto rank = row.Integer("rank")) {
      process.info.environment = {absl::StrCat("RANK=", *rank)};
    }
  });
  source.file.ForEachRow("KERNELIGHT_WINDOWS", [&](const Row& row) {
    source.ProcessOf(row["globalPid"]).windows.push_back({row["start"], row["end"]});
  });
  source.file.ForEachRow("KERNELIGHT_CUDA_STARTUP", [&](const Row& row) {
    source.ProcessOf(row["globalTid"])
        .spans.push_back(
            {SpanKind::kCudaStartup, nsys::TidOf(row["globalTid"]), {row["start"], row["end"]}});
  });
}

void ImportNodeScopes(SqliteImport& source) {
  source.file.ForEachRow("KERNELIGHT_GRAPH_NODE_RANGES", [&](const Row& row) {
    std::vector<GraphNodeEvent>& nodes = source.ProcessOf(row["globalPid"]).graph_nodes;
    const auto id = static_cast<uint64_t>(row["graphNodeId"]);
    if (nodes.empty() || nodes.back().node != id) nodes.push_back({.node = id});
    nodes.back().scope.push_back({row.Text("name").value_or(""), row.Text("domain").value_or("")});
  });
}

// Nsight Systems' own call chains have run-time addresses and no build ids, so they stay unread.
void ImportStacks(SqliteImport& source) {
  std::map<int64_t, ModuleInfo>& modules = source.imported.modules;
  const bool is_ours = source.file.ForEachRow("KERNELIGHT_MODULES", [&](const Row& row) {
    const ModuleInfo module{std::string(source.String(row["module"])),
                            absl::HexStringToBytes(row.Text("buildId").value_or(""))};
    // Of two builds under one path, nothing tells which a frame is in.
    const auto [entry, is_new] = modules.try_emplace(row["module"], module);
    if (!is_new) entry->second.build_id.clear();
  });
  if (!is_ours) return;
  source.file.ForEachRow("CUDA_CALLCHAINS", [&](const Row& row) {
    const auto module = modules.find(row["module"]);
    source.imported.stacks[row["id"]].push_back(
        {module != modules.end() ? &module->second : nullptr,
         static_cast<uint64_t>(row["originalIP"])});
  });
}

void ImportPythonStacks(SqliteImport& source) {
  Imported& imported = source.imported;
  source.file.ForEachRow("KERNELIGHT_PYTHON_FRAMES", [&](const Row& row) {
    const auto text = [&](const char* column) { return row.Text(column).value_or(""); };
    imported.python_frames[row["id"]] = imported.Keep(
        PythonFrameInfo{imported.PythonFrameWithId(row["callerId"]), text("file"), text("function"),
                        static_cast<uint32_t>(row["line"]), text("modulePath"), text("moduleClass"),
                        row["isBackwardNode"] != 0});
  });
  source.file.ForEachRow("KERNELIGHT_PYTHON_CALLS", [&](const Row& row) {
    source.ProcessOf(row["globalPid"]).python_stacks[row["correlationId"]] = row["frameId"];
  });
  // The reader joins a node's rows.
  source.file.ForEachRow("KERNELIGHT_PYTHON_GRAPH_NODES", [&](const Row& row) {
    source.ProcessOf(row["globalPid"])
        .graph_nodes.push_back({.node = static_cast<uint64_t>(row["graphNodeId"]),
                                .python_stack = imported.PythonFrameWithId(row["frameId"])});
  });
}

}  // namespace

void ImportAdditions(SqliteImport& source) {
  ImportCounters(source);
  ImportDeviceSamples(source);
  ImportDetails(source);
  ImportRecordings(source);
  ImportNodeScopes(source);
  ImportStacks(source);
  ImportPythonStacks(source);
}

}  // namespace klt::viewer
