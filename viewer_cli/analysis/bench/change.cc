#include "viewer_cli/analysis/bench/change.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/comparison/comparison_tables.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer::bench {
namespace {

using comparison::KernelRuns;

constexpr size_t kMostReasons = 6;
constexpr size_t kMostCounters = 4;
constexpr double kLeastShareOfChange = 0.05;
// A Sample holds durations of at least 1, so a ratio goes in as millionths.
constexpr double kRatioScale = 1e6;

struct Reason {
  double change_ns = 0;
  std::string text{};
};

std::string Details(const Timing& before, const Timing& after, const comparison::Match& match) {
  std::vector<std::string> parts;
  const std::string launches_before = NumberText(before.LaunchesInCall(*match.before));
  const std::string launches_after = NumberText(after.LaunchesInCall(*match.after));
  if (launches_before != launches_after) {
    parts.push_back(absl::StrCat("Launches ", launches_before, " → ", launches_after));
  }
  const std::string config = comparison::ConfigChangeText(*match.before, *match.after);
  if (!config.empty()) parts.push_back(config);
  size_t counters = 0;
  for (const comparison::CounterChange& change : CounterChanges(*match.before, *match.after)) {
    if (!change.has_moved || change.label == change.metric || ++counters > kMostCounters) break;
    parts.push_back(absl::StrCat(change.label, " ",
                                 comparison::CounterText(change.before, change.unit), " → ",
                                 comparison::CounterText(change.after, change.unit)));
  }
  return parts.empty() ? "" : " " + absl::StrJoin(parts, "; ") + ".";
}

std::vector<Reason> ReasonsOf(const Timing& before, const Timing& after,
                              const comparison::Matching& matching) {
  std::vector<Reason> reasons;
  for (const comparison::Match& match : matching.matches) {
    const double before_ns = before.TimeInCallNs(*match.before);
    const double after_ns = after.TimeInCallNs(*match.after);
    const std::string name = FunctionName(match.after->symbol);
    const std::string old_name = FunctionName(match.before->symbol);
    reasons.push_back({after_ns - before_ns,
                       absl::StrCat(name, " takes ", DurationText(after_ns), " where ",
                                    name == old_name ? "it" : old_name, " took ",
                                    DurationText(before_ns), ".", Details(before, after, match))});
  }
  for (const KernelRuns* kernel : matching.only_before) {
    const double ns = before.TimeInCallNs(*kernel);
    reasons.push_back({-ns, absl::StrCat(FunctionName(kernel->symbol), " is gone, and took ",
                                         DurationText(ns), ".")});
  }
  for (const KernelRuns* kernel : matching.only_after) {
    const double ns = after.TimeInCallNs(*kernel);
    reasons.push_back({ns, absl::StrCat(FunctionName(kernel->symbol), " is new, and takes ",
                                        DurationText(ns), ".")});
  }
  return reasons;
}

std::vector<std::string> Explain(const Timing& before, const Timing& after) {
  std::vector<Reason> reasons =
      ReasonsOf(before, after, *comparison::MatchCaptures(before.work, after.work, "", {}));
  const double change_ns = after.median_ns - before.median_ns;
  double explained_ns = 0;
  for (const Reason& reason : reasons) explained_ns += reason.change_ns;
  const auto overlap_ns = [](const Timing& timing) {
    double sum_ns = 0;
    for (const KernelRuns& kernel : timing.work.kernels) sum_ns += timing.TimeInCallNs(kernel);
    return sum_ns - timing.median_ns;
  };
  // Sums of medians differ a little from the median of sums, even without any overlap.
  if (std::abs(change_ns - explained_ns) > std::abs(change_ns) / 2 &&
      std::max(overlap_ns(before), overlap_ns(after)) > std::abs(change_ns) / 2) {
    reasons.push_back({change_ns - explained_ns, change_ns < explained_ns
                                                     ? "More of the work runs side by side."
                                                     : "Less of the work runs side by side."});
  }
  SortLargestFirst(reasons, [](const Reason& reason) { return std::abs(reason.change_ns); });
  std::vector<std::string> texts;
  for (Reason& reason : reasons) {
    const bool matters = std::abs(reason.change_ns) >= kLeastShareOfChange * std::abs(change_ns);
    if (texts.size() == kMostReasons || (!matters && !texts.empty())) break;
    texts.push_back(std::move(reason.text));
  }
  return texts;
}

}  // namespace

absl::StatusOr<Change> ChangeOf(const Timing& before, const Timing& after, double threshold) {
  std::vector<double> ratios;
  for (size_t i = 0; i < std::min(before.calls_ns.size(), after.calls_ns.size()); ++i) {
    const std::optional<double>& old_ns = before.calls_ns[i];
    const std::optional<double>& new_ns = after.calls_ns[i];
    if (old_ns && new_ns) ratios.push_back(kRatioScale * *new_ns / *old_ns);
  }
  if (ratios.size() < comparison::kFewestLaunches) {
    return absl::NotFoundError(
        "the two functions hardly ever both gave the GPU work. Have each do the same in every "
        "call.");
  }
  const comparison::Sample sample(std::move(ratios));
  const comparison::RatioInterval reach = IntervalOf(sample, {.z = comparison::CriticalValue(1)});
  const double ratio = sample.median_ns() / kRatioScale;
  Change change{ratio, {ratio * reach.low, ratio * reach.high}};
  const double width = reach.high / reach.low - 1;
  // Half as far as for one time, so that 3% of 2 µs can be told from the usual threshold.
  change.is_tight =
      width <= 2 * kTightShare || width * std::min(before.median_ns, after.median_ns) <= kTightNs;
  if (change.interval.low > 1 + threshold) change.verdict = comparison::Verdict::kSlower;
  if (change.interval.high < 1 / (1 + threshold)) change.verdict = comparison::Verdict::kFaster;
  if (change.verdict != comparison::Verdict::kWithinNoise) change.reasons = Explain(before, after);
  return change;
}

}  // namespace klt::viewer::bench
