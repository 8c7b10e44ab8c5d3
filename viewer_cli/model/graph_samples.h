// CUDA graphs of which some launches were traced by node, and the others whole. The first are the
// samples, from which the kernels of the others are estimated.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

// A process, and CUPTI's number for one of its executable graphs.
using GraphKey = std::pair<uint32_t, uint32_t>;
using GraphSet = absl::flat_hash_set<GraphKey>;

// Of a node, or of a launch that was traced whole. Other work has the graph 0.
GraphKey GraphOf(const Trace& trace, const GpuWork& item);

// Those that have both kinds of launch in all that was loaded.
GraphSet FindSampledGraphs(const Trace& trace);

// A selected launch that was traced whole gets those nodes of the last sample of its graph that the
// trace's NodeFilter keeps. The next sample may come after an update. Their times follow its own:
// if it took 2% longer than is usual after that sample, so do they. Together they never take longer
// than it did.
class GraphEstimates {
 public:
  explicit GraphEstimates(const Trace& trace);

  bool empty() const { return launches_.empty(); }
  // The work that has estimates, in order.
  const std::vector<uint32_t>& launches() const { return order_; }
  size_t CountNodes(uint32_t launch) const { return SampleOf(launch).nodes.size(); }
  bool Covers(const GpuWork& item) const { return !empty() && launches_.contains(item.id); }

  // Visits the estimated nodes of a launch that it covers. They have that launch's id and call.
  template <typename Visit>
  void ForEachNode(const GpuWork& launch, const Visit& visit) const {
    const Sample& sample = SampleOf(launch.id);
    const auto launch_ns = static_cast<double>(launch.time.duration_ns());
    const double scale = launch_ns / sample.usual_ns;
    const double gap_scale = (launch_ns - scale * sample.busy_ns) / sample.idle_ns;
    const bool is_in_part = launches_in_part_.Has(launch.id);
    for (const Node& node : sample.nodes) {
      if (is_in_part && !node.is_in_scopes) continue;
      GpuWork item = node.work;
      item.time.start_ns = launch.time.start_ns + std::llround(scale * node.busy_before_ns +
                                                               gap_scale * node.idle_before_ns);
      item.time.end_ns = item.time.start_ns + std::llround(scale * node.work.time.duration_ns());
      item.correlation = launch.correlation;
      item.timing = launch.timing;
      item.id = launch.id;
      visit(item);
    }
  }

  // Calls visit(work, is_estimated) for the item, or for the estimated nodes in its place.
  template <typename Visit>
  void ForEachPart(const GpuWork& item, const Visit& visit) const {
    if (!Covers(item)) return visit(item, false);
    ForEachNode(item, [&](const GpuWork& node) { visit(node, true); });
  }

  // "The kernels of 1,240 launches of CUDA graphs are estimated from 41 that were traced by node."
  std::string Sentence() const;

 private:
  struct Node {
    GpuWork work{};
    double busy_before_ns = 0;  // From the start of its launch.
    double idle_before_ns = 0;
    bool is_in_scopes = false;
  };

  struct Sample {
    Interval time{};
    size_t all_nodes = 0;
    bool is_timed = true;
    double busy_ns = 0;
    double idle_ns = 0;
    double usual_ns = 0;        // Of a whole launch in which the nodes take as long as here.
    std::vector<Node> nodes{};  // Those that the filter of kernels keeps.
  };

  struct Graph {
    std::vector<Sample> samples{};
    std::vector<GpuWork> whole{};
  };

  static void AddNode(const Trace& trace, const GpuWork& item, Sample& sample);
  static void DropUnfitSamples(const std::optional<Interval>& window, std::vector<Sample>& samples);
  void AddGraph(const Trace& trace, Graph graph);
  const Sample& SampleOf(uint32_t launch) const { return samples_[launches_.at(launch)]; }

  EventList<GpuWork> launches_in_part_;
  std::vector<Sample> samples_;
  absl::flat_hash_map<uint32_t, uint32_t> launches_;  // From ids of work to samples.
  std::vector<uint32_t> order_;
};

// The trace with estimated nodes in place of the latest launches that `estimates` covers, up to so
// many nodes. The result does not say which work is estimated.
Model WithEstimatedNodes(const Model& model, const GraphEstimates& estimates, size_t most_nodes);

}  // namespace klt::viewer
