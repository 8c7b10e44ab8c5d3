// The calls that launch, copy, allocate or wait. PyTorch makes some 18 calls for each kernel, and
// recording the trivial ones is most of what other tracers cost.
#pragma once

#include <vector>

#include "cupti_agent/cupti/call_names.h"

namespace klt::agent {

std::vector<CUpti_CallbackId> SelectedRuntimeCalls(const CallNames& names);
std::vector<CUpti_CallbackId> SelectedDriverCalls(const CallNames& names);

}  // namespace klt::agent
