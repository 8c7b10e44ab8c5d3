// Where a trace and its part files go.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace klt {

// Expands the % patterns of `-o`, with `number` for %n, and adds .klt to a name with no extension.
// Both throw Failure.
std::string ExpandOutputPattern(const std::string& pattern, uint64_t number = 1);
bool IsNumbered(const std::string& pattern);

// Where a job starts one `record` for each rank, all get the same -o. Unless the pattern tells them
// apart, the ranks after 0 get names of their own: app.klt, app.rank1.klt.
std::string PatternForRank(const std::string& pattern, uint32_t rank);

// The file that one recording of a run writes when it cannot have `trace` to itself.
std::string PartPath(const std::string& trace, uint64_t run_id, uint64_t recording_id);

// The inverse. Any other path is returned as it is.
std::string TraceOfPart(const std::string& path);

struct PartFile {
  std::string path;
  uint64_t run_id;
};

// The part files beside `trace`, sorted by name.
std::vector<PartFile> FindParts(const std::string& trace);

// The message for an output that cannot be written. `error` is an errno value.
std::string CannotWriteMessage(const std::string& path, int error);

std::string HostName();

// Never 0.
uint64_t RandomId();

}  // namespace klt
