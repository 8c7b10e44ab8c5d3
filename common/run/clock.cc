#include "common/run/clock.h"

#include <algorithm>
#include <fstream>

#include "common/base/text.h"
#include "common/run/trace_paths.h"

namespace klt {

uint64_t ClockDomain() {
  std::string boot_id;
  std::getline(std::ifstream("/proc/sys/kernel/random/boot_id"), boot_id);
  return std::hash<std::string>()(boot_id.empty() ? HostName() : boot_id);
}

std::string StampNow() {
  const ClockSnapshot now = ReadClocks();
  return Hex(ClockDomain()) + ":" + Hex(now.monotonic_ns) + ":" + Hex(now.unix_ns);
}

int64_t ReadStamp(std::string_view stamp) {
  const ClockSnapshot now = ReadClocks();
  const std::vector<std::string_view> parts = SplitList(stamp, ":");
  if (parts.size() != 3) return now.monotonic_ns;
  const auto age_ns = [](std::string_view then, uint64_t present_ns) {
    return static_cast<int64_t>(present_ns -
                                std::min(present_ns, ParseCount(then, 16).value_or(present_ns)));
  };
  return now.monotonic_ns - (parts[0] == Hex(ClockDomain()) ? age_ns(parts[1], now.monotonic_ns)
                                                            : age_ns(parts[2], now.unix_ns));
}

}  // namespace klt
