#include "viewer_cli/analysis/comparison/comparison_tables.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::comparison {
namespace {

constexpr size_t kTopKernels = 15;
constexpr size_t kTopUnmatched = 8;
constexpr size_t kTopKernelsWithCounters = 4;
constexpr size_t kTopCounters = 8;

constexpr std::array kVerdictNames = {"slower", "faster", "within noise", "few launches",
                                      "peer waits"};
constexpr std::array kMatchNames = {"name and shape", "name", "hand", "being alone"};

Column Shown(const char* title, Kind kind = Kind::kNumber, int drop_order = 0) {
  return {title, "", "", kind, drop_order};
}
Column Data(const char* key, Kind kind = Kind::kNumber) { return {"", key, key, kind}; }
Column Both(const char* title, const char* key, Kind kind) { return {title, key, key, kind}; }

void KeepTop(size_t count, Extent extent, Table& table) {
  if (extent != Extent::kTop || table.rows.size() <= count) return;
  table.notes.insert(table.notes.begin(),
                     absl::StrCat("--all shows ", table.rows.size() - count, " more."));
  table.rows.resize(count);
}

Cell Transition(const std::string& before, const std::string& after) {
  if (before.empty() && after.empty()) return {};
  return before == after ? before : before + " → " + after;
}

Cell MedianText(const std::optional<Sample>& sample) {
  return sample ? Cell(DurationText(sample->median_ns())) : Cell();
}

Cell SpreadText(const KernelChange& change) {
  if (!change.before || !change.after ||
      std::min(change.before->size(), change.after->size()) < kFewestLaunches) {
    return {};
  }
  const double spread = 100 * std::max(change.before->spread(), change.after->spread());
  return absl::StrFormat("±%.*f%%", spread < 9.95 ? 1 : 0, spread);
}

void AddSample(const KernelRuns& kernel, const std::optional<Sample>& sample,
               std::vector<Cell>& row) {
  const auto quantile = [&](double share) {
    return sample ? Cell(sample->Quantile(share)) : Cell();
  };
  row.insert(row.end(), {DimensionsText(kernel.shape.grid), DimensionsText(kernel.shape.block),
                         Count(kernel.launches), Count(sample ? sample->size() : 0), quantile(0.5),
                         quantile(0.25), quantile(0.75), kernel.total_ns});
}

std::vector<Column> TimeColumns() {
  std::vector<Column> columns = {Shown("Before"),
                                 Shown("After"),
                                 Shown("Spread", Kind::kNumber, 2),
                                 Shown("Change"),
                                 Shown("95% interval"),
                                 Shown("Verdict", Kind::kText),
                                 Shown("Launches", Kind::kNumber, 4),
                                 Shown("Grid", Kind::kNumber, 1),
                                 Both("Kernel", "kernel", Kind::kKernel),
                                 Shown("Against", Kind::kKernel, 3),
                                 Data("verdict", Kind::kText),
                                 Data("change_percent"),
                                 Data("change_low_percent"),
                                 Data("change_high_percent"),
                                 Data("speedup"),
                                 Data("before_kernel", Kind::kKernel),
                                 Data("matched_by", Kind::kText),
                                 Data("time_source", Kind::kText)};
  for (const std::string side : {"before_", "after_"}) {
    for (const char* key : {"grid", "block", "launches", "samples", "median_ns",
                            "lower_quartile_ns", "upper_quartile_ns", "total_ns"}) {
      columns.push_back(Data((side + key).c_str()));
    }
  }
  for (const char* key : {"before_config", "after_config"})
    columns.push_back(Data(key, Kind::kText));
  return columns;
}

std::vector<Cell> TimeRow(const KernelChange& change) {
  const KernelRuns& before = *change.match.before;
  const KernelRuns& after = *change.match.after;
  const bool is_timed = change.before && change.after;
  const std::optional<RatioInterval>& interval = change.interval;
  const bool is_renamed = QualifiedName(before.symbol) != QualifiedName(after.symbol);
  const char* verdict = kVerdictNames[static_cast<size_t>(change.verdict)];
  std::vector<Cell> row = {
      MedianText(change.before),
      MedianText(change.after),
      SpreadText(change),
      is_timed ? Cell(ChangeText(change.ratio())) : Cell(),
      interval ? Cell(ChangeText(interval->low) + " to " + ChangeText(interval->high)) : Cell(),
      verdict,
      Transition(NumberText(static_cast<double>(before.launches)),
                 NumberText(static_cast<double>(after.launches))),
      Transition(DimensionsText(before.shape.grid), DimensionsText(after.shape.grid)),
      after.symbol,
      is_renamed ? Cell(before.symbol) : Cell(),
      verdict,
      is_timed ? Cell(100 * (change.ratio() - 1)) : Cell(),
      interval ? Cell(100 * (interval->low - 1)) : Cell(),
      interval ? Cell(100 * (interval->high - 1)) : Cell(),
      change.has_changed() ? Cell(1 / change.ratio()) : Cell(),
      before.symbol,
      kMatchNames[static_cast<size_t>(change.match.by)],
      change.uses_replays ? "replayed" : "traced"};
  AddSample(before, change.before, row);
  AddSample(after, change.after, row);
  for (const KernelRuns* kernel : {&before, &after}) {
    row.push_back(Given(kernel->config));
  }
  return row;
}

std::string PairHeadline(const KernelChange& change) {
  const std::string name = FunctionName(change.match.after->symbol);
  const std::string old_name = FunctionName(change.match.before->symbol);
  const std::string other = name == old_name ? "before" : old_name;
  if (change.verdict == Verdict::kFaster) {
    return absl::StrFormat("%s is %s× as fast as %s.", name, NumberText(1 / change.ratio()), other);
  }
  if (change.verdict == Verdict::kSlower) {
    return absl::StrFormat("%s takes %s× as long as %s.", name, NumberText(change.ratio()), other);
  }
  if (change.is_judged()) return name + " takes as long as " + other + ", within noise.";
  if (change.verdict == Verdict::kWaitsForPeers)
    return name + " waits for peers, and is not judged.";
  return absl::StrCat(name, " cannot be judged: that takes ", kFewestLaunches,
                      " timed launches on each side.");
}

const char* VerdictOf(const FigureChange& change) {
  if (!change.interval) return "few steps";
  if (!change.has_changed()) return "within noise";
  return change.ratio() > 1 ? "slower" : "faster";
}

std::string StepHeadline(const StepChange& steps) {
  const FigureChange& change = steps.deciding();
  const std::string lead =
      absl::StrCat(&change == &steps.average ? "The average" : "The median", " step went from ",
                   DurationText(change.before_ns), " to ", DurationText(change.after_ns));
  if (!change.interval) return lead + ", but there are too few steps to judge. ";
  if (!change.has_changed()) return lead + ", which is within noise. ";
  return change.ratio() < 1 ? lead + ": " + NumberText(1 / change.ratio()) + "× as fast. "
                            : lead + ": " + NumberText(change.ratio()) + "× as long. ";
}

}  // namespace

std::string CounterText(double value, const std::string& unit) {
  if (unit == "%") return absl::StrFormat("%s%.1f%%", value > 100.05 ? "!" : "", value);
  return unit == "byte" || unit == "byte/block" ? BytesText(value) : NumberText(value);
}

std::string ConfigChangeText(const KernelRuns& before, const KernelRuns& after) {
  const auto only_in = [](const KernelRuns& kernel, const KernelRuns& other) {
    const std::vector<std::string> others = absl::StrSplit(other.config, ", ");
    std::vector<std::string> parts = absl::StrSplit(kernel.config, ", ");
    std::erase_if(parts, [&](const auto& part) { return std::ranges::count(others, part) > 0; });
    return parts.empty() ? "defaults" : Join(parts, ", ");
  };
  if (before.config == after.config || before.config.empty() || after.config.empty()) return "";
  return only_in(before, after) + " → " + only_in(after, before);
}

std::string CounterChangeText(const CounterChange& change) {
  if (change.before == change.after) return "same";
  if (change.unit == "%") {
    const double points = change.after - change.before;
    return std::abs(points) < 0.05 ? "0.0 points" : absl::StrFormat("%+.1f points", points);
  }
  const std::optional<double> percent = change.percent();
  if (!percent) return "new";
  if (std::abs(*percent) < 0.005) return "0.00%";
  return *percent < 999.5 ? absl::StrFormat("%+.2f%%", *percent) : ChangeText(1 + *percent / 100);
}

std::string Headline(const Comparison& comparison) {
  const std::vector<KernelChange>& kernels = comparison.kernels;
  std::string text = kernels.empty() ? "No kernel is in both traces." : PairHeadline(kernels[0]);
  if (kernels.size() > 1) {
    std::array<size_t, kVerdictNames.size()> counts{};
    for (const KernelChange& change : kernels) {
      ++counts[static_cast<size_t>(std::min(change.verdict, Verdict::kTooFewLaunches))];
    }
    std::vector<std::string> parts;
    for (size_t i = 0; i < counts.size(); ++i) {
      const bool is_judged = static_cast<Verdict>(i) != Verdict::kTooFewLaunches;
      if (counts[i] == 0) continue;
      parts.push_back(absl::StrCat(counts[i], " ", is_judged ? kVerdictNames[i] : "not judged"));
    }
    const std::string against = comparison.is_within_one_trace()
                                    ? " against " + FunctionName(kernels[0].match.before->symbol)
                                    : "";
    std::set<std::string_view> symbols;
    for (const auto& each : kernels) symbols.insert(each.match.after->symbol);
    const char* noun = symbols.size() < kernels.size() ? " launch shapes" : " kernels";
    text = absl::StrCat("Of ", kernels.size(), noun, against, ": ", Join(parts, ", "), ".");
  }
  if (!comparison.only_before.empty() || !comparison.only_after.empty()) {
    absl::StrAppend(&text, " Without a match: ", comparison.only_before.size(), " gone, ",
                    comparison.only_after.size(), " new.");
  }
  return comparison.steps ? StepHeadline(*comparison.steps) + text : text;
}

Table StepTable(const Comparison& comparison) {
  Table table{
      .name = "steps",
      .title = "Time of a step",
      .columns = {Shown("Figure", Kind::kText), Shown("Before"), Shown("After"), Shown("Change"),
                  Shown("95% interval"), Shown("Verdict", Kind::kText), Data("figure", Kind::kText),
                  Data("verdict", Kind::kText), Data("before_ns"), Data("after_ns"),
                  Data("change_percent"), Data("change_low_percent"), Data("change_high_percent"),
                  Data("before_steps"), Data("after_steps")}};
  if (!comparison.steps) return table;
  const StepRuns& before = *comparison.before->steps;
  const StepRuns& after = *comparison.after->steps;
  const auto add = [&](const std::string& title, const char* key, const FigureChange& change,
                       const Cell& verdict) {
    if (change.before_ns <= 0) return;
    const std::optional<RatioInterval>& interval = change.interval;
    table.rows.push_back(
        {title, DurationText(change.before_ns), DurationText(change.after_ns),
         ChangeText(change.ratio()),
         interval ? Cell(ChangeText(interval->low) + " to " + ChangeText(interval->high)) : Cell(),
         verdict, key, verdict, change.before_ns, change.after_ns, 100 * (change.ratio() - 1),
         interval ? Cell(100 * (interval->low - 1)) : Cell(),
         interval ? Cell(100 * (interval->high - 1)) : Cell(), Count(before.durations_ns.size()),
         Count(after.durations_ns.size())});
  };
  add("Median", "median", comparison.steps->median, VerdictOf(comparison.steps->median));
  add("Average", "average", comparison.steps->average, VerdictOf(comparison.steps->average));
  add("GPU busy", "busy", {before.busy_ns / before.count(), after.busy_ns / after.count()}, {});
  if (before.count() == after.count())
    add("All steps", "total", {before.total_ns, after.total_ns}, {});
  table.notes = {absl::StrCat("Of ", CountOf(before.durations_ns.size(), "step", "steps"),
                              " before and ", after.durations_ns.size(),
                              " after, without warm-up.")};
  return table;
}

Table TimeTable(const Comparison& comparison, Extent extent) {
  Table table{.name = "kernels", .title = "Time of a launch", .columns = TimeColumns()};
  size_t replayed = 0;
  for (const KernelChange& change : comparison.kernels) {
    // Rows that KeepTop drops need no cells.
    const bool is_shown = extent != Extent::kTop || table.rows.size() < kTopKernels;
    table.rows.push_back(is_shown ? TimeRow(change) : Row());
    replayed += change.uses_replays ? 1 : 0;
    const std::string config = ConfigChangeText(*change.match.before, *change.match.after);
    if (!config.empty() && table.rows.size() <= kTopKernels) {
      table.notes.push_back(absl::StrCat(Label(*change.match.after), ": ", config, "."));
    }
  }
  const bool is_one = comparison.is_within_one_trace();
  if (const uint64_t trials =
          comparison.after->trial_launches + (is_one ? 0 : comparison.before->trial_launches)) {
    table.notes.push_back("Left out: " + CountOf(trials, "launch", "launches") +
                          " of compiling and autotuning.");
  }
  table.notes.push_back(
      absl::StrFormat("Medians, without warm-up. The intervals hold together, and allow for the "
                      "timer's step and for %g%% of noise between runs.",
                      100 * comparison.run_noise));
  if (replayed > 0) {
    table.notes.push_back("For want of traced launches, " + CountOf(replayed, "kernel", "kernels") +
                          " had to be timed by replays.");
  }
  KeepTop(kTopKernels, extent, table);
  return table;
}

Table UnmatchedTable(const Comparison& comparison, Extent extent) {
  Table table{
      .name = "unmatched",
      .title = "Kernels without a match",
      .columns = {Both("Kernel", "kernel", Kind::kKernel), Both("Status", "status", Kind::kText),
                  Both("Grid", "grid", Kind::kNumber), Both("Block", "block", Kind::kNumber),
                  Both("Launches", "launches", Kind::kNumber), Shown("Total"), Data("total_ns")},
      .notes = {"--match OLD=NEW pairs kernels by hand."}};
  for (const Kernels* side : {&comparison.only_before, &comparison.only_after}) {
    for (const KernelRuns* kernel : *side) {
      table.rows.push_back({kernel->symbol, side == &comparison.only_before ? "gone" : "new",
                            DimensionsText(kernel->shape.grid), DimensionsText(kernel->shape.block),
                            Count(kernel->launches), DurationText(kernel->total_ns),
                            kernel->total_ns});
    }
  }
  std::stable_sort(table.rows.begin(), table.rows.end(), [](const auto& a, const auto& b) {
    return std::get<double>(a.back()) > std::get<double>(b.back());
  });
  KeepTop(kTopUnmatched, extent, table);
  return table;
}

Table CounterTable(const Comparison& comparison, Extent extent) {
  Table table{
      .name = "counters",
      .title = extent == Extent::kEverything ? "Counters" : "Counters that moved most",
      .columns = {Both(comparison.kernels.size() > 1 ? "Kernel" : "", "kernel", Kind::kKernel),
                  Shown("Counter", Kind::kName), Shown("Before"), Shown("After"),
                  Both("Change", "change", Kind::kNumber), Data("row", Kind::kId),
                  Data("metric", Kind::kText), Data("unit", Kind::kText), Data("before"),
                  Data("after"), Data("change_percent")}};
  table.columns[4].csv.clear();  // A spreadsheet would take its sign for a formula.
  size_t kernels_shown = 0;
  size_t left_out = 0;
  bool any_above_100 = false;
  for (size_t row = 0; row < comparison.kernels.size(); ++row) {
    size_t shown = 0;
    for (const CounterChange& change : comparison.kernels[row].counters) {
      if (!change.has_moved && extent != Extent::kEverything) continue;
      if (extent == Extent::kTop &&
          (shown == kTopCounters || kernels_shown == kTopKernelsWithCounters)) {
        ++left_out;
        continue;
      }
      ++shown;
      if (change.unit == "%" && std::max(change.before, change.after) > 100.05)
        any_above_100 = true;
      table.rows.push_back({comparison.kernels[row].match.after->symbol, change.label,
                            CounterText(change.before, change.unit),
                            CounterText(change.after, change.unit), CounterChangeText(change),
                            Count(row), change.metric, change.unit, change.before, change.after,
                            Maybe(change.percent())});
    }
    kernels_shown += shown > 0 ? 1 : 0;
  }
  if (left_out > 0)
    table.notes.push_back(absl::StrCat("--all shows ", left_out, " more that moved."));
  if (any_above_100) table.notes.emplace_back(kAbove100Note);
  return table;
}

Table FindingTable(const Comparison& comparison) {
  Table table{
      .name = "findings",
      .title = "Findings",
      .columns = {Both("Status", "status", Kind::kText), Both("Rule", "rule", Kind::kText),
                  Both("Kernel", "kernel", Kind::kKernel), Shown("Before"), Shown("After"),
                  Data("before_saved_ns"), Data("after_saved_ns"), Shown("Line", Kind::kText),
                  Both("Finding", "title", Kind::kText), Data("line", Kind::kText)},
      .notes = {"The times are what a fix would save. The diagnose command explains them."}};
  const auto saved = [](const diagnosis::Finding* finding) {
    return finding != nullptr ? Cell(finding->saved_ns) : Cell();
  };
  const auto saved_text = [](const diagnosis::Finding* finding) {
    return finding != nullptr ? DurationText(static_cast<double>(finding->saved_ns)) : "-";
  };
  for (const auto& [before, after] : comparison.findings) {
    if (before == nullptr && after == nullptr) continue;
    const diagnosis::Finding& latest = after != nullptr ? *after : *before;
    const char* status = after == nullptr ? "gone" : "stays";
    Cell line;
    if (latest.source && !latest.kernel) {
      const std::string& file = latest.source->file;
      line = absl::StrCat(file.substr(file.rfind('/') + 1), ":", latest.source->line);
    }
    table.rows.push_back({before == nullptr ? "new" : status, latest.rule, Maybe(latest.kernel),
                          saved_text(before), saved_text(after), saved(before), saved(after), line,
                          latest.title, line});
  }
  return table;
}

Table TotalTable(const Comparison& comparison) {
  Table table{
      .name = "totals",
      .title = comparison.before->estimates.empty() && comparison.after->estimates.empty()
                   ? "Totals of one run each, not judged"
                   : "Estimated totals of one run each, not judged",
      .columns = {Shown("Total", Kind::kText), Shown("Before"), Shown("After"), Shown("Change"),
                  Data("total", Kind::kText), Data("before"), Data("after")}};
  if (comparison.is_within_one_trace()) return table;
  const auto add = [&](const char* title, const char* key, std::string (*text)(double),
                       auto total) {
    const double before = total(*comparison.before);
    const double after = total(*comparison.after);
    if (before == 0 && after == 0) return;
    table.rows.push_back({title, text(before), text(after),
                          before > 0 ? ChangeText(after / before) : "new", key, before, after});
  };
  add("All kernels", "kernel_ns", DurationText, KernelNs);
  add("Launches", "launches", NumberText, [](const Capture& capture) {
    double launches = 0;
    for (const KernelRuns& kernel : capture.kernels)
      launches += static_cast<double>(kernel.launches);
    return launches;
  });
  add("Copies", "copy_ns", DurationText, [](const Capture& capture) { return capture.copy_ns; });
  return table;
}

Table WarningTable(const Comparison& comparison) {
  Table table{.name = "warnings",
              .columns = {Data("code", Kind::kText), Data("message", Kind::kText)}};
  for (const Warning& warning : comparison.warnings)
    table.rows.push_back({warning.code, warning.message});
  return table;
}

Table GateTable(const Gate& gate) {
  return {.name = "gate",
          .columns = {Data("result", Kind::kText), Data("limit_percent"),
                      Data("failures", Kind::kText), Data("doubts", Kind::kText)},
          .rows = {{gate.failures.empty() ? "passed" : "failed", gate.limit_percent, gate.failures,
                    gate.doubts}}};
}

}  // namespace klt::viewer::comparison
