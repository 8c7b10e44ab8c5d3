#include "viewer_cli/model/graph_samples.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <queue>

#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/steps.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// A whole launch's record reaches this far beyond its first and last nodes, at most.
constexpr int64_t kGraphEdgesNs = 10'000;

std::optional<double> MedianDuration(std::span<const GpuWork> launches) {
  std::vector<double> durations_ns;
  for (const GpuWork& launch : launches) {
    if (launch.timing != Timing::kUntimed)
      durations_ns.push_back(static_cast<double>(launch.time.duration_ns()));
  }
  return Median(std::move(durations_ns));
}

}  // namespace

GraphKey GraphOf(const Trace& trace, const GpuWork& item) {
  return {trace.KeyOf(item).first,
          trace.IsWholeGraph(item)
              ? trace.kernels[item.detail].whole_graph
              : static_cast<uint32_t>(trace.graph_nodes[item.graph_node].id >> 32)};
}

GraphSet FindSampledGraphs(const Trace& trace) {
  if (trace.graph_nodes.size() == 1 || std::ranges::none_of(trace.kernels, &Kernel::whole_graph))
    return {};
  GraphSet whole;
  GraphSet by_node;
  for (const GpuWork& item : trace.work.WithAllSelected()) {
    if (item.graph_node != 0) by_node.insert(GraphOf(trace, item));
    if (trace.IsWholeGraph(item)) whole.insert(GraphOf(trace, item));
  }
  absl::erase_if(whole, [&](const GraphKey& graph) { return !by_node.contains(graph); });
  return whole;
}

GraphEstimates::GraphEstimates(const Trace& trace)
    : launches_in_part_(trace.node_filter.launches_in_part) {
  const GraphSet sampled = FindSampledGraphs(trace);
  if (sampled.empty()) return;
  std::map<GraphKey, Graph> graphs;
  absl::flat_hash_map<CallKey, size_t> places;  // Among their graph's samples.
  for (const GpuWork& item : trace.work.WithAllSelected()) {
    const GraphKey key = GraphOf(trace, item);
    if (!sampled.contains(key)) continue;
    Graph& graph = graphs[key];
    if (item.graph_node == 0) {
      graph.whole.push_back(item);
      continue;
    }
    // A damaged trace may give one call the nodes of several graphs.
    size_t& place = places.try_emplace(trace.KeyOf(item), SIZE_MAX).first->second;
    if (place >= graph.samples.size()) {
      place = graph.samples.size();
      graph.samples.push_back({.time = {item.time.start_ns, item.time.start_ns}});
    }
    AddNode(trace, item, graph.samples[place]);
  }
  for (auto& [key, graph] : graphs) AddGraph(trace, std::move(graph));
  std::ranges::sort(order_);
}

void GraphEstimates::AddNode(const Trace& trace, const GpuWork& item, Sample& sample) {
  ++sample.all_nodes;
  sample.is_timed = sample.is_timed && item.timing != Timing::kUntimed;
  const Interval time = item.time;
  sample.idle_ns += static_cast<double>(std::max<int64_t>(time.start_ns - sample.time.end_ns, 0));
  sample.time.end_ns = std::max(sample.time.end_ns, time.end_ns);
  sample.busy_ns = static_cast<double>(sample.time.duration_ns()) - sample.idle_ns;
  const NodeFilter& filter = trace.node_filter;
  if (!filter.kernels.empty() && !(item.is_kernel && filter.kernels[item.detail])) return;
  const auto before_ns = static_cast<double>(time.start_ns - sample.time.start_ns);
  sample.nodes.push_back(
      {item, before_ns - sample.idle_ns, sample.idle_ns,
       !filter.scopes.empty() && filter.scopes[trace.graph_nodes[item.graph_node].scope]});
}

// --time may cut a launch anywhere, also between two nodes. A program that is killed leaves a part
// of its last launch.
void GraphEstimates::DropUnfitSamples(const std::optional<Interval>& window,
                                      std::vector<Sample>& samples) {
  if (samples.size() > 1 && samples.back().all_nodes < samples.end()[-2].all_nodes)
    samples.pop_back();
  std::erase_if(samples, [&](const Sample& sample) {
    return !sample.is_timed ||
           (window && (sample.time.start_ns - kGraphEdgesNs < window->start_ns ||
                       sample.time.end_ns + kGraphEdgesNs > window->end_ns));
  });
}

void GraphEstimates::AddGraph(const Trace& trace, Graph graph) {
  std::vector<Sample>& samples = graph.samples;
  DropUnfitSamples(trace.window, samples);
  const auto longest_ns = [](const Sample& sample) {
    return static_cast<double>(sample.time.duration_ns() + kGraphEdgesNs);
  };
  // Then much of the graph is work that has no records of nodes, such as a host function.
  if (samples.empty() || MedianDuration(graph.whole) >
                             2 * longest_ns(*std::ranges::max_element(samples, {}, longest_ns)))
    return;
  // After an update no launch is whole, so a sample that none follows may be of other nodes.
  if (graph.whole.empty() || graph.whole.back().time.start_ns < samples.front().time.start_ns)
    return;
  std::span<const GpuWork> rest = graph.whole;
  for (size_t i = 0; i < samples.size(); ++i) {
    Sample& sample = samples[i];
    const int64_t border_ns = i + 1 < samples.size() ? samples[i + 1].time.start_ns : INT64_MAX;
    const std::span own(rest.begin(), std::ranges::partition_point(rest, [&](const GpuWork& each) {
                          return each.time.start_ns < border_ns;
                        }));
    rest = rest.subspan(own.size());
    sample.usual_ns = std::max(
        {std::min(MedianDuration(own).value_or(0), longest_ns(sample)), sample.busy_ns, 1.0});
    sample.idle_ns = std::max(sample.idle_ns, 1.0);
    const size_t earlier_launches = order_.size();
    for (const GpuWork& launch : own) {
      if (!trace.work.Has(launch.id)) continue;
      launches_[launch.id] = static_cast<uint32_t>(samples_.size());
      order_.push_back(launch.id);
    }
    if (order_.size() > earlier_launches) samples_.push_back(std::move(sample));
  }
}

std::string GraphEstimates::Sentence() const {
  return absl::StrCat("The work of ", CountOf(launches_.size(), "launch", "launches"),
                      " of CUDA graphs is estimated from ",
                      CountOf(samples_.size(), "that was", "that were"), " traced by node.");
}

Model WithEstimatedNodes(const Model& model, const GraphEstimates& estimates, size_t most_nodes) {
  uint32_t first = kNoEvent;
  size_t nodes = 0;
  for (auto launch = estimates.launches().rbegin(); launch != estimates.launches().rend();
       ++launch) {
    nodes += estimates.CountNodes(*launch);
    if (nodes > most_nodes) break;
    first = *launch;
  }
  const auto is_later = [](const GpuWork& a, const GpuWork& b) {
    return std::tuple(a.time.start_ns, b.time.end_ns, a.id, a.graph_node) >
           std::tuple(b.time.start_ns, a.time.end_ns, b.id, b.graph_node);
  };
  std::priority_queue<GpuWork, std::vector<GpuWork>, decltype(is_later)> waiting;
  Packed<GpuWork> work;
  std::vector<bool> is_selected;
  const auto take_before = [&](int64_t time_ns) {
    for (; !waiting.empty() && waiting.top().time.start_ns < time_ns; waiting.pop()) {
      work.push_back(waiting.top());
      is_selected.push_back(model.work.Has(waiting.top().id));
    }
  };
  for (const GpuWork& item : model.work.WithAllSelected()) {
    take_before(item.time.start_ns);
    if (item.id >= first && estimates.Covers(item)) {
      estimates.ForEachNode(item, [&](const GpuWork& node) { waiting.push(node); });
    } else {
      waiting.push(item);
    }
  }
  take_before(INT64_MAX);
  Trace trace = static_cast<const Trace&>(model);
  trace.work = EventList<GpuWork>(std::move(work)).Where([&](const GpuWork& item) {
    return is_selected[item.id];
  });
  trace.node_filter = {};
  // A model that is made with a span of time has no steps.
  for (uint32_t process = 0; process < model.processes.size(); ++process) {
    if (model.steps().Of(process) != nullptr) trace.window.reset();
  }
  Model estimated(std::move(trace));
  estimated.window = model.window;
  return estimated;
}

}  // namespace klt::viewer
