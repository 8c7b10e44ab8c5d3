#include "viewer_cli/analysis/counters/counted_share.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "common/base/kernel_name.h"
#include "common/options/record_options.h"
#include "proto/notices.h"
#include "viewer_cli/analysis/counters/counter_profiles.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr int64_t kNotablePart = 20;  // A twentieth.
constexpr size_t kNamedKernels = 3;

bool AsksForEveryKernel(const Process& process) {
  const RecordOptions options = OptionsAsGiven(process.info.options);
  const CounterOptions& counters = options.counters;
  return counters.mode == ReplayMode::kAuto && !counters.chooses_launches() &&
         options.launcher.top == 0 && process.notices.empty();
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

// Rounded down, so that only the whole is 100%.
std::string ShareText(int64_t part_ns, int64_t whole_ns) {
  return absl::StrFormat(
      "%.1f%%",
      std::floor(1000 * static_cast<double>(part_ns) / static_cast<double>(whole_ns)) / 10);
}

}  // namespace

std::vector<std::string> DescribeCoverage(const Model& trace) {
  std::map<uint32_t, int64_t> uncounted_ns;  // By name.
  int64_t kernel_ns = 0;
  for (const GpuWork& item : trace.work) {
    if (!item.is_kernel) continue;
    kernel_ns += item.time.duration_ns();
    uncounted_ns[trace.kernels[item.detail].name] += item.time.duration_ns();
  }
  if (kernel_ns == 0) return {};
  int64_t counted_ns = 0;
  int64_t unlike_ns = 0;
  for (const CounterProfile& profile : ProfilesOf(trace)) {
    if (std::ranges::all_of(profile.profiled, &Counters::missing_passes)) continue;
    counted_ns += profile.total_ns;
    unlike_ns += profile.unlike_ns;
    uncounted_ns[trace.kernels[profile.first().kernel].name] -= profile.total_ns;
  }
  int64_t communication_ns = 0;
  std::map<std::string, int64_t> missed_ns;  // By function.
  for (const auto& [name, ns] : uncounted_ns) {
    const std::string& symbol = trace.texts[name];
    if (ns > 0) (WaitsForPeers(symbol) ? communication_ns : missed_ns[FunctionName(symbol)]) += ns;
  }
  const auto is_notable = [&](int64_t ns) { return ns > kernel_ns / kNotablePart; };
  std::vector<std::string> lines = {ShareText(counted_ns, kernel_ns) +
                                    " of the kernel time has counters"};
  if (is_notable(unlike_ns)) {
    lines.push_back(
        absl::StrCat("but ", ShareText(unlike_ns, kernel_ns),
                     " of the kernel time is in launches that took much longer or shorter than the "
                     "counted ones of their name and shape, and may do other work. --every-launch "
                     "counts each."));
  }
  if (is_notable(communication_ns)) {
    lines.push_back(ShareText(communication_ns, kernel_ns) +
                    " of the kernel time is in kernels that communicate, which only "
                    "--sample-counters measures");
  }
  if (is_notable(kernel_ns - counted_ns - communication_ns) &&
      std::ranges::all_of(trace.processes, AsksForEveryKernel)) {
    lines.push_back(
        absl::StrCat("the costliest kernels without counters are ", CostliestOf(missed_ns),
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
