// GPU time by torch.nn.Module.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <set>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/stack_tree.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer {
namespace {

struct Level {
  std::string_view path{};  // Empty for a module that has none.
  std::string_view type{};
  uint32_t node = StackTree::kRoot;
};

struct Layers {
  std::string name{};
  std::string name_of_first{};
  std::vector<Cell> cells{};
  std::set<std::string_view> paths{};
};

bool IsInside(std::string_view path, std::string_view outer) {
  return outer.empty() || (path.starts_with(outer) && path.substr(outer.size()).starts_with('.'));
}

// A module that several others share has only one path.
std::string_view NameWithin(std::string_view outer, std::string_view path) {
  if (!IsInside(path, outer)) return path.substr(path.rfind('.') + 1);
  return path.substr(outer.empty() ? 0 : outer.size() + 1);
}

// An imported module has only its class and a number for a name.
std::string NameOf(const std::string& own, const std::string& type) {
  if (own.empty()) return type;
  return own.starts_with(type + "_") ? own : absl::StrCat(own, " (", type, ")");
}

void GoBackToParent(const Trace& trace, const PythonFrame& module, std::vector<Level>& levels) {
  const std::string_view path = trace.texts[module.module_path];
  const auto same = std::ranges::find_if(levels, [&](const Level& level) {
    return level.path == path && level.type == trace.texts[module.module_class];
  });
  levels.erase(same, levels.end());
  while (!path.empty() && !IsInside(path, levels.back().path)) levels.pop_back();
}

}  // namespace

PlacedStacks PlaceByModule(const Model& trace, const ReportOptions& options,
                           const std::vector<StackCost>& costs) {
  StackTree tree("Module", {{"", "Module", "module"},
                            {"", "Class", "class"},
                            {"", "Modules", "modules", Kind::kNumber}});
  const auto folded = [&](std::string_view path) {
    return options.keeps_layers_apart ? std::string(path) : FoldedModulePath(trace, path);
  };
  PythonSources sources(trace);
  std::map<uint32_t, Layers> by_node;
  std::vector<uint32_t> nodes(costs.size());
  for (uint32_t stack = 0; stack < costs.size(); ++stack) {
    if (costs[stack].operations == 0 && costs[stack].idle_ns == 0) continue;
    std::vector<Level> levels(1);
    bool is_recomputed = false;
    for (const uint32_t index : FramesOf(trace, stack)) {
      const PythonFrame& frame = trace.python_frames[index];
      is_recomputed = is_recomputed || frame.is_backward_node;
      if (frame.module_class == 0) continue;
      const std::string_view path = trace.texts[frame.module_path];
      const std::string& type = trace.texts[frame.module_class];
      // With checkpoints, a node of the backward pass calls a module around its own.
      if (std::exchange(is_recomputed, false)) GoBackToParent(trace, frame, levels);
      const std::string_view own = NameWithin(levels.back().path, path);
      const std::string name = NameOf(folded(own), type);
      levels.push_back({path, type, tree.ChildOf(levels.back().node, name)});
      const auto [layers, is_new] = by_node.try_emplace(levels.back().node);
      if (is_new) layers->second = {name, NameOf(std::string(own), type), {folded(path), type}};
      layers->second.paths.insert(path);
    }
    uint32_t node = levels.back().node;
    if (node == StackTree::kRoot) {
      node = tree.ChildOf(node, PlaceOutsideModules(trace, stack));
    }
    const std::string compiled = sources.CompiledLabel(stack);
    nodes[stack] = compiled.empty() ? node : tree.ChildOf(node, compiled);
  }
  bool has_folded = false;
  for (auto& [node, layers] : by_node) {
    const size_t count = layers.paths.size();
    has_folded = has_folded || count > 1;
    layers.cells.push_back(Count(count));
    tree.Describe(node, count > 1 ? absl::StrCat(layers.name, " ×", count) : layers.name_of_first,
                  std::move(layers.cells));
  }
  PlacedStacks placed{std::move(tree), std::move(nodes)};
  if (has_folded) placed.notes = {"×N is the sum of N layers; -r module_tree:layers shows each."};
  return placed;
}

Table ModuleTree(const Model& trace, const ReportOptions& options) {
  const bool has_modules = HasModules(trace);
  const GraphEstimates estimates(trace);
  const std::vector<StackCost> costs =
      has_modules ? CostsByStack(trace, estimates) : std::vector<StackCost>();
  PlacedStacks placed = PlaceByModule(trace, options, costs);
  const std::vector<std::string> notes = std::move(placed.notes);
  Table table = std::move(placed).Finish(costs, options.folds_rows);
  table.notes.insert(table.notes.begin(), notes.begin(), notes.end());
  ExplainEstimates(estimates, table);
  if (!has_modules) table.notes = {kNoModules};
  return table;
}

}  // namespace klt::viewer
