#include "cupti_agent/counters/replay/host_room.h"

#include <algorithm>
#include <initializer_list>

#include "common/base/text.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// The files of the memory controller, in one version of control groups.
struct Controller {
  const char* mount;
  const char* limit;
  const char* usage;
  const char* statistic_prefix;
};
constexpr Controller kVersion1{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes",
                               "/memory.usage_in_bytes", "total_"};
constexpr Controller kVersion2{"/sys/fs/cgroup", "/memory.max", "/memory.current", ""};

// The usage includes the page cache, which is given up on demand.
uint64_t CacheBytes(const std::string& folder, const Controller& controller) {
  const std::string statistics = ReadSmallFile(folder + "/memory.stat");
  const std::vector<std::string_view> words = SplitList(statistics, " \n");
  uint64_t bytes = 0;
  for (const char* name : {"active_file", "inactive_file"}) {
    const auto found =
        std::find(words.begin(), words.end(), std::string(controller.statistic_prefix) + name);
    if (words.end() - found >= 2) bytes += ParseCount(found[1]).value_or(0);
  }
  return bytes;
}

// Slurm puts its limit on an ancestor of the process's group, and a container sees only the root.
uint64_t RoomInGroup(const std::string& root, const Controller& controller, std::string group) {
  uint64_t room = UINT64_MAX;
  while (true) {
    const std::string folder = std::string(root).append(controller.mount).append(group);
    if (const std::optional<uint64_t> limit =
            ParseCount(ReadSmallFile(folder + controller.limit))) {
      uint64_t used = ParseCount(ReadSmallFile(folder + controller.usage)).value_or(0);
      used -= std::min(used, CacheBytes(folder, controller));
      room = std::min(room, *limit - std::min(used, *limit));
    }
    const size_t slash = group.rfind('/');
    if (slash == std::string::npos) return room;
    group.resize(slash);
  }
}

}  // namespace

uint64_t AvailableHostBytes(const std::string& root) {
  const std::string kilobytes = FieldOf(root + "/proc/meminfo", "MemAvailable");
  uint64_t room = ParseCount(kilobytes.substr(0, kilobytes.find(' '))).value_or(0) << 10;
  const std::string groups = ReadSmallFile(root + "/proc/self/cgroup");
  for (std::string_view line : SplitList(groups, "\n")) {  // Each is ID:CONTROLLERS:GROUP.
    line.remove_prefix(line.find(':') + 1);
    const std::vector<std::string_view> names = SplitList(line.substr(0, line.find(':')), ",");
    if (!names.empty() && std::find(names.begin(), names.end(), "memory") == names.end()) continue;
    const std::string group(line.substr(line.find(':') + 1));
    room = std::min(room, RoomInGroup(root, names.empty() ? kVersion2 : kVersion1, group));
  }
  return room;
}

}  // namespace klt::agent
