#pragma once

#include <span>
#include <string>
#include <vector>

#include "cupti_agent/python/frame_walker.h"
#include "cupti_agent/python/module_paths.h"
#include "cupti_agent/python/stack_map.h"
#include "proto/events.h"

namespace klt::agent {

// Turns frames into the trace's stacks, and gives the same object for a stack that comes again.
// Memory is bounded: a full table starts over. Not thread-safe.
class StackTable {
 public:
  // Without `modules`, no frame names a module.
  StackTable(FrameWalker& walker, ModulePaths* modules, size_t most_bytes)
      : walker_(walker), modules_(modules), most_bytes_(most_bytes) {}

  // `frames` are from the walker's last walk, and were called by `base`.
  PythonStack StackOf(std::span<const Frame> frames, const PythonStack& base = nullptr);

  // A short cut for the calling thread's own stack. Null unless it has been remembered under the
  // fingerprint that this sets.
  const PythonStack& Recognize(Address thread, uint64_t& fingerprint) {
    fingerprint = walker_.FingerprintOf(thread, module_code_);
    return stacks_.Find(fingerprint);
  }
  void Remember(uint64_t fingerprint, std::span<const Frame> frames, const PythonStack& stack);
  // `kind` is any number that stands for the node's name, which `name` gives if it is needed.
  template <typename Name>
  PythonStack BackwardNode(const PythonStack& forward, uint64_t kind, const Name& name) {
    const uint64_t key = KeyOfNode(forward, kind);
    if (const PythonStack& known = stacks_.Find(key)) return known;
    return Add(key, {.caller = WithinDepth(forward), .function = name(), .is_backward_node = true});
  }

  void Forget();

  // Of the frames of all tables, as long as anything refers to them.
  static size_t BytesInUse();

 private:
  static uint64_t KeyOfNode(const PythonStack& forward, uint64_t kind);
  static PythonStack WithinDepth(const PythonStack& stack);
  Instance ModuleOf(const Frame& frame);
  PythonFrameInfo Describe(std::span<const Frame> frames, bool is_in_backward);
  PythonStack Add(uint64_t key, PythonFrameInfo frame);

  FrameWalker& walker_;
  ModulePaths* const modules_;
  const size_t most_bytes_;
  StackMap stacks_;  // By a hash of all their frames.
  std::vector<uint64_t> keys_;
  size_t bytes_ = 0;
  // The identity of the function through which modules were last called.
  uint64_t module_code_ = 0;
};

}  // namespace klt::agent
