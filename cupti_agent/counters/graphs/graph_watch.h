#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "cupti_agent/counters/graphs/node_origins.h"

namespace klt::agent {

// Keeps a copy of each executable graph, through all of its updates. Thread-safe, as far as graphs
// are: a program may not change one while it launches it.
class GraphWatch {
 public:
  GraphWatch(const CudaAccess& cuda, Subscription& subscription, bool keeps_ranges);

  // Throws NotDivisible.
  std::shared_ptr<const GraphCopy> Find(CUgraphExec executable);
  // For a graph that has turned out not to be divisible.
  void GiveUp(CUgraphExec executable, const std::string& reason);

  NodeOrigins& origins() { return origins_; }

 private:
  struct Entry {
    std::shared_ptr<GraphCopy> copy{};  // Null if there is a reason.
    std::string why_whole{};
  };

  void WatchInstantiations(const CudaAccess& cuda, Subscription& subscription);
  void WatchUpdates(const CudaAccess& cuda, Subscription& subscription);
  void Apply(CUpti_CallbackId id, const void* params, GraphCopy& copy);
  GraphCopy::OriginFinder OriginFinder();

  const DriverLibrary& driver_;
  NodeOrigins origins_;
  std::atomic<bool> has_device_graphs_ = false;
  std::mutex mutex_;
  std::map<CUgraphExec, Entry> entries_;
};

}  // namespace klt::agent
