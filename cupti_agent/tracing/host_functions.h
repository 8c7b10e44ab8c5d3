// CUPTI 13.0 has no record of the functions that a program puts into a stream, and that of 13.1
// stays empty on the driver of 13.0. So the callback of the call swaps the function for one that
// reads the clock around it. A driver that ignored the swap would run the program's own.
#pragma once

#include <atomic>
#include <functional>
#include <memory>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

class HostFunctions {
 public:
  // A function that is captured into a graph is left alone, since the program can read it back from
  // the node. `on_captured` is told of it.
  HostFunctions(CudaAccess& cuda, Subscription& subscription, const std::atomic<bool>& is_paused,
                std::function<void()> on_captured);

  // On the writer's thread.
  void WriteTo(ChunkBuilder& builder);

  struct Log;

 private:
  template <typename Params>
  void OnCall(std::string_view name, const CUpti_CallbackData& call);

  CudaAccess& cuda_;
  const std::atomic<bool>& is_paused_;
  const std::function<void()> on_captured_;
  const std::shared_ptr<Log> log_;  // A function may run after the recording has ended.
};

}  // namespace klt::agent
