#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

// Whether CUPTI records a graph's launch whole or by node. That is one setting for the process, so
// it changes only while no thread is in a call on a graph, and is "whole" between such calls.
// CUPTI 13.0 crashes on a whole launch of a graph that was instantiated under the other setting.
// Thread-safe.
class GraphRecordSwitch {
 public:
  explicit GraphRecordSwitch(const CuptiLibrary& cupti) : cupti_(cupti) {}

  // Waits for the calls that have the other setting. Those may be waiting for this thread, so after
  // some time it gives up, and all graphs are recorded by node from then on.
  void Enter(bool by_node);
  // By node, if that takes no waiting.
  bool TryToEnterByNode();
  void Leave();
  bool has_given_up();

 private:
  void Set(bool by_node);

  const CuptiLibrary& cupti_;
  std::mutex turn_mutex_;  // Keeps later calls behind one that waits. Comes before mutex_.
  std::mutex mutex_;
  std::condition_variable left_;
  uint32_t calls_ = 0;
  bool is_by_node_ = false;
  bool has_given_up_ = false;
};

}  // namespace klt::agent
