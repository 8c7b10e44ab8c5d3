// What a process asked of the GPU, as a text whose repetitions are its loops.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/model/kernel_kinds.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer {

// One thing that is asked from one Python stack: a kernel whatever its shape, a graph, a kind of
// copy, or a wait.
struct Symbol {
  uint32_t python_stack = 0;
  uint32_t model_call = 0;  // PythonSite::outermost_module.
  KernelFacts kernel{};     // Only where there is no stack to go by.
  bool is_kernel = false;   // Or a graph.
  bool is_graph = false;
  bool is_backward = false;
  bool is_optimizer = false;
  bool is_tuning = false;
  bool meets_host = false;      // A wait, a copy to or from the host, or the launch of a graph.
  bool fetches_result = false;  // A wait, or a copy to the host.
  uint64_t count = 0;
  int64_t gpu_ns = 0;  // Of all of them.
};

struct Submissions {
  std::vector<Symbol> symbols{};
  Packed<uint32_t> text{};  // Indices of symbols, in the order of the calls.
  Packed<uint32_t> ids{};   // Of the calls, or of the work in a process whose calls are unknown.
  bool has_calls = false;

  Interval TimeOf(const Trace& trace, size_t place) const {
    return has_calls ? trace.calls[ids[place]].time : trace.work[ids[place]].time;
  }
};

// By process; empty for those that are not wanted.
std::vector<Submissions> FindSubmissions(const Model& model, const std::vector<bool>& is_wanted);

// By process, whether the calls that launched its kernels were recorded.
std::vector<bool> ProcessesWithCalls(const Trace& trace);

}  // namespace klt::viewer
