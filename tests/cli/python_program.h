// A synthetic Python program on a synthetic GPU, which runs what it is given in order.
#pragma once

#include <algorithm>
#include <map>

#include "tests/cli/fixture.h"

namespace klt::test {

inline const std::string kPackages = "/venv/lib/python3.12/site-packages/";

inline PythonStack Line(PythonStack caller, std::string file, uint32_t line,
                        std::string function = "<module>") {
  return std::make_shared<const PythonFrameInfo>(
      PythonFrameInfo{std::move(caller), std::move(file), std::move(function), line});
}

inline PythonStack ModuleCall(PythonStack caller, std::string path, std::string type) {
  return std::make_shared<const PythonFrameInfo>(
      PythonFrameInfo{std::move(caller), kPackages + "torch/nn/modules/module.py",
                      "_wrapped_call_impl", 9, std::move(path), std::move(type)});
}

inline PythonStack BackwardOf(PythonStack forward) {
  return std::make_shared<const PythonFrameInfo>(PythonFrameInfo{
      .caller = std::move(forward), .function = "MmBackward0", .is_backward_node = true});
}

class Program {
 public:
  static constexpr int64_t kCallNs = 5 * kUs;

  explicit Program(ChunkBuilder& out) : out_(out) {}

  void Compute(int64_t ns) { cpu_ns_ += ns; }

  void Kernel(std::string_view name, int64_t ns, PythonStack stack = {}) {
    Call("cudaLaunchKernel", kCallNs, std::move(stack));
    out_.Add(Launch(name, Run(ns), correlation_));
  }

  // Its nodes have the ids from 1 on.
  void Graph(uint64_t graph, uint64_t nodes, int64_t node_ns, PythonStack stack = {},
             int64_t call_ns = kCallNs) {
    Call("cudaGraphLaunch", call_ns, std::move(stack));
    for (uint64_t node = 1; node <= nodes; ++node) {
      KernelEvent kernel = Launch("node", Run(node_ns), correlation_);
      kernel.work.graph_node = graph << 32 | node;
      out_.Add(kernel);
    }
  }

  void Copy(TransferKind kind, PythonStack stack = {}) {
    Call("cudaMemcpyAsync", kCallNs, std::move(stack));
    out_.Add(TransferEvent{{{0, 1, 7}, Run(10 * kUs), correlation_}, {.bytes = 64, .kind = kind}});
  }

  void Wait(PythonStack stack = {}) {
    Call("cudaDeviceSynchronize", std::max(gpu_ns_ - cpu_ns_, kCallNs), std::move(stack));
  }

  void Range(std::string_view name, const std::function<void()>& body) {
    const int64_t start_ns = cpu_ns_;
    body();
    out_.Add(RangeEvent{100, At(start_ns, cpu_ns_), name});
  }

  ChunkBuilder& out() { return out_; }
  int64_t cpu_ns() const { return cpu_ns_; }

 private:
  void Call(std::string_view name, int64_t ns, PythonStack stack) {
    out_.Add(CallEvent{100, At(cpu_ns_, cpu_ns_ + ns), ++correlation_, name, 0, std::move(stack)});
    cpu_ns_ += ns;
  }

  Interval Run(int64_t ns) {
    gpu_ns_ = std::max(gpu_ns_, cpu_ns_) + ns;
    return At(gpu_ns_ - ns, gpu_ns_);
  }

  ChunkBuilder& out_;
  int64_t cpu_ns_ = kUs;
  int64_t gpu_ns_ = 0;
  uint64_t correlation_ = 0;
};

inline std::string Recorded(const std::function<void(Program&)>& run, uint32_t pid = 100,
                            int64_t unix_offset_ns = 0) {
  return Synthetic(
      [&](ChunkBuilder& out) {
        Program program(out);
        run(program);
      },
      pid, unix_offset_ns);
}

}  // namespace klt::test
