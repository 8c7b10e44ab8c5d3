#include <algorithm>
#include <array>
#include <set>

#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/counters/counter_profiles.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/counters/group_contents.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sampling/coverage_table.h"
#include "viewer_cli/analysis/sections/arithmetic.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

using Value = std::optional<double>;

constexpr auto kCompute = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kMemory = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kDram = "gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kTensorTitle = "Tensor TFLOP/s";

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

// What samples have in place of compute and memory throughput.
constexpr auto kSampledHeadlines = std::to_array<Headline>({
    {"SMs active", "sm_active_percent", "sm__cycles_active@elapsed", Kind::kPercent},
    {"Issue", "issue_percent", "sm__inst_executed@elapsed", Kind::kPercent},
    {"Tensor", "tensor_percent", "sm__pipe_tensor_cycles_active@elapsed", Kind::kPercent},
    {"L1", "l1_percent", "l1tex__data_pipe_lsu_wavefronts@elapsed", Kind::kPercent},
    {"L2", "l2_percent", "lts__t_sectors@elapsed", Kind::kPercent},
});

Value Sum(Value a, Value b) { return a && b ? Value(*a + *b) : std::nullopt; }
Value Product(Value a, Value b) { return a && b ? Value(*a * *b) : std::nullopt; }
Value Ratio(Value a, Value b) { return a && b && *b > 0 ? Value(*a / *b) : std::nullopt; }

struct Profile : CounterProfile {
  LaunchValues values{};

  Value operator[](std::string_view metric) const { return values[metric].optional(); }
};

// In billions a second.
struct Rate {
  Value achieved{};
  Value peak{};
};

Rate DramRate(const Profile& p) {
  const Value bytes = Sum(p["dram__bytes_read.sum"], p["dram__bytes_write.sum"]);
  Value peak =
      Product(p["dram__bytes.sum.peak_sustained"], p["dram__cycles_elapsed.avg.per_second"]);
  if (IsSampled(
          p.first())) {  // The clock is in kHz, and the bus in bits, which move twice a cycle.
    peak = Product(Product(p["device__attribute_memory_clock_rate"],
                           p["device__attribute_global_memory_bus_width"]),
                   1000.0 * 2 / 8);
  }
  return {Ratio(bytes, p[kDurationMetric]), Ratio(peak, 1e9)};
}

Rate Fp32Rate(const Profile& p) {
  const Arithmetic fp32 = Fp32Arithmetic(p.values);
  return {(fp32.achieved * 1e-9).optional(), (fp32.peak * 1e-9).optional()};
}

// In trillions a second. The terminal has every type, and the other formats the busiest.
struct TensorRate : Rate {
  Cell type{};
  Cell text{};
};

TensorRate TensorRateOf(const Profile& p) {
  // A type's count may lack one of its parts.
  if (std::ranges::any_of(p.profiled, [](const Counters* each) { return IsPartial(*each); }))
    return {};
  const std::optional<std::vector<Arithmetic>> kinds = TensorWorkOf(p.values);
  if (!kinds) return {};
  if (kinds->empty()) return {{0.0, {}}, {}, "0"};
  std::vector<std::string> texts;
  for (const Arithmetic& kind : *kinds) {
    const std::string peak =
        kind.peak.is_present() ? " of " + NumberText(kind.peak.value * 1e-12) : "";
    texts.push_back(kind.tensor_type + " " + NumberText(kind.achieved.value * 1e-12) + peak);
  }
  const Arithmetic& chief = kinds->front();
  return {{chief.achieved.value * 1e-12, (chief.peak * 1e-12).optional()},
          chief.tensor_type,
          Join(texts, ", ")};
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
  for (const Counters& launch : trace.counters) {
    if (!IsSampled(launch)) lists.insert(launch.metric_list);
  }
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

// Builds one row; the first row also names the columns.
class RowWriter {
 public:
  explicit RowWriter(Table& table) : table_(table) { table.rows.emplace_back(); }

  void Add(const std::string& title, const std::string& key, Kind kind, Cell cell) {
    Add({title, key, key, kind}, std::move(cell));
  }

  void Add(const Column& column, Cell cell) {
    if (table_.rows.size() == 1) table_.columns.push_back(column);
    table_.rows.back().push_back(std::move(cell));
  }

  void AddRate(const std::string& title, const std::string& key, const Rate& rate,
               bool is_estimate = false) {
    const std::string of_peak = rate.peak ? " of " + NumberText(*rate.peak) : "";
    Add(title, "", Kind::kNumber,
        rate.achieved ? Cell((is_estimate ? "~" : "") + NumberText(*rate.achieved) + of_peak)
                      : Cell());
    Add("", key, Kind::kNumber, Maybe(rate.achieved));
    Add("", "peak_" + key, Kind::kNumber, Maybe(rate.peak));
  }

 private:
  Table& table_;
};

Value WorkSpreadOf(const Profile& profile) {
  Value widest;
  for (const Counters* each : profile.profiled) widest = std::max(widest, Value(each->work_spread));
  return widest;
}

// What to know before trusting the row; empty if there is nothing.
std::vector<std::string> MarksOf(const Profile& profile) {
  const auto any = [&](const auto& holds) {
    return std::any_of(profile.profiled.begin(), profile.profiled.end(),
                       [&](const Counters* each) { return holds(*each); });
  };
  std::vector<std::string> marks;
  if (any(IsPartial)) marks.emplace_back("partial");
  if (any(WorkVaries)) marks.emplace_back("varies");
  if (profile.is_mixed()) marks.emplace_back("mixed");
  if (IsSampled(profile.first())) {
    const std::string_view status = sampling::CoverageOf(profile.first()).status();
    if (status != "measured") marks.emplace_back(status);
  }
  return marks;
}

constexpr auto kMarkMeanings = std::to_array<std::pair<const char*, const char*>>({
    {"partial", "some passes were never taken, and their metrics have no value"},
    {"varies",
     "its instructions differed by over 1% between repetitions, and ratios are off by about as "
     "much"},
    {"mixed",
     "over a fifth of its time is in launches that took much longer or shorter than the counted "
     "ones, and may do other work; the row leaves those out"},
    {"estimated",
     "a least-squares fit to the samples that it shares; most such are within 6 points of the "
     "peak, and some are far off"},
    {"too short", "it shares its samples with its neighbours"},
    {"overlapping", "it ran beside other work; see its group"},
    {"unsampled", "the samples of its time are missing"},
    {"atypical", "the launches that counted are few, or much longer or shorter than the rest"},
});

class SummaryWriter {
 public:
  SummaryWriter(const Model& trace, bool is_of_groups)
      : trace_(trace),
        is_of_groups_(is_of_groups),
        extras_(ExtraMetrics(trace)),
        group_work_(trace),
        triton_(TritonVariantsByKernel(trace)),
        table_{.name = is_of_groups ? "groups" : "kernels",
               .title = is_of_groups ? "Ranges and groups" : "Hardware counters"} {}

  void Add(const Profile& profile) {
    const Counters& launch = profile.first();
    RowWriter row(table_);
    is_of_groups_ ? AddGroup(profile, row) : AddKernel(profile, row);
    row.Add("Limited by", "verdict", Kind::kText, Maybe(Summarise(profile.values, launch).verdict));
    const std::vector<std::string> marks = MarksOf(profile);
    const Cell mark = Given(Join(marks, ", "));
    row.Add("Mark", "", Kind::kText, mark);
    AddSampledHeadlines(profile, row);
    for (const Headline& h : kHeadlines) row.Add(h.title, h.key, h.kind, Maybe(profile[h.metric]));
    row.AddRate("DRAM GB/s", "dram_gigabytes_per_second", DramRate(profile),
                IsSampled(launch) && sampling::CoverageOf(launch).is_estimate);
    const TensorRate tensor = TensorRateOf(profile);
    row.Add(kTensorTitle, "", Kind::kNumber, tensor.text);
    has_tensor_work_ = has_tensor_work_ || tensor.achieved > 0;
    row.AddRate("FP32 GFLOP/s", "fp32_gigaflops", Fp32Rate(profile));
    for (const Headline& h : kInstructionCounts) {
      row.Add(h.title, h.key, h.kind, Maybe(profile[h.metric]));
    }
    if (!is_of_groups_) AddShape(profile, row);
    AddOrigin(profile, row);
    row.Add("", "mark", Kind::kText, mark);
    AddQuality(profile, row);
    row.Add("", "tensor_precision", Kind::kText, tensor.type);
    row.Add("", "tensor_teraflops", Kind::kNumber, Maybe(tensor.achieved));
    row.Add("", "peak_tensor_teraflops", Kind::kNumber, Maybe(tensor.peak));
    // Last, so that the other columns keep their places.
    for (const std::string& name : extras_)
      row.Add(name, name, Kind::kNumber, Maybe(profile[name]));

    marks_.insert(marks.begin(), marks.end());
    for (const Counters* each : profile.profiled) {
      if (!IsSampled(*each)) methods_.insert(MethodWords(*each));
    }
    has_samples_ = has_samples_ || IsSampled(launch);
    if (profile.profiled.size() > 1) (IsPooledByTime(launch) ? has_means_ : has_medians_) = true;
    for (const Headline& h : kHeadlines) {
      is_above_100_ = is_above_100_ || (profile[h.metric] > 100 && !IsSampled(launch));
    }
  }

  Table Finish() && {
    for (Column& column : table_.columns) {
      if (column.title == kTensorTitle && !has_tensor_work_) column.title.clear();
    }
    if (!methods_.empty()) table_.notes.push_back(PassesNote());
    if (has_samples_) {
      table_.notes.push_back(
          std::string("Sampled figures are means over the ") +
          (is_of_groups_ ? "instances that counted, and over the time in which their work ran, "
                           "without the gaps. "
                         : "launches that counted. Time is the median launch. ") +
          "Percentages are shares of the peak.");
    }
    for (const auto& [mark, meaning] : kMarkMeanings) {
      if (marks_.contains(mark)) table_.notes.push_back(std::string(mark) + ": " + meaning + ".");
    }
    if (is_above_100_) table_.notes.emplace_back(kAbove100Note);
    return std::move(table_);
  }

 private:
  std::string PassesNote() const {
    const std::string methods = Join({methods_.begin(), methods_.end()}, "; or ");
    if (is_of_groups_) {
      return "Counters are of each group as a whole, and were " + methods +
             ". GPU time is that of its work in the traced repetition. Rates and shares of the "
             "peak are over the duration of a pass, which includes the gaps and some tens of "
             "microseconds of the profiler's own.";
    }
    return std::string("Counters are ") +
           (has_means_     ? "means, weighted by time, over the profiled launches"
            : has_medians_ ? "medians over the profiled launches"
                           : "of one launch") +
           " of each kernel, which was " + methods +
           ". Time is the median traced launch, or the replay's if there is no other. "
           "Compute, Memory and DRAM are shares of the peak.";
  }

  void AddKernel(const Profile& profile, RowWriter& row) const {
    const Value traced_ns = Median(profile.traced_ns);
    row.Add("Kernel", "kernel", Kind::kKernel, trace_.KernelName(profile.first().kernel));
    row.Add("Time", "time_ns", Kind::kDuration,
            Maybe(traced_ns ? traced_ns : profile[kDurationMetric]));
    row.Add("", "time_source", Kind::kText, traced_ns ? "traced" : "replayed");
  }

  void AddGroup(const Profile& profile, RowWriter& row) const {
    const Counters& group = profile.first();
    const GroupContents contents = ContentsOf(group_work_, group);
    Cell busy_ns = contents.busy_ns > 0 ? Cell(contents.busy_ns) : Cell();
    Value kernels = contents.launches > 0 ? Value(contents.launches) : std::nullopt;
    Value instances;
    if (IsSampled(group)) {
      const sampling::Coverage coverage = sampling::CoverageOf(group);
      instances = coverage.all().count;
      busy_ns = coverage.all().mean_ns();
      kernels = Ratio(coverage.kernels, instances);
    }
    row.Add("Group", "group", Kind::kKernel, trace_.KernelName(group.kernel));
    row.Add("", "launch", Kind::kId, Count(group.launch));
    row.Add("Kernels", "kernels", Kind::kNumber, Maybe(kernels));
    row.Add("GPU time", "gpu_time_ns", Kind::kDuration, busy_ns);
    row.Add("", "traced_span_ns", Kind::kDuration,
            contents.span_ns > 0 ? Cell(contents.span_ns) : Cell());
    row.Add("Pass", "", Kind::kDuration,
            IsSampled(group) ? Cell() : Maybe(profile[kDurationMetric]));
    row.Add("", "instances", Kind::kNumber, Maybe(instances));
  }

  static void AddSampledHeadlines(const Profile& profile, RowWriter& row) {
    const bool is_sampled = IsSampled(profile.first());
    Cell counted;
    if (is_sampled) {
      const sampling::Coverage coverage = sampling::CoverageOf(profile.first());
      if (!coverage.is_estimate)
        counted = NumberText(coverage.counted.count) + " of " + NumberText(coverage.all().count);
    }
    row.Add("Counted", "", Kind::kNumber, counted);
    for (const Headline& h : kSampledHeadlines) {
      row.Add({h.title, "", h.key, h.kind}, is_sampled ? Maybe(profile[h.metric]) : Cell());
    }
  }

  void AddShape(const Profile& profile, RowWriter& row) const {
    const Kernel& kernel = trace_.kernels[profile.first().kernel];
    row.Add("Launches", "launches", Kind::kNumber, Count(profile.launches));
    row.Add("Grid", "grid", Kind::kText, DimensionsText(kernel.shape.grid));
    row.Add("Block", "block", Kind::kText, DimensionsText(kernel.shape.block));
    row.Add("", "registers_per_thread", Kind::kNumber, Count(kernel.shape.registers_per_thread));
    row.Add("", "static_shared_bytes", Kind::kNumber, Count(kernel.shape.static_shared_bytes));
    row.Add("", "dynamic_shared_bytes", Kind::kNumber, Count(kernel.shape.dynamic_shared_bytes));
    row.Add("", "code_variant", Kind::kId, Count(kernel.code_variant));
    if (triton_.empty()) return;
    const auto found = triton_.find(profile.first().kernel);
    const TritonVariant* variant = found != triton_.end() ? &found->second : nullptr;
    row.Add({"Tuning", "", "tuning"}, variant != nullptr ? Given(variant->Tuning()) : Cell());
    row.Add({"Configuration", "", "config", Kind::kText, -1},
            variant != nullptr ? Given(variant->config) : Cell());
  }

  void AddOrigin(const Profile& profile, RowWriter& row) const {
    const Counters& launch = profile.first();
    const Process& process = trace_.processes[launch.process];
    const bool is_sampled = IsSampled(launch);
    row.Add("Rank", "rank", Kind::kId, RankOf(process));
    row.Add(trace_.processes.size() > 1 ? "PID" : "", "pid", Kind::kId, Count(process.info.pid));
    row.Add(process.devices.size() > 1 ? "GPU" : "", "device", Kind::kId, Count(launch.device));
    row.Add("", "replayed_launches", Kind::kNumber,
            Count(is_sampled ? 0 : profile.profiled.size()));
    row.Add("", "replay_duration_ns", Kind::kDuration,
            is_sampled ? Cell() : Maybe(profile[kDurationMetric]));
    row.Add("", "passes", Kind::kNumber, Count(launch.passes));
    row.Add("", "cache", Kind::kText, Maybe(CacheName(launch.cache)));
    row.Add("", "method", Kind::kText, Maybe(MethodName(launch.method)));
  }

  static void AddQuality(const Profile& profile, RowWriter& row) {
    const Counters& launch = profile.first();
    uint32_t missing_passes = 0;
    for (const Counters* each : profile.profiled) {
      missing_passes = std::max(missing_passes, each->missing_passes);
    }
    row.Add("", "missing_passes", Kind::kNumber, Count(missing_passes));
    row.Add("", "work_spread", Kind::kNumber, Maybe(WorkSpreadOf(profile)));
    row.Add("", "sampled_launches", Kind::kNumber,
            IsSampled(launch) ? Count(launch.pooled_launches) : Cell());
    row.Add("", "dram_bytes", Kind::kNumber,
            Maybe(Sum(profile["dram__bytes_read.sum"], profile["dram__bytes_write.sum"])));
    // In CSV, new columns come last.
    for (const Headline& h : kSampledHeadlines) {
      row.Add({"", h.key, "", h.kind}, IsSampled(launch) ? Maybe(profile[h.metric]) : Cell());
    }
  }

  const Trace& trace_;
  const bool is_of_groups_;
  const std::vector<std::string> extras_;
  const GroupWork group_work_;
  const std::map<uint32_t, TritonVariant> triton_;
  Table table_;
  std::set<std::string> methods_;
  std::set<std::string> marks_;
  bool has_tensor_work_ = false;
  bool has_samples_ = false;
  bool has_means_ = false;
  bool has_medians_ = false;
  bool is_above_100_ = false;
};

Table SummaryOf(const Model& trace, const std::vector<CounterProfile>& profiles,
                bool is_of_groups) {
  if (profiles.empty()) return {.name = "kernels", .title = "Hardware counters"};
  SummaryWriter writer(trace, is_of_groups);
  LaunchReader reader(trace);
  // One at a time: the values of thousands of kernels would hold much memory.
  for (const CounterProfile& each : profiles) writer.Add({each, PooledValuesOf(each, reader)});
  return std::move(writer).Finish();
}

Table MembersOf(const Trace& trace, const std::vector<CounterProfile>& groups) {
  const GroupWork work(trace);
  Table table = ContentsTable(trace, {});
  table.title = "Kernels in the groups";
  table.columns.insert(table.columns.begin(),
                       {{groups.size() > 1 ? "Group" : "", "group", "group", Kind::kName},
                        {"", "launch", "launch", Kind::kId},
                        {"", "pid", "pid", Kind::kId}});
  for (const CounterProfile& each : groups) {
    const Counters& group = each.first();
    for (std::vector<Cell>& row : ContentsTable(trace, ContentsOf(work, group)).rows) {
      row.insert(row.begin(), {trace.KernelName(group.kernel), Count(group.launch),
                               Count(trace.processes[group.process].info.pid)});
      table.rows.push_back(std::move(row));
    }
  }
  return table;
}

}  // namespace

std::vector<Table> CounterSummary(const Model& trace) {
  std::vector<CounterProfile> kernels;
  std::vector<CounterProfile> groups;
  for (CounterProfile& each : ProfilesOf(trace)) {
    (each.first().is_group() ? groups : kernels).push_back(std::move(each));
  }
  const auto cost = [](const CounterProfile& group) {
    return IsSampled(group.first()) ? sampling::CoverageOf(group.first()).all().ns : 0;
  };
  std::stable_sort(groups.begin(), groups.end(),
                   [&](const auto& a, const auto& b) { return cost(a) > cost(b); });
  std::vector<Table> tables = {SummaryOf(trace, kernels, /*is_of_groups=*/false)};
  if (!groups.empty()) tables.push_back(SummaryOf(trace, groups, /*is_of_groups=*/true));
  for (const Table& table : {MembersOf(trace, groups), sampling::CoverageTable(trace)}) {
    if (!table.rows.empty()) tables.push_back(table);
  }
  return tables;
}

Table FirstRows(Table table, size_t count) {
  if (table.rows.size() <= count) return table;
  table.notes.insert(table.notes.begin(),
                     "and " + NumberText(static_cast<double>(table.rows.size() - count)) + " more");
  table.rows.resize(count);
  return table;
}

}  // namespace klt::viewer
