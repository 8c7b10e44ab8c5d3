#pragma once

#include <cstdint>
#include <mutex>
#include <unordered_map>

#include "cupti_agent/counters/graphs/graph_copy.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"

namespace klt::agent {

// Follows the making and copying of graph nodes. Thread-safe.
class NodeOrigins {
 public:
  // With `keeps_ranges`, it remembers the NVTX ranges in which each node was captured.
  NodeOrigins(const CudaAccess& cuda, Subscription& subscription, bool keeps_ranges);

  // Records name the copies that instantiating makes of a graph's nodes. Call this on a thread
  // before it instantiates, and ask Of on that thread afterwards.
  static void ForgetCopies();
  NodeOrigin Of(CUgraphNode original);

 private:
  uint64_t IdOf(CUgraphNode node) const;
  void KeepRanges(Subscription& subscription);

  const CuptiLibrary& cupti_;
  std::mutex mutex_;
  std::unordered_map<CUgraphNode, std::shared_ptr<const std::vector<ScopeRange>>> ranges_;
};

}  // namespace klt::agent
