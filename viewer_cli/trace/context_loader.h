// Where events came from in the program: the NVTX scopes of graph nodes, and the stacks of calls.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>

#include "viewer_cli/trace/outline.h"

namespace klt::viewer {

// Adds each to the trace when an event first uses it, and returns its index there; 0 for none.
class ContextLoader {
 public:
  ContextLoader(Outline& outline, Trace& trace) : outline_(outline), trace_(trace) {}

  uint32_t GraphNodeOf(uint32_t process, uint64_t id) {
    return id == 0 ? 0 : InternGraphNode(process, id);
  }
  uint32_t StackOf(uint32_t process, uint64_t correlation) {
    return outline_.recording(process).call_stacks.empty() ? 0 : InternStack(process, correlation);
  }

 private:
  using Indices = absl::flat_hash_map<std::pair<uint32_t, uint64_t>, uint32_t>;

  uint32_t InternGraphNode(uint32_t process, uint64_t id);
  uint32_t InternScope(uint32_t process, uint64_t id);
  uint32_t InternStack(uint32_t process, uint64_t correlation);

  Outline& outline_;
  Trace& trace_;
  Indices graph_nodes_;
  Indices scopes_;
  Indices stacks_;
};

}  // namespace klt::viewer
