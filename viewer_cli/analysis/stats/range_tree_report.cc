// The tree of ranges as a table: whole, or folded to what matters most.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <queue>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/range_tree.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/selection.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// A tree of no more nodes than this is shown whole, and a larger one gets about as many.
constexpr size_t kTerminalRanges = 40;
constexpr size_t kTopNodesAlwaysShown = 8;
constexpr size_t kTerminalDepth = 10;
// Numbered ranges, such as "step 17", would take every row. Beyond these only a large one is shown.
constexpr size_t kTerminalSiblings = 8;
constexpr size_t kTerminalOperators = 16;
constexpr double kLargeShare = 0.05;
constexpr double kTriflingRange = 0.005;  // Of all wall time, and of all GPU time.
// Without a bound, the paths of a deep chain would grow with the square of its length.
constexpr size_t kLongestPath = 64;

enum Field : size_t {
  kLabel,
  kPath,
  kName,
  kDomain,
  kDepth,
  kStyle,
  kIsCaptured,
  kIsOverlapping,
  kInstances,
  kTotal,
  kSelf,
  kWait,
  kGpu,
  kSelfGpu,
  kOtherThreadGpu,
  kKernels,
  kAverage,
  kMedian,
  kProfiler,
  kCut,
  kEstimatedGpu,
  kFieldCount,
};

std::vector<Column> Columns(bool has_profiler_time, bool has_estimates) {
  return {{"Range", "", "", Kind::kName},
          {"", "Path", "path"},
          {"", "Name", "name"},
          {"", "Domain", "domain"},
          {"", "Depth", "depth", Kind::kNumber},
          {"", "Style", "style"},
          {"", "Captured", "captured", Kind::kNumber},
          {"", "Overlapping", "overlapping", Kind::kNumber},
          {"Count", "Instances", "count", Kind::kNumber},
          {"Total", "Total Time (ns)", "total_ns", Kind::kDuration},
          {"Self", "Self Time (ns)", "self_ns", Kind::kDuration},
          {"Wait", "Wait Time (ns)", "wait_ns", Kind::kDuration},
          {"GPU", "GPU Time (ns)", "gpu_ns", Kind::kDuration},
          {"", "Self GPU Time (ns)", "self_gpu_ns", Kind::kDuration},
          {"", "Other Thread GPU Time (ns)", "other_thread_gpu_ns", Kind::kDuration},
          {"Kernels", "Kernels", "kernels", Kind::kNumber, 1},
          {"Avg", "Avg (ns)", "avg_ns", Kind::kDuration, 3, 1},
          {"Median", "Med (ns)", "median_ns", Kind::kDuration, 4, 1},
          {has_profiler_time ? "Profiler" : "", "Profiler Time (ns)", "profiler_ns",
           Kind::kDuration, 2},
          {"", "Cut", "cut", Kind::kNumber},
          EstimatedTimeColumn(has_estimates)};
}

bool HasWallTime(const RangeNode& node) { return !node.durations_ns.empty(); }

std::string Indent(size_t depth) {
  const std::string spaces(2 * std::min(depth, kTerminalDepth), ' ');
  return depth > kTerminalDepth ? absl::StrCat(spaces, "[", depth, "] ") : spaces;
}

std::string Label(const RangeNode& node) {
  const char* sign = node.kind == NodeKind::kMark          ? "◆ "
                     : node.kind == NodeKind::kCaptured    ? "↻ "
                     : node.kind == NodeKind::kOverlapping ? "~ "
                                                           : "";
  return sign + TerminalRangeName(node.domain, node.name);
}

class TreeTable {
 public:
  TreeTable(const Model& trace, const ReportOptions& options)
      : trace_(trace),
        options_(options),
        estimates_(trace),
        nodes_(BuildRangeTree(trace, estimates_)),
        children_(nodes_.size()),
        is_shown_(nodes_.size(), true) {
    for (const Process& process : trace.processes) has_calls_ |= process.counts.calls > 0;
    for (uint32_t i = 1; i < nodes_.size(); ++i) {
      children_[nodes_[i].parent].push_back(i);
      if (nodes_[i].parent == 0) nodes_[0].total_ns += nodes_[i].total_ns;
    }
    const auto order = [&](uint32_t i) {
      const RangeNode& node = nodes_[i];
      return std::tuple(node.kind != NodeKind::kOverlapping, node.costs.gpu_ns, node.total_ns);
    };
    for (std::vector<uint32_t>& siblings : children_) {
      std::stable_sort(siblings.begin(), siblings.end(),
                       [&](uint32_t a, uint32_t b) { return order(a) > order(b); });
    }
    if (options.folds_rows && nodes_.size() > kTerminalRanges + 1) {
      ChooseNodes();
    } else if (nodes_.size() - 1 > options.most_ranges) {
      KeepWeightiest();
    }
    ParallelFor(nodes_.size(), [&](size_t i) {
      if (is_shown_[i]) summaries_[i] = Summarize(nodes_[i].durations_ns);
    });
  }

  Table Build() {
    Table table{.columns = Columns(
                    Any([](const RangeNode& node) { return node.profiler_ns > 0; }),
                    Any([](const RangeNode& node) { return node.costs.estimated_gpu_ns > 0; }))};
    // Depth first, with the next child of each node on the path.
    std::vector<std::pair<uint32_t, size_t>> path = {{0, 0}};
    while (!path.empty()) {
      const auto [node, next] = path.back();
      if (next == children_[node].size()) {
        if (HasShownChild(node)) AddRest(node, path.size() - 1, table);
        path.pop_back();
        continue;
      }
      ++path.back().second;
      const uint32_t child = children_[node][next];
      if (!is_shown_[child]) continue;
      path.emplace_back(child, 0);
      table.rows.push_back(RowAt(path));
    }
    if (!table.rows.empty()) table.notes = Notes();
    ExplainEstimates(estimates_, table);
    return table;
  }

 private:
  template <typename Predicate>
  bool Any(Predicate holds) const {
    return std::any_of(nodes_.begin() + 1, nodes_.end(), holds);
  }

  bool HasShownChild(uint32_t node) const {
    return std::any_of(children_[node].begin(), children_[node].end(),
                       [&](uint32_t child) { return is_shown_[child]; });
  }

  double Weight(uint32_t node) const {
    const auto share = [](int64_t part, int64_t whole) {
      return static_cast<double>(part) / static_cast<double>(std::max<int64_t>(whole, 1));
    };
    return std::max(share(nodes_[node].total_ns, nodes_[0].total_ns),
                    share(nodes_[node].costs.gpu_ns, nodes_[0].costs.gpu_ns));
  }

  bool IsWorthARow(uint32_t node, size_t place_among_siblings) const {
    const size_t places = IsOperator(nodes_[node].name) ? kTerminalOperators : kTerminalSiblings;
    return place_among_siblings < places || Weight(node) >= kLargeShare;
  }

  // The weightiest first. An operator stays closed: inside are only its other names.
  void ChooseNodes() {
    is_shown_.assign(nodes_.size(), false);
    std::priority_queue<std::tuple<double, size_t, uint32_t>> candidates;  // Weight, depth, node.
    for (size_t i = 0; i < children_[0].size(); ++i) {
      const uint32_t node = children_[0][i];
      if (IsWorthARow(node, i))
        candidates.emplace(Weight(node) + (i < kTopNodesAlwaysShown ? 1 : 0), 0, node);
    }
    for (size_t shown = 0; shown < kTerminalRanges && !candidates.empty(); ++shown) {
      const auto [weight, depth, node] = candidates.top();
      candidates.pop();
      // A few of many equal trifles still show what they are like.
      if (weight < kTriflingRange && shown >= kTerminalRanges / 3) break;
      is_shown_[node] = true;
      if (IsOperator(nodes_[node].name) || depth == kTerminalDepth) continue;
      for (size_t i = 0; i < children_[node].size(); ++i) {
        const uint32_t child = children_[node][i];
        if (IsWorthARow(child, i)) candidates.emplace(Weight(child), depth + 1, child);
      }
    }
  }

  void KeepWeightiest() {
    is_shown_.assign(nodes_.size(), false);
    std::priority_queue<std::pair<double, uint32_t>> candidates;
    candidates.emplace(0, 0);
    for (size_t shown = 0; shown <= options_.most_ranges; ++shown) {
      const uint32_t node = candidates.top().second;
      candidates.pop();
      is_shown_[node] = true;
      for (const uint32_t child : children_[node]) candidates.emplace(Weight(child), child);
    }
  }

  void FillFigures(const RangeNode& node, std::vector<Cell>& row) const {
    row[kInstances] = Count(node.count);
    if (HasWallTime(node)) {
      row[kTotal] = node.total_ns;
      row[kProfiler] = node.profiler_ns;
      if (node.kind == NodeKind::kNested) row[kSelf] = node.self_ns;
      if (has_calls_ && !options_.has_kernel_filter) row[kWait] = node.costs.wait_ns;
    }
    if (!has_calls_ || node.kind == NodeKind::kMark) return;
    row[kGpu] = node.costs.gpu_ns;
    row[kOtherThreadGpu] = node.costs.other_thread_gpu_ns;
    row[kEstimatedGpu] = node.costs.estimated_gpu_ns;
    row[kKernels] = node.costs.kernels;
    if (node.kind != NodeKind::kOverlapping) row[kSelfGpu] = node.self_gpu_ns;
  }

  std::vector<Cell> RowAt(const std::vector<std::pair<uint32_t, size_t>>& path) const {
    const uint32_t index = path.back().first;
    const RangeNode& node = nodes_[index];
    const size_t depth = path.size() - 2;
    std::vector<Cell> row(kFieldCount);
    const bool is_closed = !children_[index].empty() && !HasShownChild(index);
    row[kLabel] = absl::StrCat(
        Indent(depth), Label(node),
        is_closed && !IsOperator(node.name) ? absl::StrCat(" +", children_[index].size()) : "");
    TextList names;
    for (size_t i = 1; i < path.size(); ++i) {
      const bool skips = i == kLongestPath / 2 && path.size() > kLongestPath + 1;
      names.emplace_back(skips ? "…" : nodes_[path[i].first].name);
      if (skips) i = path.size() - kLongestPath / 2 - 1;
    }
    row[kPath] = std::move(names);
    row[kName] = std::string(node.name);
    row[kDomain] = std::string(node.domain);
    row[kDepth] = Count(depth);
    row[kStyle] = std::string(StyleName(node.style));
    row[kIsCaptured] = Count(node.kind == NodeKind::kCaptured ? 1 : 0);
    row[kIsOverlapping] = Count(node.kind == NodeKind::kOverlapping ? 1 : 0);
    row[kCut] = Count(node.cut);
    FillFigures(node, row);
    if (const std::optional<Summary>& summary = summaries_[index]) {
      row[kAverage] = summary->mean;
      row[kMedian] = summary->median;
    }
    return row;
  }

  // One row for the children that are not shown, so that the figures still add up.
  void AddRest(uint32_t parent, size_t depth, Table& table) const {
    RangeNode rest{.kind = NodeKind::kCaptured};
    size_t names = 0;
    for (const uint32_t child : children_[parent]) {
      if (is_shown_[child]) continue;
      const RangeNode& node = nodes_[child];
      ++names;
      rest.count += node.count;
      if (node.kind == NodeKind::kOverlapping) continue;
      if (HasWallTime(node)) rest.durations_ns.push_back(node.total_ns);
      rest.total_ns += node.total_ns;
      rest.profiler_ns += node.profiler_ns;
      rest.costs.Add(node.costs);
    }
    if (names == 0) return;
    std::vector<Cell>& row = table.rows.emplace_back(kFieldCount);
    row[kLabel] = absl::StrCat(Indent(depth), NumberText(static_cast<double>(names)), " more");
    FillFigures(rest, row);
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes;
    const auto note_if = [&](bool applies, const std::string& note) {
      if (applies) notes.push_back(note);
    };
    const auto has = [&](NodeKind kind) {
      return Any([&](const RangeNode& node) { return node.kind == kind; });
    };
    const auto time = [](int64_t ns) { return DurationText(static_cast<double>(ns)); };
    std::vector<bool> has_ranges(trace_.processes.size());
    for (const Range& range : trace_.ranges) {
      if (has_ranges.size() == 1) break;
      has_ranges[trace_.threads[range.thread].process] = true;
    }
    const auto processes = std::count(has_ranges.begin(), has_ranges.end(), true);
    uint64_t cut = 0;
    for (const RangeNode& node : nodes_) cut += node.cut;
    const RangeNode& root = nodes_[0];
    notes.push_back(
        absl::StrCat("Self is Total without the ranges inside.",
                     has_calls_ ? " Wait is CPU time in synchronising calls and blocking copies. "
                                  "GPU is the work submitted in the range, whenever it ran."
                                : " Wait and GPU time are unknown: the trace has no CUDA calls."));
    note_if(root.costs.other_thread_gpu_ns > 0,
            "GPU includes " + time(root.costs.other_thread_gpu_ns) +
                " that other threads submitted meanwhile, such as PyTorch's backward pass.");
    note_if(root.self_gpu_ns > 0,
            time(root.self_gpu_ns) + " of GPU work was submitted outside these ranges.");
    note_if(has(NodeKind::kCaptured),
            "↻ was open when a CUDA graph was captured: GPU is the replays of its nodes.");
    note_if(has(NodeKind::kOverlapping),
            "~ overlaps other ranges without nesting, so its time may also be in their rows.");
    note_if(Any([](const RangeNode& node) { return node.profiler_ns > 0; }),
            "All times leave the profiler's own time out.");
    note_if(cut > 0, CountOf(cut, "range reaches", "ranges reach") +
                         " beyond the recording; only the part inside it counts.");
    note_if(trace_.window.has_value(),
            "Ranges that touch the time span count whole, but only with the waits and the GPU work "
            "that touch it.");
    note_if(processes > 1,
            absl::StrCat("Summed over ", processes, " processes; --rank or --pid picks one."));
    const auto hidden = std::count(is_shown_.begin() + 1, is_shown_.end(), false);
    note_if(hidden > 0, CountOf(hidden, "row is", "rows are") +
                            " folded away (N more, +N, inside operators); --all shows them.");
    return notes;
  }

  const Model& trace_;
  const ReportOptions& options_;
  const GraphEstimates estimates_;
  std::vector<RangeNode> nodes_;
  std::vector<std::vector<uint32_t>> children_;  // Most GPU time first.
  std::vector<bool> is_shown_;
  std::vector<std::optional<Summary>> summaries_ =
      std::vector<std::optional<Summary>>(nodes_.size());
  bool has_calls_ = false;
};

}  // namespace

Table RangeTree(const Model& trace, const ReportOptions& options) {
  if (trace.window) return TreeTable(WithCallsOfWork(trace), options).Build();
  return TreeTable(trace, options).Build();
}

}  // namespace klt::viewer
