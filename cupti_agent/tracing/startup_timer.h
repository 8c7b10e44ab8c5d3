#pragma once

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Records the creation of each context as a span. It takes some hundreds of milliseconds, and would
// otherwise pass for the cost of the program's first cudaMalloc.
void TimeContextCreation(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer);

// The same for the rest of cuInit, when this thread returns to it from being injected.
void TimeRestOfInitialization();

}  // namespace klt::agent
