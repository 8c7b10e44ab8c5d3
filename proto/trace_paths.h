// Where a trace and its part files go.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace klt {

// Expands the % patterns of `-o` and adds .klt to a name with no extension. Throws Failure.
std::string ExpandOutputPattern(const std::string& pattern);

// The file that one recording of a run writes when it cannot have `trace` to itself.
std::string PartPath(const std::string& trace, uint64_t run_id, uint64_t recording_id);

struct PartFile {
  std::string path;
  uint64_t run_id;
};

// The part files beside `trace`, sorted by name.
std::vector<PartFile> FindParts(const std::string& trace);

// The message for an output that cannot be created. `error` is an errno value.
std::string CannotWriteMessage(const std::string& path, int error);

std::string HostName();

// Never 0.
uint64_t RandomId();

}  // namespace klt
