#include "viewer_cli/analysis/sampling/sampled_counters.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/occupancy/sm_limits.h"
#include "viewer_cli/analysis/sampling/coarse_samples.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sampling/groups.h"
#include "viewer_cli/analysis/sampling/integrator.h"
#include "viewer_cli/model/selection.h"

namespace klt::viewer {
namespace sampling {
namespace {

// Of a launch's duration; see Integral::doubt_ns.
constexpr double kMostDoubt = 0.2;
// With less of its time beside other work, a launch that does not count is called too short.
constexpr double kLeastOverlap = 0.1;
// L2 and DRAM work a little while the GPU idles, for the sampler too. Over this many times a
// launch's duration, that could pass for its own traffic.
constexpr double kMostIdleRatio = 20;
constexpr size_t kMostSamplesOfLaunch = 256;

// What a kernel needs for an estimate, which is what its errors were measured with.
constexpr double kFewestLaunchesOfEstimate = 100;
constexpr double kShortestOfEstimate = 0.05;  // Of the interval.
// Of what it would have with each launch in a sample of its own.
constexpr double kLeastEvidence = 0.05;

struct Sums {
  Tally tally{};
  double warps = 0;
  double idle_ns = 0;
  std::vector<double> amounts{};

  void Add(const Integral& integral, double own_warps, double count = 1) {
    tally.Add({count, static_cast<double>(integral.busy_ns)});
    warps += own_warps;
    idle_ns += integral.idle_ns;
    amounts.resize(integral.amounts.size());
    for (size_t i = 0; i < amounts.size(); ++i) amounts[i] += integral.amounts[i];
  }
};

// The launches of one kernel, or the instances of one group.
struct Pool {
  struct Instance {
    uint32_t first_work;
    Interval time;
  };

  Coverage coverage{};
  Sums counted{};
  Sums with_short{};  // Those that counted, and those that were too short.
  const Piece* first = nullptr;
  std::vector<Instance> counted_instances{};
};

bool HasLittleDoubt(const Integral& integral) {
  return integral.busy_ns > 0 && static_cast<double>(integral.doubt_ns) <=
                                     kMostDoubt * static_cast<double>(integral.busy_ns);
}

bool IsOfSm(const MetricInfo& metric) {
  return metric.name.starts_with("sm") || metric.name.starts_with("l1tex__");
}

// A fit is good to some points of a unit's peak, which can be all of a small count.
bool CanBeEstimated(const MetricInfo& metric) {
  return !IsAmount(metric.name) || metric.name.starts_with("dram__bytes");
}

bool IsShareOfPeak(const MetricInfo& metric) { return metric.name.ends_with("_sustained_elapsed"); }

// A launch counts though a little of its samples may be its neighbours', which can lift a unit at
// its peak above it. More than that cannot be explained.
double WithinPeak(double percent) {
  return percent > 100 * (1 + kMostDoubt) ? NAN : std::min(percent, 100.0);
}

// The metrics are fitted one by one, so their estimates can contradict each other. A kernel that
// ran kept some SM active, no unit of the SMs works while they are not, and none passes its peak.
void BlankImpossible(const std::vector<MetricInfo>& metrics, std::vector<double>& values) {
  constexpr double kShownAsZero = 0.05;
  const size_t activity =
      std::ranges::find(metrics, kActivityMetric, &MetricInfo::name) - metrics.begin();
  const double active = activity < metrics.size() ? values[activity] : NAN;
  for (size_t i = 0; i < metrics.size(); ++i) {
    if (!IsShareOfPeak(metrics[i])) continue;
    const bool contradicts = metrics[i].name.starts_with("sm") && values[i] > active + kShownAsZero;
    if (contradicts) values[activity] = NAN;
    if (contradicts || values[i] > 100 + kShownAsZero) values[i] = NAN;
  }
  if (active < kShownAsZero) values[activity] = NAN;
}

// When two or more pieces ran.
IntervalSet FindOverlaps(const Pieces& pieces) {
  std::vector<Interval> overlaps;
  int64_t busy_until_ns = INT64_MIN / 2;
  for (const Piece& piece : pieces.all) {
    if (piece.time.start_ns < busy_until_ns - kMarginNs) {
      overlaps.push_back({piece.time.start_ns, std::min(piece.time.end_ns, busy_until_ns)});
    }
    busy_until_ns = std::max(busy_until_ns, piece.time.end_ns);
  }
  return IntervalSet(std::move(overlaps));
}

class Pooler {
 public:
  Pooler(const Model& whole, const std::vector<ProcessEvents>& events, const SampleSeries& series,
         const EventList<GpuWork>& kept)
      : trace_(whole),
        events_(events[series.process]),
        series_(series),
        kept_(kept),
        pieces_(PiecesOf(whole, events, series)),
        amounts_(whole, series),
        integrator_(pieces_, amounts_),
        overlaps_(FindOverlaps(pieces_)),
        needs_group_(pieces_.all.size()) {}

  // `pools_ranges` is false under -k, which asks about kernels.
  void PoolAll(bool pools_ranges) {
    std::vector<uint32_t> run;
    for (uint32_t i = 0; i < pieces_.all.size(); ++i) {
      if (!IsWantedKernel(i)) continue;
      run.push_back(i);
      if (IsRepeatedAtOnce(i)) continue;
      AddLaunches(run, kernels_[WorkOf(i).detail]);
      run.clear();
    }
    for (auto& [kernel, pool] : kernels_) pool.coverage.is_estimate = NeedsAndAllowsEstimate(pool);
    ForEachOverlap(trace_, pieces_, [&](const std::string& name, auto members) {
      if (std::any_of(members.begin(), members.end(),
                      [&](uint32_t i) { return needs_group_[i]; })) {
        Add(members, groups_[name]);
      }
    });
    if (!pools_ranges) return;
    const auto add_if_kept = [&](const std::string& name, std::span<const uint32_t> members) {
      if (std::all_of(members.begin(), members.end(), [&](uint32_t i) { return IsKept(i); }) &&
          std::any_of(members.begin(), members.end(),
                      [&](uint32_t i) { return WorkOf(i).is_kernel; })) {
        Add(members, groups_[name]);
      }
    };
    ForEachRange(trace_, events_.ranges, series_, pieces_, add_if_kept);
    ForEachGraphLaunch(trace_, series_, pieces_, add_if_kept);
  }

  // A kernel's number is that of its typical launch. Graph nodes and groups have no launch of their
  // own, and get the numbers after the process's last; `others` counts them.
  void AddCounters(Trace& kept, uint64_t& others) {
    std::vector<MetricInfo> metrics = trace_.metric_lists[series_.metric_list];
    metrics.push_back({std::string(kDurationMetric), "ns"});
    AppendCoverageMetrics(metrics);
    kept.metric_lists.push_back(std::move(metrics));
    std::vector<uint64_t> launches;
    for (const auto& [device, ids] : events_.work) {
      for (const uint32_t id : ids) {
        const GpuWork item = trace_.work[id];
        if (item.is_kernel && item.graph_node == 0) launches.push_back(item.correlation);
      }
    }
    std::sort(launches.begin(), launches.end());
    const auto add = [&](uint32_t kernel, Pool& pool, bool is_group) -> Counters& {
      Counters& counters = kept.counters.emplace_back(CountersOf(pool));
      counters.kernel = kernel;
      counters.metric_list = kept.metric_lists.size() - 1;
      counters.launch =
          is_group || counters.graph_node != 0
              ? launches.size() + others++
              : std::ranges::lower_bound(launches, counters.correlation) - launches.begin();
      return counters;
    };
    for (auto& [kernel, pool] : kernels_) add(kernel, pool, /*is_group=*/false);
    for (auto& [name, pool] : groups_) {
      kept.texts.push_back(name);
      kept.kernels.push_back({.name = static_cast<uint32_t>(kept.texts.size() - 1)});
      Counters& counters = add(kept.kernels.size() - 1, pool, /*is_group=*/true);
      counters.group_end_correlation = std::max<uint64_t>(counters.correlation, 1);
    }
  }

 private:
  GpuWork WorkOf(uint32_t piece) const { return trace_.work[pieces_.all[piece].work]; }
  bool IsKept(uint32_t piece) const { return kept_.Has(pieces_.all[piece].work); }

  bool IsWantedKernel(uint32_t piece) const {
    const GpuWork& item = WorkOf(piece);
    return item.is_kernel && IsKept(piece) && trace_.KeyOf(item).first == series_.process;
  }

  double WarpsOf(uint32_t piece) const {
    const LaunchShape& shape = trace_.kernels[WorkOf(piece).detail].shape;
    return SizeOf(shape.grid) * std::ceil(SizeOf(shape.block) / kWarpSize);
  }

  // The next piece is the same kernel, and starts after this one, in one of its samples.
  bool IsRepeatedAtOnce(uint32_t piece) const {
    if (piece + 1 == pieces_.all.size() || !IsWantedKernel(piece + 1)) return false;
    const Piece& own = pieces_.all[piece];
    const Piece& next = pieces_.all[piece + 1];
    return next.kind == own.kind && own.is_covered && next.is_covered &&
           next.first_sample < own.end_sample && next.time.start_ns >= own.time.end_ns;
  }

  // However launches of one kernel divide a sample, their mean is the same. So a run of them counts
  // as a whole if it can.
  void AddLaunches(std::span<const uint32_t> run, Pool& pool) {
    const Integral* together = run.size() > 1 ? &integrator_.Over(run) : nullptr;
    if (together == nullptr || !HasLittleDoubt(*together)) {
      for (const uint32_t& i : run)
        needs_group_[i] = Add({&i, 1}, pool) == &pool.coverage.overlapping;
      return;
    }
    const auto count = static_cast<double>(run.size());
    if (pool.first == nullptr) pool.first = &pieces_.all[run.front()];
    pool.coverage.kernels += count;
    pool.coverage.counted.Add({count, static_cast<double>(together->busy_ns)});
    for (Sums* sums : {&pool.counted, &pool.with_short})
      sums->Add(*together, count * WarpsOf(run.front()), count);
    for (const uint32_t i : run) pool.counted_instances.push_back({WorkOf(i).id, WorkOf(i).time});
  }

  // Returns the tally that took it.
  const Tally* Add(std::span<const uint32_t> members, Pool& pool) {
    const Integral& integral = integrator_.Over(members);
    const auto busy_ns = static_cast<double>(integral.busy_ns);
    const Piece& first = pieces_.all[members.front()];
    if (pool.first == nullptr) pool.first = &first;
    Interval time = first.time;
    double overlap_ns = 0;
    double own_overlap_ns = -busy_ns;
    double warps = 0;
    for (const uint32_t member : members) {
      const Interval own = pieces_.all[member].time;
      time.end_ns = std::max(time.end_ns, own.end_ns);
      overlap_ns += static_cast<double>(overlaps_.LengthIn(own, overlap_guess_));
      own_overlap_ns += static_cast<double>(own.duration_ns());
      if (!WorkOf(member).is_kernel) continue;
      ++pool.coverage.kernels;
      warps += WarpsOf(member);
    }
    const bool counts = HasLittleDoubt(integral);
    // Where two members overlap, both have counted it.
    const bool overlaps = overlap_ns - 2 * own_overlap_ns > kLeastOverlap * busy_ns;
    Tally& tally = !integral.is_covered ? pool.coverage.unsampled
                   : counts             ? pool.coverage.counted
                   : overlaps           ? pool.coverage.overlapping
                                        : pool.coverage.too_short;
    tally.Add({1, busy_ns});
    if (integral.is_covered && (counts || !overlaps)) pool.with_short.Add(integral, warps);
    if (integral.is_covered && counts) {
      pool.counted.Add(integral, warps);
      pool.counted_instances.push_back({first.work, time});
    }
    return &tally;
  }

  bool NeedsAndAllowsEstimate(const Pool& kernel) const {
    const Tally& fitted = kernel.with_short.tally;
    const auto interval_ns = static_cast<double>(series_.interval_ns);
    return kernel.coverage.status() != "measured" && fitted.count >= kFewestLaunchesOfEstimate &&
           fitted.ns >= kernel.coverage.overlapping.ns &&
           fitted.mean_ns() >= kShortestOfEstimate * interval_ns &&
           integrator_.EvidenceOn(kernel.first->kind) >=
               kLeastEvidence * fitted.ns * std::min(fitted.mean_ns(), interval_ns);
  }

  Samples SamplesOver(Interval time) const {
    CoarseSamples coarse = Coarsen(trace_, series_, time, kMostSamplesOfLaunch);
    Samples samples{.metrics = std::move(coarse.metrics), .values = std::move(coarse.values)};
    int64_t end_ns = time.start_ns;
    for (const Interval each : coarse.times) {
      const int64_t start_ns = std::exchange(end_ns, std::min(each.end_ns, time.end_ns));
      samples.durations_ns.push_back(end_ns - start_ns);
    }
    return samples;
  }

  Counters CountersOf(Pool& pool) const {
    const bool is_estimate = pool.coverage.is_estimate;
    const auto& [tally, warps, idle_ns, amounts] = is_estimate ? pool.with_short : pool.counted;
    Counters counters{.process = series_.process,
                      .device = series_.device,
                      .passes = 1,
                      .method = CounterMethod::kSampled,
                      .values = std::vector<double>(amounts_.width() + 1, NAN),
                      .ran_apart = true,
                      .pooled_launches = static_cast<uint64_t>(tally.count)};
    const std::vector<MetricInfo>& metrics = trace_.metric_lists[series_.metric_list];
    for (size_t i = 0; i < amounts.size(); ++i) {
      if (is_estimate && !CanBeEstimated(metrics[i])) continue;
      if (idle_ns > kMostIdleRatio * tally.ns && !IsOfSm(metrics[i])) continue;
      counters.values[i] = amounts[i] / (IsAmount(metrics[i].name) ? tally.count : tally.ns);
      if (!is_estimate && IsShareOfPeak(metrics[i]))
        counters.values[i] = WithinPeak(counters.values[i]);
    }
    if (is_estimate) BlankImpossible(metrics, counters.values);
    uint32_t typical = pool.first->work;
    if (tally.count > 0) {
      counters.values.back() = tally.mean_ns();
      pool.coverage.warps = warps / tally.count;
    }
    if (auto& instances = pool.counted_instances; !is_estimate && !instances.empty()) {
      const auto median = instances.begin() + std::ssize(instances) / 2;
      std::nth_element(instances.begin(), median, instances.end(), [](auto& a, auto& b) {
        return a.time.duration_ns() < b.time.duration_ns();
      });
      typical = median->first_work;
      counters.samples = SamplesOver(median->time);
    }
    counters.correlation = trace_.work[typical].correlation;
    counters.graph_node = trace_.work[typical].graph_node;
    AppendCoverageValues(pool.coverage, counters.values);
    return counters;
  }

  const Model& trace_;
  const ProcessEvents& events_;
  const SampleSeries& series_;
  const EventList<GpuWork>& kept_;
  const Pieces pieces_;
  const Amounts amounts_;
  Integrator integrator_;
  const IntervalSet overlaps_;
  size_t overlap_guess_ = 0;
  std::vector<bool> needs_group_;  // By piece.
  std::map<uint32_t, Pool> kernels_;
  std::map<std::string, Pool> groups_;
};

}  // namespace
}  // namespace sampling

absl::StatusOr<Model> SelectWithSampledCounters(Model whole, const Filter& filter) {
  if (whole.samples.empty()) return Select(std::move(whole), filter);
  absl::StatusOr<Model> kept = Select(whole, filter);
  if (!kept.ok()) return kept;
  const std::vector<sampling::ProcessEvents> events = sampling::EventsByProcess(whole);
  std::vector<uint64_t> others(whole.processes.size());
  Turns turns;
  ParallelFor(whole.samples.size(), [&](size_t i) {
    Turns::Ticket ticket(turns, i);
    const SampleSeries& series = whole.samples[i];
    if (!filter.Keeps(whole.processes[series.process]) || !filter.KeepsDevice(series.device))
      return;
    sampling::Pooler pooler(whole, events, series, kept->work);
    pooler.PoolAll(/*pools_ranges=*/filter.kernel.empty());
    ticket.InTurn([&] { pooler.AddCounters(*kept, others[series.process]); });
  });
  std::stable_sort(kept->counters.begin(), kept->counters.end(), [](const auto& a, const auto& b) {
    return std::pair(a.process, a.launch) < std::pair(b.process, b.launch);
  });
  return kept;
}

}  // namespace klt::viewer
