// Whether a GPU's counters can be read. The agent asks before a replay, and `doctor` on request.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt {

// All of these need CUDA initialised, and throw Failure.

std::string ChipName(const CuptiLibrary& cupti, uint32_t device);

// Throws with the reason if the device cannot be profiled at all.
void CheckCounterSupport(const CuptiLibrary& cupti, uint32_t device);

// Which counters the context may use, for MetricCatalog. This is where a lack of permission shows.
std::vector<uint8_t> CounterAvailability(const CuptiLibrary& cupti, CUcontext context);
std::vector<uint8_t> SamplingAvailability(const CuptiLibrary& cupti, uint32_t device);

}  // namespace klt
