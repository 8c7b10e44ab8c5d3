#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <tuple>

#include "proto/metric_sets.h"
#include "proto/text.h"
#include "viewer_cli/analysis/counter_tables.h"
#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/analysis/statistics.h"
#include "viewer_cli/analysis/verdict.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

using Value = std::optional<double>;

constexpr auto kCompute = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kMemory = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kDram = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";

struct Headline {
  const char* title;
  const char* key;
  const char* metric;
  Kind kind;
};

constexpr auto kHeadlines = std::to_array<Headline>({
    {"Compute", "compute_percent", kCompute, Kind::kPercent},
    {"Memory", "memory_percent", kMemory, Kind::kPercent},
    {"Occupancy", "occupancy_percent", "sm__warps_active.avg.pct_of_peak_sustained_active",
     Kind::kPercent},
    {"L1 hit", "l1_hit_percent", "l1tex__t_sector_hit_rate.pct", Kind::kPercent},
    {"L2 hit", "l2_hit_percent", "lts__t_sector_hit_rate.pct", Kind::kPercent},
    {"DRAM", "dram_percent", kDram, Kind::kPercent},
});

constexpr auto kInstructionCounts = std::to_array<Headline>({
    {"Instructions", "instructions", "smsp__inst_executed.sum", Kind::kNumber},
    {"Global loads", "global_loads", "smsp__inst_executed_op_global_ld.sum", Kind::kNumber},
    {"Shared loads", "shared_loads", "smsp__inst_executed_op_shared_ld.sum", Kind::kNumber},
});

Value Sum(Value a, Value b) { return a && b ? Value(*a + *b) : std::nullopt; }
Value Product(Value a, Value b) { return a && b ? Value(*a * *b) : std::nullopt; }
Value Ratio(Value a, Value b) { return a && b && *b > 0 ? Value(*a / *b) : std::nullopt; }

// One distinct kernel on one GPU of one process.
struct Profile {
  const Trace* trace = nullptr;
  std::vector<const Counters*> replays{};
  std::vector<double> traced_ns{};
  uint64_t launches = 0;
  int64_t total_ns = 0;
  LaunchValues medians{};  // Over the replays.

  Value operator[](std::string_view metric) const { return medians[metric].optional(); }
};

LaunchValues MediansOf(const std::vector<const Counters*>& replays, LaunchReader& reader) {
  std::map<std::string, std::vector<double>> samples;
  for (const Counters* launch : replays) {
    const ProfiledLaunch read = reader.Read(*launch);
    for (const auto& [name, value] : read.values.by_name()) {
      if (value.amount.is_present()) samples[name].push_back(value.amount.value);
    }
  }
  LaunchValues medians;
  for (auto& [name, values] : samples) medians.Set(name, "", {*Median(std::move(values))});
  return medians;
}

std::vector<Profile> Profiles(const Trace& trace) {
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Profile> by_kernel;
  for (const Counters& launch : trace.counters) {
    by_kernel.try_emplace({launch.process, launch.device, launch.kernel}, Profile{&trace})
        .first->second.replays.push_back(&launch);
  }
  for (const GpuWork& item : trace.work) {
    const Stream& stream = trace.streams[item.stream];
    const auto found = by_kernel.find({stream.process, stream.key.device, item.detail});
    if (!item.is_kernel || found == by_kernel.end()) continue;
    Profile& profile = found->second;
    ++profile.launches;
    profile.total_ns += item.time.duration_ns();
    if (item.timing == Timing::kTraced) {
      profile.traced_ns.push_back(static_cast<double>(item.time.duration_ns()));
    }
  }
  std::vector<Profile> profiles;
  profiles.reserve(by_kernel.size());
  for (auto& [key, profile] : by_kernel) profiles.push_back(std::move(profile));
  std::stable_sort(profiles.begin(), profiles.end(),
                   [](const Profile& a, const Profile& b) { return a.total_ns > b.total_ns; });
  return profiles;
}

// In billions a second.
struct Rate {
  Value achieved;
  Value peak;
};

Rate DramRate(const Profile& p) {
  const Value bytes = Sum(p["dram__bytes_read.sum"], p["dram__bytes_write.sum"]);
  return {Ratio(bytes, p[kDurationMetric]), Ratio(Product(p["dram__bytes.sum.peak_sustained"],
                                                          p["dram__cycles_elapsed.avg.per_second"]),
                                                  1e9)};
}

// A fused multiply-add is two operations.
Rate Fp32Rate(const Profile& p) {
  const auto count = [&](const std::string& opcode) {
    return p["smsp__sass_thread_inst_executed_op_" + opcode + "_pred_on.sum"];
  };
  const Value operations = Sum(Sum(count("fadd"), count("fmul")), Product(count("ffma"), 2));
  const Value fmas_per_second =
      Product(p["sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained"],
              p["sm__cycles_elapsed.avg.per_second"]);
  return {Ratio(operations, p[kDurationMetric]), Product(fmas_per_second, 2e-9)};
}

// Those asked for with --metrics, which no other column shows.
std::vector<std::string> ExtraMetrics(const Trace& trace) {
  std::set<std::string> of_basic;
  std::set<std::string> of_sets;
  for (const MetricSet& set : MetricSets()) {
    for (const MetricChoice& choice : set.metrics) {
      (set.name == "basic" ? of_basic : of_sets)
          .insert(choice.spellings.begin(), choice.spellings.end());
    }
  }
  std::vector<std::string> extras;
  std::set<std::string> seen = of_basic;
  const std::set<std::string> asked = MetricsAskedFor(trace);
  // The other lists are of samples, and of values by instruction.
  std::set<uint32_t> lists;
  for (const Counters& launch : trace.counters) lists.insert(launch.metric_list);
  for (const uint32_t list : lists) {
    for (const MetricInfo& metric : trace.metric_lists[list]) {
      if (of_sets.contains(metric.name) && !asked.contains(metric.name)) continue;
      if (seen.insert(metric.name).second) extras.push_back(metric.name);
    }
  }
  for (const std::string& name : asked) {
    if (seen.insert(name).second) extras.push_back(name);
  }
  return extras;
}

std::string MethodsOfAll(const Trace& trace) {
  std::set<std::string> methods;
  for (const Counters& launch : trace.counters) methods.insert(MethodWords(launch));
  return Join({methods.begin(), methods.end()}, "; or ");
}

// Builds one row; the first row also names the columns.
class RowWriter {
 public:
  explicit RowWriter(Table& table) : table_(table) { table.rows.emplace_back(); }

  void Add(const std::string& title, const std::string& key, Kind kind, Cell cell) {
    if (table_.rows.size() == 1) table_.columns.push_back({title, key, key, kind});
    table_.rows.back().push_back(std::move(cell));
  }

  void AddRate(const std::string& title, const std::string& key, const Rate& rate) {
    const std::string of_peak = rate.peak ? " of " + NumberText(*rate.peak) : "";
    Add(title, "", Kind::kNumber,
        rate.achieved ? Cell(NumberText(*rate.achieved) + of_peak) : Cell());
    Add("", key, Kind::kNumber, Maybe(rate.achieved));
    Add("", "peak_" + key, Kind::kNumber, Maybe(rate.peak));
  }

 private:
  Table& table_;
};

void AddRow(const Profile& profile, const std::vector<std::string>& extras, Table& table) {
  const Trace& trace = *profile.trace;
  const Counters& launch = *profile.replays.front();
  const Kernel& kernel = trace.kernels[launch.kernel];
  const Value traced_ns = Median(profile.traced_ns);
  RowWriter row(table);
  row.Add("Kernel", "kernel", Kind::kKernel, trace.KernelName(launch.kernel));
  row.Add("Time", "time_ns", Kind::kDuration,
          Maybe(traced_ns ? traced_ns : profile[kDurationMetric]));
  row.Add("", "time_source", Kind::kText, traced_ns ? "traced" : "replayed");
  row.Add("Limited by", "verdict", Kind::kText, Maybe(Verdict(LoadOf(profile.medians))));
  for (const Headline& h : kHeadlines) row.Add(h.title, h.key, h.kind, Maybe(profile[h.metric]));
  row.AddRate("DRAM GB/s", "dram_gigabytes_per_second", DramRate(profile));
  row.AddRate("FP32 GFLOP/s", "fp32_gigaflops", Fp32Rate(profile));
  for (const Headline& h : kInstructionCounts) {
    row.Add(h.title, h.key, h.kind, Maybe(profile[h.metric]));
  }
  row.Add("Launches", "launches", Kind::kNumber, Count(profile.launches));
  row.Add("Grid", "grid", Kind::kText, DimensionsText(kernel.shape.grid));
  row.Add("Block", "block", Kind::kText, DimensionsText(kernel.shape.block));
  row.Add("", "registers_per_thread", Kind::kNumber, Count(kernel.shape.registers_per_thread));
  row.Add("", "static_shared_bytes", Kind::kNumber, Count(kernel.shape.static_shared_bytes));
  row.Add("", "dynamic_shared_bytes", Kind::kNumber, Count(kernel.shape.dynamic_shared_bytes));
  row.Add("", "code_variant", Kind::kId, Count(kernel.code_variant));
  row.Add("Rank", "rank", Kind::kId, RankOf(trace.processes[launch.process]));
  row.Add(trace.processes.size() > 1 ? "PID" : "", "pid", Kind::kId,
          Count(trace.processes[launch.process].info.pid));
  row.Add(trace.processes[launch.process].devices.size() > 1 ? "GPU" : "", "device", Kind::kId,
          Count(launch.device));
  row.Add("", "replayed_launches", Kind::kNumber, Count(profile.replays.size()));
  row.Add("", "replay_duration_ns", Kind::kDuration, Maybe(profile[kDurationMetric]));
  row.Add("", "passes", Kind::kNumber, Count(launch.passes));
  row.Add("", "cache", Kind::kText, Maybe(CacheName(launch.cache)));
  row.Add("", "method", Kind::kText, Maybe(MethodName(launch.method)));
  for (const std::string& name : extras) row.Add(name, name, Kind::kNumber, Maybe(profile[name]));
}

}  // namespace

Table CounterSummary(const Trace& trace) {
  Table table{.name = "kernels", .title = "Hardware counters"};
  std::vector<Profile> profiles = Profiles(trace);
  LaunchReader reader(trace);
  const std::vector<std::string> extras = ExtraMetrics(trace);
  bool any_above_100 = false;
  bool any_repeated = false;
  for (Profile& profile : profiles) {
    profile.medians = MediansOf(profile.replays, reader);
    AddRow(profile, extras, table);
    any_repeated = any_repeated || profile.replays.size() > 1;
    for (const Headline& h : kHeadlines) any_above_100 = any_above_100 || profile[h.metric] > 100;
    profile.medians = {};  // Thousands of kernels would hold much memory.
  }
  if (profiles.empty()) return table;
  table.notes.push_back(std::string("Counters are ") +
                        (any_repeated ? "medians over the profiled launches" : "of one launch") +
                        " of each kernel, which was " + MethodsOfAll(trace) +
                        ". Time is the median traced launch, or the replay's if there is no other. "
                        "Compute, Memory and DRAM are shares of the peak.");
  if (any_above_100) table.notes.emplace_back(kAbove100Note);
  return table;
}

}  // namespace klt::viewer
