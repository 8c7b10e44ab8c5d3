// NVTX ranges as a tree, with the waiting and the GPU work that each is answerable for.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/model/statistics.h"

namespace klt::viewer {

struct RangeCosts {
  int64_t wait_ns = 0;              // In synchronising calls and blocking copies.
  int64_t gpu_ns = 0;               // Summed over streams.
  int64_t other_thread_gpu_ns = 0;  // The part of it that a following thread submitted.
  int64_t kernels = 0;
  int64_t estimated_gpu_ns = 0;

  void Add(const RangeCosts& other, int sign = 1) {
    wait_ns += sign * other.wait_ns;
    gpu_ns += sign * other.gpu_ns;
    other_thread_gpu_ns += sign * other.other_thread_gpu_ns;
    kernels += sign * other.kernels;
    estimated_gpu_ns += sign * other.estimated_gpu_ns;
  }
};

enum class NodeKind : uint8_t {
  kNested,
  kMark,
  kCaptured,     // Was open when graph nodes were captured; it has only their GPU work.
  kOverlapping,  // At the top, with no children. Its costs are also those of other nodes.
};

// All instances of one name under one parent, on any thread of any process.
struct RangeNode {
  uint32_t parent = 0;
  std::string_view name{};  // WithoutInstance. Both point into the trace.
  std::string_view domain{};
  NodeKind kind = NodeKind::kNested;
  RangeStyle style = RangeStyle::kPushPop;
  uint64_t count = 0;  // Of a captured range: the graph launches that ran work from it.
  uint64_t cut = 0;
  Values durations_ns{};
  int64_t total_ns = 0;
  int64_t self_ns = 0;
  int64_t profiler_ns = 0;  // Left out of the other times.
  RangeCosts costs{};       // With those of its children.
  int64_t self_gpu_ns = 0;
};

// A parent comes before its children. The first node is the root, which is no range: its
// self_gpu_ns is the work that was submitted outside all of them.
std::vector<RangeNode> BuildRangeTree(const Model& trace, const GraphEstimates& estimates);

}  // namespace klt::viewer
