// Where a libcupti may be.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace klt {

// Names for dlopen, best first: the copy that this process has loaded, then those of its CUDA
// runtime, the library path, toolkits and Python environments. None is newer than the driver.
std::vector<std::string> CuptiCandidates(uint32_t driver_version);

std::vector<std::string> CuptiFilesIn(const std::string& folder, uint32_t driver_version);

}  // namespace klt
