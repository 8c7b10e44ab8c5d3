#include "viewer_cli/analysis/counters/counted_share.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "common/base/kernel_name.h"
#include "common/options/record_options.h"
#include "proto/notices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr double kShareWorthAdvice = 0.95;
constexpr size_t kNamedKernels = 3;

bool AsksForEveryKernel(const Process& process) {
  const RecordOptions options = OptionsAsGiven(process.info.options);
  const CounterOptions& counters = options.counters;
  return counters.mode == ReplayMode::kAuto && counters.kernel_filter.empty() &&
         !counters.kernel_id && !counters.launch_count && counters.launch_skip == 0 &&
         options.launcher.top == 0 && counters.nvtx_includes.empty() &&
         counters.nvtx_excludes.empty() && process.notices.empty();
}

std::string CostliestOf(const std::map<std::string, int64_t>& time_by_name) {
  std::multimap<int64_t, std::string, std::greater<>> by_time;
  for (const auto& [name, ns] : time_by_name) by_time.emplace(ns, name);
  std::vector<std::string> names;
  for (const auto& [ns, name] : by_time) {
    if (names.size() < kNamedKernels) names.push_back(name);
  }
  return absl::StrJoin(names, ", ");
}

}  // namespace

std::vector<std::string> DescribeCoverage(const Trace& trace) {
  std::set<std::tuple<uint32_t, uint32_t, uint32_t>> counted;
  for (const Counters& launch : trace.counters) {
    if (launch.is_group() || launch.missing_passes > 0) continue;
    counted.emplace(launch.process, launch.device, launch.kernel);
  }
  int64_t kernel_ns = 0;
  int64_t counted_ns = 0;
  std::map<uint32_t, int64_t> uncounted_ns;  // By name.
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel) continue;
    const Stream& stream = trace.streams[item.stream];
    const bool is_counted = counted.contains({stream.process, stream.key.device, item.detail});
    kernel_ns += item.time.duration_ns();
    (is_counted ? counted_ns : uncounted_ns[trace.kernels[item.detail].name]) +=
        item.time.duration_ns();
  }
  if (kernel_ns == 0) return {};
  const double share = static_cast<double>(counted_ns) / static_cast<double>(kernel_ns);
  // Rounded down, so that only the whole is 100%.
  std::vector<std::string> lines = {
      absl::StrFormat("%.1f%% of the kernel time has counters", std::floor(1000 * share) / 10)};
  if (share < kShareWorthAdvice && std::ranges::all_of(trace.processes, AsksForEveryKernel)) {
    std::map<std::string, int64_t> by_function;
    for (const auto& [name, ns] : uncounted_ns) by_function[FunctionName(trace.texts[name])] += ns;
    lines.push_back(
        absl::StrCat("the costliest kernels without them are ", CostliestOf(by_function),
                     ". They came in no loop, so give -k NAME or --replay-mode kernel."));
  }
  uint64_t untraced = 0;
  for (const Process& process : trace.processes) {
    const auto found = process.losses.find(std::string(loss::kLaunchesInPasses.name));
    if (found != process.losses.end()) untraced += found->second;
  }
  if (untraced > 0) {
    lines.push_back(CountOf(untraced, "launch", "launches") +
                    " served as counter passes, so the trace lacks them and the copies among them");
  }
  return lines;
}

}  // namespace klt::viewer
