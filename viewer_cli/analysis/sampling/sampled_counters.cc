#include "viewer_cli/analysis/sampling/sampled_counters.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "proto/metric_sets.h"
#include "viewer_cli/analysis/profiler_time.h"
#include "viewer_cli/analysis/sampling/coarse_samples.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sampling/groups.h"
#include "viewer_cli/analysis/sampling/integrator.h"

namespace klt::viewer {
namespace sampling {
namespace {

// Of a launch's duration; see Integral::doubt_ns.
constexpr double kMostDoubt = 0.2;
// With less of its time beside other work, a launch that does not count is called too short.
constexpr double kLeastOverlap = 0.1;
constexpr size_t kMostSamplesOfLaunch = 256;

// The launches of one kernel, or the instances of one group.
struct Pool {
  struct Instance {
    const GpuWork* first;
    Interval time;
  };

  Coverage coverage{};
  std::vector<double> amounts{};
  const GpuWork* first = nullptr;
  std::vector<Instance> counted{};
};

// By index of `whole`'s work. A filter keeps the order.
std::vector<bool> FindKept(const Trace& whole, const Trace& kept) {
  const auto identity = [](const GpuWork& item) {
    return std::tie(item.time, item.correlation, item.stream, item.detail, item.graph_node);
  };
  std::vector<bool> is_kept(whole.work.size());
  for (size_t i = 0, next = 0; i < whole.work.size() && next < kept.work.size(); ++i) {
    is_kept[i] = identity(whole.work[i]) == identity(kept.work[next]);
    if (is_kept[i]) ++next;
  }
  return is_kept;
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
  Pooler(const Trace& whole, const SampleSeries& series, const std::vector<bool>& is_kept)
      : trace_(whole),
        series_(series),
        is_kept_(is_kept),
        pieces_(PiecesOf(whole, series)),
        amounts_(whole, series),
        integrator_(pieces_, amounts_),
        overlaps_(FindOverlaps(pieces_)),
        needs_group_(pieces_.all.size()) {}

  // `pools_ranges` is false under -k, which asks about kernels.
  void PoolAll(bool pools_ranges) {
    for (uint32_t i = 0; i < pieces_.all.size(); ++i) {
      const GpuWork& item = WorkOf(i);
      if (!item.is_kernel || !IsKept(i) || trace_.KeyOf(item).first != series_.process) continue;
      Pool& pool = kernels_[item.detail];
      needs_group_[i] = Add({&i, 1}, pool) == &pool.coverage.overlapping;
    }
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
    ForEachRange(trace_, series_, pieces_, add_if_kept);
    ForEachGraphLaunch(trace_, series_, pieces_, add_if_kept);
  }

  // Only appends to what `kept` has, since that may be the trace in hand.
  void AddCounters(Trace& kept) {
    std::vector<MetricInfo> metrics = trace_.metric_lists[series_.metric_list];
    metrics.push_back({std::string(kDurationMetric), "ns"});
    AppendCoverageMetrics(metrics);
    kept.metric_lists.push_back(std::move(metrics));
    std::vector<uint64_t> launches;
    for (const GpuWork& item : trace_.work) {
      if (item.is_kernel && item.graph_node == 0 && trace_.KeyOf(item).first == series_.process) {
        launches.push_back(item.correlation);
      }
    }
    std::sort(launches.begin(), launches.end());
    const auto add = [&](uint32_t kernel, Pool& pool) -> Counters& {
      Counters& counters = kept.counters.emplace_back(CountersOf(pool));
      counters.kernel = kernel;
      counters.metric_list = kept.metric_lists.size() - 1;
      counters.launch = std::lower_bound(launches.begin(), launches.end(), counters.correlation) -
                        launches.begin();
      return counters;
    };
    for (auto& [kernel, pool] : kernels_) add(kernel, pool);
    for (auto& [name, pool] : groups_) {
      kept.texts.push_back(name);
      kept.kernels.push_back({.name = static_cast<uint32_t>(kept.texts.size() - 1)});
      Counters& counters = add(kept.kernels.size() - 1, pool);
      counters.group_end_correlation = std::max<uint64_t>(counters.correlation, 1);
    }
  }

 private:
  const GpuWork& WorkOf(uint32_t piece) const { return trace_.work[pieces_.all[piece].work]; }
  bool IsKept(uint32_t piece) const { return is_kept_[pieces_.all[piece].work]; }

  // Returns the tally that took it.
  const Tally* Add(std::span<const uint32_t> members, Pool& pool) {
    const Integral& integral = integrator_.Over(members);
    const GpuWork& first = WorkOf(members.front());
    if (pool.first == nullptr) pool.first = &first;
    Interval time = first.time;
    double overlap_ns = 0;
    for (const uint32_t member : members) {
      const Interval own = pieces_.all[member].time;
      time.end_ns = std::max(time.end_ns, own.end_ns);
      overlap_ns += static_cast<double>(overlaps_.LengthBefore(own.end_ns) -
                                        overlaps_.LengthBefore(own.start_ns));
      pool.coverage.kernels += WorkOf(member).is_kernel ? 1 : 0;
    }
    const auto busy_ns = static_cast<double>(integral.busy_ns);
    const bool counts =
        busy_ns > 0 && static_cast<double>(integral.doubt_ns) <= kMostDoubt * busy_ns;
    Tally& tally = !integral.is_covered                   ? pool.coverage.unsampled
                   : counts                               ? pool.coverage.counted
                   : overlap_ns > kLeastOverlap * busy_ns ? pool.coverage.overlapping
                                                          : pool.coverage.too_short;
    tally.Add({1, busy_ns});
    if (&tally == &pool.coverage.counted) {
      pool.amounts.resize(integral.amounts.size());
      for (size_t i = 0; i < pool.amounts.size(); ++i) pool.amounts[i] += integral.amounts[i];
      pool.counted.push_back({&first, time});
    }
    return &tally;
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
    const Tally& counted = pool.coverage.counted;
    Counters counters{.process = series_.process,
                      .device = series_.device,
                      .correlation = pool.first->correlation,
                      .passes = 1,
                      .method = CounterMethod::kSampled,
                      .values = std::vector<double>(amounts_.width() + 1, NAN),
                      .ran_apart = true,
                      .pooled_launches = pool.counted.size()};
    if (!pool.counted.empty()) {
      const std::vector<MetricInfo>& metrics = trace_.metric_lists[series_.metric_list];
      for (size_t i = 0; i < metrics.size(); ++i) {
        counters.values[i] =
            pool.amounts[i] / (IsAmount(metrics[i].name) ? counted.count : counted.ns);
      }
      counters.values.back() = counted.mean_ns();
      const auto median = pool.counted.begin() + std::ssize(pool.counted) / 2;
      std::nth_element(pool.counted.begin(), median, pool.counted.end(), [](auto& a, auto& b) {
        return a.time.duration_ns() < b.time.duration_ns();
      });
      counters.correlation = median->first->correlation;
      counters.samples = SamplesOver(median->time);
    }
    AppendCoverageValues(pool.coverage, counters.values);
    return counters;
  }

  const Trace& trace_;
  const SampleSeries& series_;
  const std::vector<bool>& is_kept_;
  const Pieces pieces_;
  const Amounts amounts_;
  Integrator integrator_;
  const IntervalSet overlaps_;
  std::vector<bool> needs_group_;  // By piece.
  std::map<uint32_t, Pool> kernels_;
  std::map<std::string, Pool> groups_;
};

}  // namespace
}  // namespace sampling

void AddSampledCounters(const Trace& whole, const Filter& filter, Trace& kept) {
  const std::vector<bool> is_kept = sampling::FindKept(whole, kept);
  for (const SampleSeries& series : whole.samples) {
    if (!filter.Keeps(whole.processes[series.process]) ||
        filter.device.value_or(series.device) != series.device) {
      continue;
    }
    sampling::Pooler pooler(whole, series, is_kept);
    pooler.PoolAll(/*pools_ranges=*/filter.kernel.empty());
    pooler.AddCounters(kept);
  }
  std::stable_sort(kept.counters.begin(), kept.counters.end(), [](const auto& a, const auto& b) {
    return std::pair(a.process, a.launch) < std::pair(b.process, b.launch);
  });
}

}  // namespace klt::viewer
