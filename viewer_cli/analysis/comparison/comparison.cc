#include "viewer_cli/analysis/comparison/comparison.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/comparison/warnings.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer::comparison {
namespace {

// A wider spread comes from unequal work under one launch shape, and says nothing of other kernels.
constexpr double kWidestTypicalSpread = 0.03;
// In a sample of a graph, a kernel's time was seen to differ this much from that traced by node.
constexpr double kSampleBiasNs = 500;

bool TraceGraphsDifferently(const Comparison& comparison) {
  const std::optional<bool> before = comparison.before->traces_nodes;
  const std::optional<bool> after = comparison.after->traces_nodes;
  return before && after && before != after;
}

// A replay's duration is about a microsecond longer than a traced one, so the kinds are mixed only
// where there is nothing else to show, and then never judged.
void TakeSamples(KernelChange& change) {
  const KernelRuns& before = *change.match.before;
  const KernelRuns& after = *change.match.after;
  const size_t traced = std::min(before.traced_ns.size(), after.traced_ns.size());
  const size_t replayed = std::min(before.replayed_ns.size(), after.replayed_ns.size());
  const bool prefers_replays = traced < kFewestLaunches && replayed > traced;
  const auto take = [&](const KernelRuns& kernel, std::optional<Sample>& sample) {
    const bool is_replay = prefers_replays || kernel.traced_ns.empty();
    const std::vector<double>& durations = is_replay ? kernel.replayed_ns : kernel.traced_ns;
    if (durations.empty()) return;
    sample.emplace(durations);
    change.uses_replays = change.uses_replays || is_replay;
  };
  take(before, change.before);
  take(after, change.after);
  if (WaitsForPeers(before.symbol) || WaitsForPeers(after.symbol)) {
    change.verdict = Verdict::kWaitsForPeers;
  } else if (std::max(traced, replayed) >= kFewestLaunches) {
    change.verdict = Verdict::kWithinNoise;
  }
}

void Judge(Comparison& comparison) {
  std::vector<double> spreads;
  for (const KernelChange& change : comparison.kernels) {
    if (change.is_judged())
      spreads.push_back((change.before->spread() + change.after->spread()) / 2);
  }
  const Noise noise{.z = CriticalValue(spreads.size()),
                    .between_runs = comparison.run_noise,
                    .typical_spread = std::min(Median(spreads).value_or(0), kWidestTypicalSpread),
                    .tick_ns = std::max(comparison.before->tick_ns, comparison.after->tick_ns) +
                               (TraceGraphsDifferently(comparison) ? kSampleBiasNs : 0)};
  for (KernelChange& change : comparison.kernels) {
    if (!change.is_judged()) continue;
    change.interval = IntervalOf(*change.before, *change.after, noise);
    if (change.interval->low > 1) change.verdict = Verdict::kSlower;
    if (change.interval->high < 1) change.verdict = Verdict::kFaster;
  }
}

std::pair<double, double> Importance(const KernelChange& change) {
  const KernelRuns& after = *change.match.after;
  if (!change.has_changed()) return {0, after.total_ns};
  const double step_ns = std::abs(change.after->median_ns() - change.before->median_ns());
  return {step_ns * static_cast<double>(after.launches), after.total_ns};
}

// A kernel by its name and launch; the whole program is "".
std::string SubjectOf(const std::string& symbol, const LaunchShape& shape) {
  return absl::StrCat(symbol, " ", DimensionsText(shape.grid), " ", DimensionsText(shape.block),
                      " ", shape.registers_per_thread, " ", shape.static_shared_bytes, " ",
                      shape.dynamic_shared_bytes);
}

std::string SubjectOf(const KernelRuns* kernel) { return SubjectOf(kernel->symbol, kernel->shape); }

using Findings = std::vector<const diagnosis::Finding*>;
using FindingIndex = std::map<std::string, std::map<std::string, Findings>>;  // Then by rule.

FindingIndex IndexOf(const std::vector<diagnosis::Finding>& findings) {
  FindingIndex index;
  for (const diagnosis::Finding& finding : findings) {
    const std::string subject = finding.kernel ? SubjectOf(*finding.kernel, finding.shape) : "";
    index[subject][finding.rule].push_back(&finding);
  }
  return index;
}

// How many lines apart two findings are, or nothing if they are at different code. An edit moves
// lines, and leaves the older trace without their text.
std::optional<int64_t> LinesApart(const diagnosis::Finding& a, const diagnosis::Finding& b) {
  if (!a.source || !b.source) return INT64_MAX;
  const auto name_of = [](const std::string& path) { return path.substr(path.rfind('/') + 1); };
  const int64_t lines = std::abs(int64_t{a.source->line} - b.source->line);
  if (!a.source->text.empty() && !b.source->text.empty()) {
    return a.source->text == b.source->text ? std::optional(lines) : std::nullopt;
  }
  return name_of(a.source->file) == name_of(b.source->file) ? lines : lines + UINT32_MAX;
}

// A rule may have a finding for each line. The nearest ones are the same finding.
void AddChangesOfRule(Findings befores, Findings afters, std::vector<FindingChange>& changes) {
  std::vector<std::tuple<int64_t, size_t, size_t>> pairs;
  for (size_t i = 0; i < befores.size(); ++i) {
    for (size_t j = 0; j < afters.size(); ++j) {
      const std::optional<int64_t> lines = LinesApart(*befores[i], *afters[j]);
      if (lines || befores.size() + afters.size() == 2) pairs.emplace_back(lines.value_or(0), i, j);
    }
  }
  std::ranges::sort(pairs);
  for (const auto& [lines, i, j] : pairs) {
    if (befores[i] == nullptr || afters[j] == nullptr) continue;
    changes.push_back({std::exchange(befores[i], nullptr), std::exchange(afters[j], nullptr)});
  }
  for (const diagnosis::Finding* gone : befores) {
    if (gone != nullptr) changes.push_back({.before = gone});
  }
  for (const diagnosis::Finding* added : afters) {
    if (added != nullptr) changes.push_back({.after = added});
  }
}

std::vector<FindingChange> FindingChanges(const Comparison& comparison) {
  if (!comparison.before->findings || !comparison.after->findings) return {};
  FindingIndex befores = IndexOf(*comparison.before->findings);
  FindingIndex afters = IndexOf(*comparison.after->findings);
  std::set<std::pair<std::string, std::string>> subjects;
  for (const KernelChange& change : comparison.kernels) {
    if (!change.has_like_counters()) continue;
    const std::pair pair(SubjectOf(change.match.before), SubjectOf(change.match.after));
    if (befores.contains(pair.first) || afters.contains(pair.second)) subjects.insert(pair);
  }
  if (!comparison.is_within_one_trace()) subjects.emplace("", "");
  // No finding has the subject "none".
  for (const KernelRuns* kernel : comparison.only_before)
    subjects.emplace(SubjectOf(kernel), "none");
  for (const KernelRuns* kernel : comparison.only_after)
    subjects.emplace("none", SubjectOf(kernel));
  std::vector<FindingChange> changes;
  for (const auto& [old_subject, new_subject] : subjects) {
    std::map<std::string, std::pair<Findings, Findings>> by_rule;
    for (const auto& [rule, findings] : befores[old_subject]) by_rule[rule].first = findings;
    for (const auto& [rule, findings] : afters[new_subject]) by_rule[rule].second = findings;
    for (const auto& [rule, sides] : by_rule) AddChangesOfRule(sides.first, sides.second, changes);
  }
  const auto rank = [](const FindingChange& change) {
    const auto saved_ns = [](const diagnosis::Finding* finding) {
      return finding != nullptr ? finding->saved_ns : 0;
    };
    return std::tuple(change.before == nullptr, change.after == nullptr,
                      std::max(saved_ns(change.before), saved_ns(change.after)));
  };
  std::stable_sort(changes.begin(), changes.end(),
                   [&](const auto& a, const auto& b) { return rank(a) > rank(b); });
  return changes;
}

// A loop that keeps the GPU busy with one kernel says no more than that kernel's time.
bool IsOneKernel(const StepRuns& steps) {
  return steps.range.empty() && steps.operations <= steps.count() &&
         steps.busy_ns > steps.total_ns / 2;
}

void AddSteps(Comparison& comparison) {
  const std::optional<StepRuns>& before = comparison.before->steps;
  const std::optional<StepRuns>& after = comparison.after->steps;
  if (!before || !after) return;
  if (TraceGraphsDifferently(comparison)) {
    comparison.warnings.push_back(
        {"steps", absl::StrCat("The steps are not compared, since only the ",
                               *comparison.before->traces_nodes ? "first" : "second",
                               " trace has the nodes of every launch of its graphs, which slows "
                               "them. Record both with the same --cuda-graph-trace.")});
    return;
  }
  // There the one operation is a graph of many kernels.
  const bool has_estimates = !comparison.after->estimates.empty();
  if (IsOneKernel(*before) && IsOneKernel(*after) && !has_estimates) return;
  comparison.steps = CompareSteps(*before, *after, comparison.run_noise);
  if (comparison.steps) return;
  const auto describe = [](const StepRuns& steps) {
    return CountOf(steps.all_steps, "step", "steps") + " of " +
           CountOf(std::llround(steps.operations / steps.count()), "launch", "launches");
  };
  comparison.warnings.push_back(
      {"steps", absl::StrCat("The steps are not compared, since the main loops seem to differ: ",
                             describe(*before), " before, and ", describe(*after),
                             " after. An NVTX range named \"step\" marks the loop to compare.")});
}

}  // namespace

bool KernelChange::has_like_counters() const {
  const auto depth = [](const KernelRuns* kernel) {
    return std::tuple(
        kernel->is_partial, kernel->is_sampled,
        kernel->counters.contains("sm__throughput.avg.pct_of_peak_sustained_elapsed"),
        kernel->counters.contains("smsp__average_warp_latency_per_inst_issued.ratio"));
  };
  return depth(match.before) == depth(match.after);
}

Comparison Compare(const Capture& before, const Capture& after, const Matching& matching,
                   double run_noise) {
  Comparison comparison{.before = &before,
                        .after = &after,
                        .run_noise = run_noise,
                        .only_before = matching.only_before,
                        .only_after = matching.only_after};
  for (const Match& match : matching.matches) {
    comparison.kernels.push_back(
        {.match = match, .counters = CounterChanges(*match.before, *match.after)});
  }
  ParallelFor(comparison.kernels.size(), [&](size_t i) { TakeSamples(comparison.kernels[i]); });
  Judge(comparison);
  SortLargestFirst(comparison.kernels, Importance);
  comparison.findings = FindingChanges(comparison);
  comparison.warnings = WarningsOf(comparison);
  if (!comparison.is_within_one_trace()) AddSteps(comparison);
  for (const std::string& note : matching.notes) comparison.warnings.push_back({"match", note});
  return comparison;
}

std::string Label(const KernelRuns& kernel) {
  const std::string grid = DimensionsText(kernel.shape.grid);
  return FunctionName(kernel.symbol) + (grid.empty() ? "" : "@" + grid);
}

std::string ChangeText(double ratio) {
  const double percent = 100 * (ratio - 1);
  if (std::abs(percent) < 0.05) return "0.0%";
  return percent < 999.5 ? absl::StrFormat("%+.1f%%", percent) : NumberText(ratio) + "×";
}

}  // namespace klt::viewer::comparison
