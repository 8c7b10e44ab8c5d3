#pragma once

#include <atomic>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Records what each synchronising call waits for, while `is_paused` is false. CUPTI has a record
// kind for that, but it slows every CUDA call: it more than doubles the cost of tracing PyTorch.
void RecordSyncs(CudaAccess& cuda, Subscription& subscription, TraceWriter& writer,
                 const std::atomic<bool>& is_paused);

}  // namespace klt::agent
