#include "viewer_cli/analysis/counters/typical_launches.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/kernel_name.h"
#include "viewer_cli/model/statistics.h"

namespace klt::viewer {
namespace {

struct Candidate {
  LaunchKey key{};
  int64_t total_ns = 0;
  std::map<uint32_t, std::vector<GpuWork>> by_process{};
};

// The agent counts launches in each process, in the order of their calls.
uint64_t PlaceOfTypical(Candidate& candidate) {
  const auto has_fewer = [](const auto& a, const auto& b) {
    return a.second.size() < b.second.size();
  };
  // Every process that has the kernel must get that far.
  std::vector<GpuWork>& launches =
      std::min_element(candidate.by_process.begin(), candidate.by_process.end(), has_fewer)->second;
  std::stable_sort(launches.begin(), launches.end(), [](const GpuWork& a, const GpuWork& b) {
    return a.correlation < b.correlation;
  });
  const auto later_half = launches.begin() + std::ssize(launches) / 2;
  std::vector<double> durations;
  for (auto it = later_half; it != launches.end(); ++it) {
    if ((*it).timing != Timing::kUntimed)
      durations.push_back(static_cast<double>((*it).time.duration_ns()));
  }
  const double median = Median(std::move(durations)).value_or(0);
  const auto is_nearer = [&](const GpuWork& a, const GpuWork& b) {
    return std::abs(static_cast<double>(a.time.duration_ns()) - median) <
           std::abs(static_cast<double>(b.time.duration_ns()) - median);
  };
  return std::min_element(later_half, launches.end(), is_nearer) - launches.begin();
}

// Nothing for a kernel that is not to be replayed.
std::vector<std::optional<LaunchKey>> KeysOfKernels(const Trace& trace,
                                                    const KernelFilter& filter) {
  std::vector<std::optional<LaunchKey>> keys(trace.kernels.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    const Kernel& kernel = trace.kernels[i];
    const std::string& symbol = trace.texts[kernel.name];
    if (kernel.whole_graph != 0 || WaitsForPeers(symbol) || !filter.Matches(symbol) ||
        !filter.MatchesShape(kernel.shape.grid, kernel.shape.block)) {
      continue;
    }
    keys[i] = {LaunchKey::Hash(symbol), kernel.shape.grid, kernel.shape.block,
               kernel.shape.dynamic_shared_bytes};
  }
  return keys;
}

}  // namespace

absl::StatusOr<TypicalLaunches> PickTypicalLaunches(const Trace& trace, uint64_t count,
                                                    const CounterOptions& options) {
  const auto keys = KeysOfKernels(trace, KernelFilter(options.kernel_filter, options.name_base));
  std::map<LaunchKey, Candidate> by_key;
  int64_t all_ns = 0;
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel) continue;
    const Stream& stream = trace.streams[item.stream];
    if (trace.processes[stream.process].info.cupti_version == 0) {
      return absl::FailedPreconditionError(
          "an imported trace lacks the kernels' symbols. Make one with `kernelight record`.");
    }
    all_ns += item.time.duration_ns();
    const std::optional<LaunchKey>& key = keys[item.detail];
    if (!key || (!options.devices.empty() && !options.devices.contains(stream.key.device)))
      continue;
    Candidate& candidate = by_key.try_emplace(*key, Candidate{*key}).first->second;
    candidate.total_ns += item.time.duration_ns();
    candidate.by_process[stream.process].push_back(item);
  }
  if (by_key.empty()) {
    return absl::NotFoundError(
        "it has no launch that can be replayed and that passes -k and --devices. The kernels of "
        "NCCL cannot be, nor graphs that were traced whole.");
  }
  std::vector<Candidate> candidates;
  candidates.reserve(by_key.size());
  for (auto& [key, candidate] : by_key) candidates.push_back(std::move(candidate));
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const Candidate& a, const Candidate& b) { return a.total_ns > b.total_ns; });
  candidates.resize(std::min<uint64_t>(count, candidates.size()));
  TypicalLaunches result;
  for (Candidate& candidate : candidates) {
    result.picks.push_back({candidate.key, PlaceOfTypical(candidate)});
    result.share_of_kernel_time +=
        static_cast<double>(candidate.total_ns) / static_cast<double>(std::max<int64_t>(all_ns, 1));
  }
  return result;
}

}  // namespace klt::viewer
