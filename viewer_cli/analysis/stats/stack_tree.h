// GPU time in a tree whose paths come from Python stacks: what the trees of lines and of modules
// share.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "viewer_cli/analysis/source/python_sources.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer {

struct StackCost {
  int64_t gpu_ns = 0;  // Summed over streams.
  int64_t backward_ns = 0;
  double step_ns = 0;  // In the average steady step.
  uint64_t operations = 0;
  double step_backward_ns = 0;
  int64_t idle_ns = 0;  // Of the GPU, while the CPU was here. Only a flame graph has these two.
  double step_idle_ns = 0;
  int64_t estimated_ns = 0;  // A part of gpu_ns.

  void Add(const StackCost& other);
};

// What a piece of work, or a moment, adds to the average steady step of all loops.
class StepWeights {
 public:
  explicit StepWeights(const Model& trace);

  StackCost CostOf(const GpuWork& item, uint32_t python_stack);
  double At(uint32_t process, int64_t time_ns) const;

 private:
  struct Weights {
    const Loop* loop = nullptr;
    std::vector<double> by_step{};
    size_t guess = 0;
  };

  const Model& trace_;
  std::vector<Weights> by_process_;
};

// Of the selected work, by its stack.
std::vector<StackCost> CostsByStack(const Model& trace, const GraphEstimates& estimates);

inline constexpr const char* kNoModules =
    "No GPU work was submitted in the call of a torch.nn.Module.";

// The name of a row for work that no module submitted.
const char* PlaceOutsideModules(const Model& trace, uint32_t stack);

class StackTree {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Node {
    uint32_t parent = kRoot;
    uint32_t depth = 0;
    std::string name{};
    std::string label{};
    std::vector<Cell> cells{};
    StackCost self{};
    StackCost total{};
    std::vector<uint32_t> children{};
    uint32_t frame = 0;  // Of a Python line.
    bool is_shown = true;
  };

  // The cells of a node stand under `columns`.
  StackTree(std::string heading, std::vector<Column> columns)
      : heading_(std::move(heading)), columns_(std::move(columns)) {}

  // Adds it if it is new. `name` tells it from its siblings, and stands in the paths.
  uint32_t ChildOf(uint32_t parent, const std::string& name);
  // `label` is for the terminal, which otherwise shows the name.
  void Describe(uint32_t node, std::string label, std::vector<Cell> cells, uint32_t frame = 0);
  void Charge(uint32_t node, const StackCost& cost) { nodes_[node].self.Add(cost); }

  // A parent comes before its children.
  const std::vector<Node>& nodes() const { return nodes_; }

  // The costliest sibling first. If it folds rows, it keeps those that matter most.
  Table Finish(bool folds_rows) &&;

 private:
  void ShortenChains();
  void ChooseNodes();
  Row RowOf(const Node& node, const std::string& label, const TextList& path) const;
  void AddChildren(uint32_t parent, TextList& path, Table& table) const;

  std::string heading_;
  std::vector<Column> columns_;
  std::vector<Node> nodes_ = std::vector<Node>(1);
  std::map<std::pair<uint32_t, std::string>, uint32_t> children_;
};

// A tree to which nothing has been charged yet.
struct PlacedStacks {
  StackTree tree;
  std::vector<uint32_t> nodes{};  // By stack.
  std::vector<std::string> notes{};

  Table Finish(const std::vector<StackCost>& costs, bool folds_rows) &&;
};

// Each takes the stacks that have operations or idle time.
PlacedStacks PlaceByLine(const Model& trace, const ReportOptions& options,
                         const std::vector<StackCost>& costs);
PlacedStacks PlaceByModule(const Model& trace, const ReportOptions& options,
                           const std::vector<StackCost>& costs);

}  // namespace klt::viewer
