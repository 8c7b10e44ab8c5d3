#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "cupti_agent/counters/graphs/graph_copy.h"
#include "cupti_agent/counters/graphs/node_origins.h"

namespace klt::agent {

// An object of the driver's, which is destroyed with its last owner. None of them waits for its
// work then.
template <typename Handle>
using Owned = std::shared_ptr<std::remove_pointer_t<Handle>>;

// These throw Failure, as does all of GraphPiece.
Owned<CUevent> NewEvent(const DriverLibrary& driver);
Owned<CUstream> NewStream(const DriverLibrary& driver);

// A graph of the agent's own, made of some of the program's nodes. The context must be current.
class GraphPiece {
 public:
  GraphPiece(const DriverLibrary& driver, CUcontext context);

  // `index` is its place in the GraphCopy. It follows those of its dependencies that were added
  // before.
  void Add(size_t index, const GraphNode& node);
  // Stands for a node that runs elsewhere, and has ended once the event has happened.
  void AddWait(size_t index, CUevent event);
  void AddRecord(size_t after_index, CUevent event);

  struct Executable {
    Owned<CUgraphExec> handle{};
    std::map<uint64_t, uint64_t> program_ids{};  // Of its work, by the ids that records will have.
  };
  Executable Instantiate(NodeOrigins& origins) const;

 private:
  CUgraphNode AddNode(CUgraphNodeParams params, const std::vector<size_t>& dependencies);

  const DriverLibrary& driver_;
  CUcontext context_;
  Owned<CUgraph> graph_;
  std::map<size_t, CUgraphNode> handles_;  // By index.
  std::map<CUgraphNode, uint64_t> program_ids_;
};

}  // namespace klt::agent
