// GPU time by PyTorch operator and the shapes of its inputs.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <map>

#include "viewer_cli/analysis/metrics/matrix_peak.h"
#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/operators.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr double kTera = 1e12;

using CallOfOperator = std::pair<uint32_t, uint32_t>;

struct Uses {
  // By call of the operator: its range, or a graph's launch and the node's scope. One entry
  // for each piece of work.
  std::vector<std::pair<CallOfOperator, int64_t>> times_ns{};
  uint64_t estimated_calls = 0;
  int64_t estimated_ns = 0;
  std::map<uint32_t, uint32_t> last_estimates{};  // From a node's scope to a graph's launch.
  GpuWork longest{};                              // It tells the precision and the GPU.
};

Values DurationsOf(std::vector<std::pair<CallOfOperator, int64_t>> times_ns) {
  std::ranges::sort(times_ns);
  Values durations_ns;
  int64_t sum_ns = 0;
  for (size_t i = 0; i < times_ns.size(); ++i) {
    sum_ns += times_ns[i].second;
    if (i + 1 == times_ns.size() || times_ns[i + 1].first != times_ns[i].first) {
      durations_ns.push_back(std::exchange(sum_ns, 0));
    }
  }
  return durations_ns;
}

// "8x4, 4x2" of "[[8, 4], [4, 2], []]".
std::string BriefSizes(std::string_view sizes) {
  std::string brief = absl::StrReplaceAll(std::string(sizes), {{", []", ""}, {"[], ", ""}});
  absl::StrReplaceAll({{"], [", ", "}, {", ", "x"}, {"[", ""}, {"]", ""}}, &brief);
  return brief;
}

// TFLOP/s, the precision, its peak and the share of that.
std::vector<Cell> Throughput(const Model& trace, const Operator& op, const GpuWork& longest,
                             const Values& durations_ns) {
  std::vector<Cell> cells(4);
  const std::optional<MatrixProduct> product = ProductOf(op);
  const double mean_ns = Summarize(durations_ns)->mean;
  if (!product || !longest.is_kernel || mean_ns <= 0) return cells;
  const double flops = product->flops() / mean_ns * 1e9;
  cells[0] = flops / kTera;
  const std::optional<Precision> precision =
      PrecisionOf(trace.KernelName(longest.detail), op.types);
  if (!precision) return cells;
  cells[1] = std::string(PrecisionName(*precision));
  const Stream& stream = trace.streams[longest.stream];
  const auto& devices = trace.processes[stream.process].devices;
  const auto device = devices.find(stream.key.device);
  if (const auto peak =
          device == devices.end() ? std::nullopt : PeakFlops(device->second, *precision)) {
    cells[2] = *peak / kTera;
    cells[3] = 100 * flops / *peak;
  }
  return cells;
}

}  // namespace

Table OperatorSummary(const Model& trace, const ReportOptions& options) {
  Operators operators(trace);
  std::map<Operator, Uses> by_operator;
  int64_t outside_ns = 0;
  const auto add = [&](const GpuWork& item, bool is_estimated) {
    if (item.timing == Timing::kUntimed) return;
    const std::optional<Operators::Use> use = operators.Of(item);
    if (!use) {
      outside_ns += item.time.duration_ns();
      return;
    }
    Uses& uses = by_operator[use->op];
    if (is_estimated) {
      const uint32_t scope = use->range != kNoEvent ? 0 : trace.graph_nodes[item.graph_node].scope;
      uint32_t& last = uses.last_estimates.try_emplace(scope, kNoEvent).first->second;
      uses.estimated_calls += std::exchange(last, item.id) != item.id ? 1 : 0;
      uses.estimated_ns += item.time.duration_ns();
      return;
    }
    const std::pair call =
        use->range != kNoEvent
            ? std::pair(use->range, kNoEvent)
            : std::pair(trace.links().CallOf(item.id), trace.graph_nodes[item.graph_node].scope);
    uses.times_ns.emplace_back(call, item.time.duration_ns());
    if (item.time.duration_ns() >= uses.longest.time.duration_ns()) uses.longest = item;
  };
  const GraphEstimates estimates(trace);
  for (const GpuWork& item : trace.work) estimates.ForEachPart(item, add);
  std::vector<Group> groups;
  bool has_sizes = false;
  for (auto& [op, uses] : by_operator) {
    Group& group = groups.emplace_back();
    group.values = DurationsOf(std::move(uses.times_ns));
    group.estimated = uses.estimated_calls;
    group.estimated_total = uses.estimated_ns;
    // -k may have left out some of an operator's kernels.
    group.labels = options.has_kernel_filter || group.values.empty()
                       ? std::vector<Cell>(4)
                       : Throughput(trace, op, uses.longest, group.values);
    group.labels.insert(
        group.labels.end(),
        {std::string(op.name), Given(op.sizes), Given(op.types),
         absl::StrCat(std::string(op.name), op.sizes.empty() ? "" : " ", BriefSizes(op.sizes))});
    has_sizes = has_sizes || !op.sizes.empty();
  }
  Table table = SummaryTable(std::move(groups), Kind::kDuration, "Calls",
                             {{"TFLOP/s", "TFLOP/s", "tflops", Kind::kNumber},
                              {"Type", "Precision", "precision", Kind::kName},
                              {"Peak", "Peak TFLOP/s", "peak_tflops", Kind::kNumber},
                              {"", "Of Peak (%)", "peak_percent", Kind::kPercent},
                              {"", "Operator", "operator"},
                              {"", "Input Sizes", "sizes"},
                              {"", "Input Types", "types"},
                              {"Operator and sizes of its inputs", "", "", Kind::kName}});
  for (Column& column : table.columns) {
    if (column.drop_order > 0) column.title.clear();
  }
  table.notes = {"GPU time of the work that each operator itself submitted."};
  ExplainEstimates(estimates, table);
  if (!has_sizes) {
    table.notes.emplace_back(
        "There are no sizes. `record --pytorch autograd-shapes-nvtx` takes them, as does "
        "record_shapes=True in PyTorch's profilers.");
  }
  if (outside_ns > 0) {
    table.notes.push_back(DurationText(static_cast<double>(outside_ns)) +
                          " of GPU work was submitted outside all operators.");
  }
  KeepFirstRows(options, table);
  if (table.empty()) {
    table.notes = {
        "No GPU work belongs to an operator of PyTorch. `record --pytorch` takes those."};
  }
  return table;
}

}  // namespace klt::viewer
