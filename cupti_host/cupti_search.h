// Where a libcupti may be, and who else may be using it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace klt {

// Files that may be there, best first, as "Finding CUPTI" in docs/recording.md lists them. None is
// of a newer major version than the driver.
std::vector<std::string> CuptiCandidates(uint32_t driver_version);

std::vector<std::string> CuptiFilesIn(const std::string& folder, uint32_t driver_version);

// The users of CUPTI whose libraries this process has loaded, as people call them.
std::vector<std::string> LoadedProfilers();
// The same, to follow a message. Empty if there are none.
std::string SentenceOnLoadedProfilers();

}  // namespace klt
