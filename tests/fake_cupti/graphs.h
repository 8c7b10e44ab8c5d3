// The fake GPU's graphs. The handle of a graph is its id, and that of a node is the id of its graph
// with its place in the lower half. Nodes run in the order in which they were added.
#pragma once

#include <vector>

#include "tests/fake_cupti/fake_gpu.h"

namespace klt::fake {

inline constexpr uintptr_t kProfilersStream = 1000;  // Any that cuStreamCreate gives.

struct Node {
  uint64_t id = 0;
  CUgraphNodeParams params{};
  Work work{};  // Of a kernel, a copy or a memset.
  bool is_enabled = true;
  void* argument = nullptr;  // What the driver's answer about a kernel points to.
};

template <typename Handle>
Handle HandleOf(uintptr_t id) {
  return reinterpret_cast<Handle>(id);  // NOLINT(performance-no-int-to-ptr): it is opaque.
}

void AddNode(uint64_t graph, const Node& node);
void Instantiate(uint64_t graph, uint64_t executable);
void Update(uint64_t executable, uint64_t graph);
// For a launch. The first time, this waits for the GPU if the graph is large and traced, as a
// profiler's own are all taken to be.
void Upload(uint64_t executable);
void RequireUpload(uint64_t executable);
void Disable(uint64_t executable, size_t place);
// A test may launch the graph that it has captured without instantiating it.
std::vector<Node> NodesToRun(uint64_t executable);

}  // namespace klt::fake
