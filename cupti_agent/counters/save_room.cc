#include "cupti_agent/counters/save_room.h"

#include <algorithm>

#include "cupti_agent/writer/host.h"
#include "proto/text.h"

namespace klt::agent {
namespace {

// For CUPTI's own buffers, and for the one that flushes L2.
constexpr uint64_t kSpareBytes = uint64_t{512} << 20;
constexpr uint64_t kMostQuickHostBytes = uint64_t{2} << 30;

uint64_t AvailableHostBytes() {
  const std::string kilobytes = FieldOf("/proc/meminfo", "MemAvailable");
  const uint64_t available = ParseCount(kilobytes.substr(0, kilobytes.find(' '))).value_or(0) << 10;
  // A container's limit. Its use includes the page cache, so only anonymous memory is taken off.
  const std::optional<uint64_t> limit = ParseCount(ReadSmallFile("/sys/fs/cgroup/memory.max"));
  if (!limit) return available;
  const std::string statistics = ReadSmallFile("/sys/fs/cgroup/memory.stat");
  const std::vector<std::string_view> words = SplitList(statistics, " \n");
  const uint64_t used = words.size() > 1 ? ParseCount(words[1]).value_or(0) : 0;
  return std::min(available, *limit - std::min(used, *limit));
}

}  // namespace

SaveRoom SaveRoom::Of(const DriverLibrary& driver) {
  size_t free = 0;
  size_t total = 0;
  driver.MemGetInfo_v2(&free, &total);
  return {.used_bytes = total - free, .free_bytes = free, .host_bytes = AvailableHostBytes()};
}

bool SaveRoom::FitsQuickly(int copies) const {
  return free_bytes >= kSpareBytes &&
         copies * used_bytes + kSpareBytes <=
             free_bytes + std::min(kMostQuickHostBytes, host_bytes / 2);
}

bool SaveRoom::FitsAtAll() const { return used_bytes <= free_bytes + host_bytes / 10 * 9; }

}  // namespace klt::agent
