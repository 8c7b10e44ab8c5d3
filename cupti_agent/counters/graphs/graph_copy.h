#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/failure.h"
#include "cupti_agent/counters/replay/relaunch.h"

namespace klt::agent {

// A graph must run as a whole. The reason follows "because".
struct NotDivisible : Failure {
  explicit NotDivisible(const std::string& reason) : Failure(notice::kKernelsLeftOut, reason) {}
};

// Where a node came from.
struct NodeOrigin {
  uint64_t id = 0;  // What the records of its work have.
  std::shared_ptr<const std::vector<ScopeRange>> captured_ranges{};  // Null for none.
};

struct GraphNode {
  CUgraphNode handle = nullptr;  // In the graph that was instantiated, which may be gone.
  NodeOrigin origin{};
  std::vector<size_t> dependencies{};  // Earlier nodes.
  bool is_enabled = true;
  size_t child_nodes = 0;  // Of a child graph, which follow this node.
  // A kernel's are in `kernel`. A child graph is an empty node before and one after its own.
  CUgraphNodeParams params{};
  std::shared_ptr<const Relaunch> kernel{};
  CUcontext kernel_context = nullptr;  // Null if the driver did not say.

  bool runs_kernel() const { return is_enabled && kernel != nullptr; }
};

// What an executable graph does, which the driver cannot be asked. It holds nothing of the
// driver's, so the program's objects live no longer for it. Everything throws Failure.
class GraphCopy {
 public:
  using OriginFinder = std::function<NodeOrigin(CUgraphNode)>;

  GraphCopy(const DriverLibrary& driver, CUgraph graph, const OriginFinder& origin_of);

  // Each comes after its dependencies.
  const std::vector<GraphNode>& nodes() const { return nodes_; }

  // These follow an update that the driver has accepted.
  void Update(CUgraph graph, const OriginFinder& origin_of);
  void SetParams(CUgraphNode handle, const CUgraphNodeParams& params);
  void SetEnabled(CUgraphNode handle, bool is_enabled);

 private:
  // Returns the nodes that nothing in `graph` follows.
  std::vector<size_t> Append(CUgraph graph, const std::vector<size_t>& before,
                             const OriginFinder& origin_of);
  size_t AppendNode(CUgraphNode handle, std::vector<size_t> dependencies,
                    const OriginFinder& origin_of);
  void SetKernel(GraphNode& node, const CUDA_KERNEL_NODE_PARAMS_v3& params,
                 std::vector<CUlaunchAttribute> attributes) const;
  void Adopt(const GraphCopy& fresh, size_t first, size_t count);
  size_t IndexOf(CUgraphNode handle);

  const DriverLibrary& driver_;
  std::vector<GraphNode> nodes_;
  size_t latest_found_ = 0;
};

}  // namespace klt::agent
