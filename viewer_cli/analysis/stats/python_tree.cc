// GPU time by the lines of the user's own Python code.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/stack_tree.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer {
namespace {

constexpr size_t kLongestFilePath = 24;
constexpr const char* kNoStack = "(no Python stack)";
constexpr const char* kMeaning =
    "GPU is the work that a line submitted, with that of the lines it called.";
constexpr const char* kNoOwnLine = "(no line of your own)";

bool IsImportedFromPytorch(const Trace& trace) {
  return std::ranges::any_of(trace.processes, [](const Process& process) {
    return process.info.producer.starts_with("PyTorch");
  });
}

// A line with its text, or else with its function.
class LineLabels {
 public:
  LineLabels(const Model& trace, bool shows_source)
      : trace_(trace), sources_(trace), shows_source_(shows_source) {}

  PythonSources& sources() { return sources_; }

  std::pair<std::string, std::vector<Cell>> Of(uint32_t index) {
    const PythonFrame& frame = trace_.python_frames[index];
    const bool is_own = trace_.python().FileOf(frame).kind == CodeKind::kOwn;
    const PythonLineText line = shows_source_ ? sources_.LineOf(index) : PythonLineText();
    if (is_own && !line.problem.empty()) problems_.insert(line.problem);
    std::string label = is_own && !line.text.empty() ? PythonPlace(trace_, index) + "  " + line.text
                                                     : PythonLabel(trace_, index);
    // Folders would leave no room for the line's number, so only the outermost stays, at the end.
    const std::string& path = trace_.python().FileOf(frame).short_path;
    if (const size_t last = path.rfind('/'); last != path.npos && path.size() > kLongestFilePath) {
      label.erase(0, last + 1);
      if (!is_own) absl::StrAppend(&label, " (", path.substr(0, path.find('/')), ")");
    }
    return {label,
            {trace_.texts[frame.file], frame.line != 0 ? Count(frame.line) : Cell(),
             trace_.texts[frame.function], Given(line.text)}};
  }

  std::vector<std::string> Notes() const {
    constexpr size_t kNamed = 3;
    if (problems_.empty()) return {};
    std::vector<std::string> named(problems_.begin(), problems_.end());
    if (named.size() > kNamed) {
      named.resize(kNamed);
      named.push_back(absl::StrCat("and likewise ", problems_.size() - kNamed, " more"));
    }
    return {"Some lines have no text: " + Join(named, ", ") + "." +
            (IsImportedFromPytorch(trace_)
                 ? ""
                 : " `record --python-source` keeps your files in the trace.")};
  }

 private:
  const Model& trace_;
  PythonSources sources_;
  bool shows_source_;
  std::set<std::string> problems_;
};

}  // namespace

PlacedStacks PlaceByLine(const Model& trace, const ReportOptions& options,
                         const std::vector<StackCost>& costs) {
  StackTree tree("Line", {{"", "File", "file"},
                          {"", "Line", "line", Kind::kId},
                          {"", "Function", "function"},
                          {"", "Source", "source"}});
  if (trace.python().empty()) return {std::move(tree)};
  LineLabels labels(trace, options.shows_source);
  std::set<uint32_t> described;
  std::vector<uint32_t> nodes(costs.size());
  for (uint32_t stack = 0; stack < costs.size(); ++stack) {
    if (costs[stack].operations == 0 && costs[stack].idle_ns == 0) continue;
    const PythonSite& site = trace.python().SiteOf(stack);
    std::vector<std::pair<std::string, uint32_t>> path = {{"", StackTree::kRoot}};
    if (site.own == 0)
      path = {{"", tree.ChildOf(StackTree::kRoot, stack == 0 ? kNoStack : kNoOwnLine)}};
    for (const uint32_t frame : FramesOf(trace, stack)) {
      if (frame != site.library && frame != trace.python().SiteOf(frame).own) continue;
      // Recursion, and a forward pass that is run again for the backward pass, come back to a line.
      const std::string name = PythonLabel(trace, frame);
      const auto seen = std::ranges::find(path, name, [](const auto& each) { return each.first; });
      if (seen != path.end()) {
        path.erase(seen + 1, path.end());
        continue;
      }
      path.emplace_back(name, tree.ChildOf(path.back().second, name));
      if (!described.insert(path.back().second).second) continue;
      auto [label, cells] = labels.Of(frame);
      tree.Describe(path.back().second, std::move(label), std::move(cells), frame);
    }
    const std::string compiled = labels.sources().CompiledLabel(stack);
    const uint32_t node = path.back().second;
    nodes[stack] = compiled.empty() ? node : tree.ChildOf(node, compiled);
  }
  std::vector<std::string> notes = labels.Notes();
  if (IsImportedFromPytorch(trace)) {
    notes.emplace(notes.begin(),
                  "PyTorch's profiler may give a function's first line for all of its lines.");
  }
  return {std::move(tree), std::move(nodes), std::move(notes)};
}

Table PythonTree(const Model& trace, const ReportOptions& options) {
  if (trace.python().empty()) return PlaceByLine(trace, options, {}).Finish({}, false);
  const GraphEstimates estimates(trace);
  const std::vector<StackCost> costs = CostsByStack(trace, estimates);
  PlacedStacks placed = PlaceByLine(trace, options, costs);
  const std::vector<std::string> notes = std::move(placed.notes);
  Table table = std::move(placed).Finish(costs, options.folds_rows);
  table.notes.emplace(table.notes.begin(), kMeaning);
  ExplainEstimates(estimates, table);
  table.notes.insert(table.notes.end(), notes.begin(), notes.end());
  return table;
}

Table TopPythonLines(const Model& trace) {
  std::map<std::string, std::pair<uint32_t, StackCost>> by_line;
  StackCost all;
  const std::vector<StackCost> costs = CostsByStack(trace, GraphEstimates(trace));
  for (uint32_t stack = 0; stack < costs.size(); ++stack) {
    all.Add(costs[stack]);
    const PythonSite& site = trace.python().SiteOf(stack);
    const uint32_t frame = site.library != 0 ? site.library : site.own;
    if (frame == 0 || costs[stack].operations == 0) continue;
    by_line.try_emplace(PythonLabel(trace, frame), frame, StackCost())
        .first->second.second.Add(costs[stack]);
  }
  const bool has_steps = all.step_ns > 0;
  const auto time_of = [&](const StackCost& cost) {
    return has_steps ? cost.step_ns : static_cast<double>(cost.gpu_ns);
  };
  Table table{.columns = {{"Time", "", "", Kind::kPercent},
                          {absl::StrCat(has_steps ? "A step" : "Total",
                                        all.estimated_ns > 0 ? ", estimated" : ""),
                           "", "", Kind::kDuration},
                          {"Python line", "", "", Kind::kName}}};
  LineLabels labels(trace, /*shows_source=*/true);
  for (const auto& [name, line] : by_line) {
    const double ns = time_of(line.second);
    if (ns > 0) table.rows.push_back({100 * ns / time_of(all), ns, labels.Of(line.first).first});
  }
  std::ranges::stable_sort(table.rows, std::greater(), [](const Row& row) { return row[1]; });
  return table;
}

}  // namespace klt::viewer
