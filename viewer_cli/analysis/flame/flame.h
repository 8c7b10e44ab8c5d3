// The GPU's time, and its idle time, in a tree of the stacks that are answerable for them.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/stats/stack_tree.h"

namespace klt::viewer {

struct WorkName {
  bool is_kernel = false;
  uint32_t id = 0;  // A kernel's name in Trace::texts, or else a TransferKind.

  auto operator<=>(const WorkName&) const = default;
};

struct CodeCosts {
  StackCost total{};
  std::map<WorkName, StackCost> work{};

  void Add(const CodeCosts& other);
};

using FileLine = std::pair<std::string, uint32_t>;

struct FlameNode {
  uint32_t parent = 0;
  std::string name{};  // Tells it from its siblings.
  std::string label{};
  FileLine place{};  // Empty if it is not known. A module's is its costliest line.
  std::string function{};
  std::string text{};     // Of its line, if that is at hand. It tells the same line after an edit.
  bool is_state = false;  // No frame, but what the CPU did in its parent while the GPU was idle.
  CodeCosts self{};
  CodeCosts costs{};  // With its children.
  // With a baseline. A node that only the baseline has, has no costs.
  StackCost before{};
  StackCost self_before{};
};

struct Flame {
  std::vector<FlameNode> nodes{};  // A parent before its children, and the root first.
  std::map<FileLine, CodeCosts>
      lines{};  // With what each called, by whichever path it was reached.
  std::vector<std::string> notes{};
};

// Each is missing if the trace has no such stacks. The first two have the figures of the reports
// python_tree and module_tree.
struct Flames {
  std::optional<Flame> python{};
  std::optional<Flame> modules{};
  std::optional<Flame> native{};
};

Flames FlamesOf(const Model& model, bool shows_source);

// Gives each node the costs of its match in `before`, and adds the nodes that are gone.
void CompareFlames(const Model& old_model, const Flame& before, const Model& model, Flame& after);

}  // namespace klt::viewer
