// Long stretches of CPU work, between kernels, in which the GPU has nothing to do. The saving is
// all of their time, and the advice says if the GPU's work is too short to hide that much.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <map>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// A sentence on the NVTX range that most of the idle time lies in, if there is one.
std::string RangeAtFault(const Case& c, const std::vector<Gap>& gaps, int64_t idle_ns) {
  std::vector<uint32_t> innermost(gaps.size(), kNoEvent);
  for (const uint32_t id : c.calls.LongRangesOf(c.lane.process)) {
    const Range range = c.trace.ranges[id];
    // Only a range that starts in a gap, or ends in it, tells it from the work around it.
    for (const int64_t time_ns : {range.time.start_ns, range.time.end_ns}) {
      const auto gap = std::partition_point(
          gaps.begin(), gaps.end(), [&](const Gap& each) { return each.time.end_ns < time_ns; });
      if (gap == gaps.end()) continue;
      const Interval time = gap->time;
      const int64_t inside_ns = c.lane.LengthOf(
          {std::max(time.start_ns, range.time.start_ns), std::min(time.end_ns, range.time.end_ns)});
      if (2 * inside_ns > c.lane.LengthOf(time)) innermost[gap - gaps.begin()] = id;
    }
  }
  std::map<std::string, int64_t> by_name;
  for (size_t i = 0; i < gaps.size(); ++i) {
    if (innermost[i] == kNoEvent) continue;
    by_name[RangeName(c.trace, c.trace.ranges[innermost[i]])] += gaps[i].host_ns();
  }
  if (by_name.empty()) return "";
  if (by_name.size() > 1 && 2 * Largest(by_name).second < idle_ns) {
    for (const auto& [name, time_ns] : std::exchange(by_name, {}))
      by_name[WithoutNumbers(name)] += time_ns;
  }
  const auto& [name, inside_ns] = Largest(by_name);
  if (4 * inside_ns < idle_ns) return "";
  return absl::StrCat(" Gaps in the NVTX range '", name, "' make up ",
                      ShareText(std::min(inside_ns, idle_ns), idle_ns), " of it.");
}

}  // namespace

std::optional<Claim> GpuIdle(Case& c) {
  Claim claim;
  std::vector<Gap> gaps;
  for (const Gap& gap : c.lane.gaps) {
    if (!gap.is_long()) continue;
    const int64_t idle_ns = c.Take(gap, gap.cpu_ns + gap.launch_ns);
    if (2 * idle_ns < gap.cpu_ns) continue;  // Another rule has explained it.
    claim.saved_ns += idle_ns;
    gaps.push_back(gap);
    c.Blame(gap, idle_ns);
  }
  if (gaps.empty()) return std::nullopt;
  // A gap may reach beyond the time that counts.
  Interval longest = std::ranges::max_element(gaps, {}, &Gap::cpu_ns)->time;
  const IntervalSet counted = Intersection(IntervalSet({longest}), c.lane.wall);
  longest = std::ranges::max(counted.intervals(), {}, &Interval::duration_ns);
  claim.example = longest;

  claim.evidence = absl::StrCat(
      "The GPU had nothing to do for ", DurationText(claim.saved_ns), ", in ",
      CountOf(gaps.size(), "stretch", "stretches"),
      c.lane.has_calls ? " that the CPU spent outside CUDA. " : ". ",
      gaps.size() == 1 ? "It" : "The longest", " took ", DurationText(longest.duration_ns()),
      absl::StrFormat(" (--time %.3fms:%.3fms).", longest.start_ns / 1e6, longest.end_ns / 1e6),
      RangeAtFault(c, gaps, claim.saved_ns));
  const int64_t busy_ns = c.lane.breakdown.Of(Group::kBusy);
  claim.advice = absl::StrCat(
      "Submit the next GPU work before the CPU's part, or prepare it on other threads.",
      busy_ns < claim.saved_ns
          ? absl::StrCat(" The GPU's work can hide only ", DurationText(busy_ns),
                         "; the rest takes faster CPU code, or moving it to the GPU.")
          : "");
  return claim;
}

}  // namespace klt::viewer::diagnosis
