#include "viewer_cli/analysis/stats/stack_tree.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <queue>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kTerminalNodes = 40;
constexpr double kTrifle = 0.005;  // Of all GPU time.
constexpr uint32_t kDeepestIndent = 10;
constexpr uint32_t kDeepestNode = 64;

}  // namespace

void StackCost::Add(const StackCost& other) {
  gpu_ns += other.gpu_ns;
  backward_ns += other.backward_ns;
  step_ns += other.step_ns;
  operations += other.operations;
  step_backward_ns += other.step_backward_ns;
  idle_ns += other.idle_ns;
  step_idle_ns += other.step_idle_ns;
  estimated_ns += other.estimated_ns;
}

StepWeights::StepWeights(const Model& trace) : trace_(trace), by_process_(trace.processes.size()) {
  const std::vector<SelectedLoop> loops = SelectedLoops(trace);
  for (const SelectedLoop& selected : loops) {
    Weights& weights = by_process_[selected.loop->process];
    weights = {selected.loop, std::vector<double>(selected.loop->steps.size())};
    // Of a step that --time cuts, some of the work is missing.
    std::vector<uint32_t> whole = selected.steady;
    std::erase_if(whole, [&](uint32_t i) {
      const Interval time = selected.loop->steps[i].time;
      return trace.window &&
             (time.start_ns < trace.window->start_ns || time.end_ns > trace.window->end_ns);
    });
    for (const uint32_t i : whole) {
      weights.by_step[i] = 1 / static_cast<double>(whole.size() * loops.size());
    }
  }
}

StackCost StepWeights::CostOf(const GpuWork& item, uint32_t python_stack) {
  const int64_t ns = item.timing == Timing::kUntimed ? 0 : item.time.duration_ns();
  Weights& weights = by_process_[trace_.KeyOf(item).first];
  const std::optional<size_t> step =
      weights.loop == nullptr ? std::nullopt
                              : weights.loop->StepAt(SubmissionTime(trace_, item), weights.guess);
  const double step_ns = step ? weights.by_step[*step] * static_cast<double>(ns) : 0;
  const bool is_backward = trace_.python().SiteOf(python_stack).is_backward();
  return {ns, is_backward ? ns : 0, step_ns, 1, is_backward ? step_ns : 0};
}

double StepWeights::At(uint32_t process, int64_t time_ns) const {
  const Weights& weights = by_process_[process];
  const std::optional<size_t> step =
      weights.loop == nullptr ? std::nullopt : weights.loop->StepRunningAt(time_ns);
  return step ? weights.by_step[*step] : 0;
}

std::vector<StackCost> CostsByStack(const Model& trace, const GraphEstimates& estimates) {
  StepWeights weights(trace);
  std::vector<StackCost> costs(trace.python_frames.size());
  for (const GpuWork& item : trace.work) {
    estimates.ForEachPart(item, [&](const GpuWork& part, bool is_estimated) {
      const uint32_t stack = PythonStackOf(trace, part);
      StackCost cost = weights.CostOf(part, stack);
      if (is_estimated) cost.estimated_ns = cost.gpu_ns;
      costs[stack].Add(cost);
    });
  }
  return costs;
}

Table PlacedStacks::Finish(const std::vector<StackCost>& costs, bool folds_rows) && {
  for (size_t stack = 0; stack < nodes.size(); ++stack) tree.Charge(nodes[stack], costs[stack]);
  return std::move(tree).Finish(folds_rows);
}

uint32_t StackTree::ChildOf(uint32_t parent, const std::string& name) {
  if (nodes_[parent].depth == kDeepestNode) parent = nodes_[parent].parent;
  const auto [entry, is_new] = children_.try_emplace({parent, name}, nodes_.size());
  if (is_new) {
    nodes_[parent].children.push_back(entry->second);
    nodes_.push_back({parent, nodes_[parent].depth + 1, name, name});
  }
  return entry->second;
}

void StackTree::Describe(uint32_t node, std::string label, std::vector<Cell> cells,
                         uint32_t frame) {
  nodes_[node].frame = frame;
  nodes_[node].label = std::move(label);
  nodes_[node].cells = std::move(cells);
}

// Of nodes that each only lead to the next, the first and the last are enough.
void StackTree::ShortenChains() {
  const auto only_leads_on = [&](uint32_t index) {
    return index != kRoot && nodes_[index].children.size() == 1 &&
           nodes_[index].self.operations == 0;
  };
  for (uint32_t index = 1; index < nodes_.size(); ++index) {
    Node& node = nodes_[index];
    node.depth = nodes_[node.parent].depth + 1;
    if (!only_leads_on(index) || !only_leads_on(node.parent) || !only_leads_on(node.children[0]))
      continue;
    Node& child = nodes_[node.children[0]];
    child.parent = node.parent;
    child.label.insert(0, "… ");
    nodes_[node.parent].children = node.children;
  }
}

void StackTree::ChooseNodes() {
  ShortenChains();
  for (Node& node : nodes_) node.is_shown = false;
  const auto share = [](double part, double whole) { return whole > 0 ? part / whole : 0; };
  const StackCost& all = nodes_[kRoot].total;
  std::priority_queue<std::pair<double, uint32_t>> candidates;
  candidates.emplace(1, kRoot);
  for (size_t shown = 0; shown <= kTerminalNodes && !candidates.empty(); ++shown) {
    const auto [weight, index] = candidates.top();
    candidates.pop();
    if (weight < kTrifle && shown > kTerminalNodes / 3) break;
    nodes_[index].is_shown = true;
    for (const uint32_t child : nodes_[index].children) {
      const StackCost& cost = nodes_[child].total;
      candidates.emplace(
          std::max(share(static_cast<double>(cost.gpu_ns), static_cast<double>(all.gpu_ns)),
                   share(cost.step_ns, all.step_ns)),
          child);
    }
  }
}

Row StackTree::RowOf(const Node& node, const std::string& label, const TextList& path) const {
  const StackCost& all = nodes_[kRoot].total;
  const StackCost& cost = node.total;
  const uint32_t depth = node.depth - 1;
  Row row = {std::string(2 * size_t{std::min(depth, kDeepestIndent)}, ' ') + label, path,
             Count(depth)};
  row.insert(row.end(), node.cells.begin(), node.cells.end());
  row.resize(3 + columns_.size());
  row.insert(
      row.end(),
      {100 * static_cast<double>(cost.gpu_ns) / std::max(static_cast<double>(all.gpu_ns), 1.0),
       cost.gpu_ns, node.self.gpu_ns, cost.gpu_ns - cost.backward_ns, cost.backward_ns,
       all.step_ns > 0 ? Cell(cost.step_ns) : Cell(), Count(cost.operations), cost.estimated_ns});
  return row;
}

void StackTree::AddChildren(uint32_t parent, TextList& path, Table& table) const {
  Node rest{.depth = nodes_[parent].depth + 1};
  size_t hidden = 0;
  for (const uint32_t child : nodes_[parent].children) {
    const Node& node = nodes_[child];
    if (!node.is_shown) {
      rest.total.Add(node.total);
      ++hidden;
      continue;
    }
    const bool is_closed =
        !node.children.empty() &&
        std::ranges::none_of(node.children, [&](auto i) { return nodes_[i].is_shown; });
    path.push_back(node.name);
    table.rows.push_back(RowOf(
        node, is_closed ? absl::StrCat(node.label, " +", node.children.size()) : node.label, path));
    if (!is_closed) AddChildren(child, path, table);
    path.pop_back();
  }
  if (hidden > 0) table.rows.push_back(RowOf(rest, absl::StrCat(hidden, " more"), path));
}

Table StackTree::Finish(bool folds_rows) && {
  for (size_t i = nodes_.size(); i-- > 0;) {
    Node& node = nodes_[i];
    node.total.Add(node.self);
    if (i != kRoot) nodes_[node.parent].total.Add(node.total);
    std::ranges::stable_sort(node.children, std::greater(),
                             [&](uint32_t child) { return nodes_[child].total.gpu_ns; });
  }
  if (folds_rows && nodes_.size() > kTerminalNodes + 1) ChooseNodes();
  const StackCost& all = nodes_[kRoot].total;
  const bool has_backward = all.backward_ns > 0;
  Table table{.columns = {{heading_, "", "", Kind::kName},
                          {"", "Path", "path"},
                          {"", "Depth", "depth", Kind::kNumber}}};
  table.columns.insert(table.columns.end(), columns_.begin(), columns_.end());
  table.columns.insert(
      table.columns.end(),
      {{"Time", "Time (%)", "time_percent", Kind::kPercent, 0, 1},
       {"GPU", "GPU Time (ns)", "gpu_ns", Kind::kDuration},
       {"", "Self GPU Time (ns)", "self_gpu_ns", Kind::kDuration},
       {has_backward ? "Forward" : "", "Forward Time (ns)", "forward_ns", Kind::kDuration, 1},
       {has_backward ? "Backward" : "", "Backward Time (ns)", "backward_ns", Kind::kDuration},
       {"A step", "GPU Time a Step (ns)", "step_gpu_ns", Kind::kDuration, 0, 1},
       {has_backward ? "" : "Launches", "Operations", "operations", Kind::kNumber, 1},
       EstimatedTimeColumn(all.estimated_ns > 0)});
  TextList path;
  AddChildren(kRoot, path, table);
  if (all.step_ns > 0)
    table.notes.emplace_back("A step is the GPU time in an average step, without warm-up.");
  const auto hidden = std::ranges::count(nodes_, false, &Node::is_shown);
  if (hidden > 0) {
    table.notes.push_back(CountOf(hidden, "row is", "rows are") +
                          " folded away (N more, +N, …); --all shows them.");
  }
  return table;
}

const char* PlaceOutsideModules(const Model& trace, uint32_t stack) {
  if (stack == 0) return "(no Python stack)";
  return trace.python().SiteOf(stack).is_in_optimizer ? "(optimizer)" : "(outside modules)";
}

}  // namespace klt::viewer
