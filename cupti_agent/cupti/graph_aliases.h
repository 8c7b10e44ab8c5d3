#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>

#include "proto/events.h"

namespace klt::agent {

// For counters and samples, the agent can do the work of a graph's launch with launches of its own.
// This gives their records the call, the stream and the nodes of the program's. Thread-safe.
class GraphAliases {
 public:
  struct Alias {
    StreamWork programs{};  // With a node only if the launch is of one kernel.
    StreamKey own_stream{};
  };

  // Both come before the work is launched.
  void AddLaunch(uint64_t own_correlation, const Alias& alias) {
    const std::lock_guard lock(mutex_);
    launches_[own_correlation] = alias;
    has_any_ = true;
  }
  void AddNodes(const std::map<uint64_t, uint64_t>& program_ids) {
    const std::lock_guard lock(mutex_);
    nodes_.insert(program_ids.begin(), program_ids.end());
    has_any_ = true;
  }

  // A graph's second instance numbers its nodes as the first does. The graph is an id's upper half.
  void AddTwin(uint32_t own_graph, uint32_t programs_graph) {
    const std::lock_guard lock(mutex_);
    twins_[own_graph] = programs_graph;
    has_any_ = true;
  }

  void Apply(StreamWork& work) {
    if (!has_any_.load(std::memory_order_relaxed)) return;
    const std::lock_guard lock(mutex_);
    if (const auto node = nodes_.extract(work.graph_node)) work.graph_node = node.mapped();
    if (const auto twin = twins_.find(work.graph_node >> 32); twin != twins_.end())
      work.graph_node = uint64_t{twin->second} << 32 | (work.graph_node & UINT32_MAX);
    const auto launch = launches_.find(work.correlation);
    if (launch == launches_.end()) return;
    const auto& [programs, own_stream] = launch->second;
    work.correlation = programs.correlation;
    if (work.graph_node == 0) work.graph_node = programs.graph_node;
    if (work.stream == own_stream) work.stream = programs.stream;
  }

 private:
  std::atomic<bool> has_any_ = false;
  std::mutex mutex_;
  std::map<uint64_t, Alias> launches_;
  std::map<uint64_t, uint64_t> nodes_;  // Each runs once.
  std::map<uint64_t, uint32_t> twins_;
};

}  // namespace klt::agent
