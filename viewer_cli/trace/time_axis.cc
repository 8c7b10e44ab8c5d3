#include "viewer_cli/trace/time_axis.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

namespace klt::viewer {

std::string ClockName(const ProcessInfo& info) {
  if (info.clock_domain != 0) return absl::StrCat("clock ", info.clock_domain);
  return info.host.empty() ? "" : "host " + info.host;
}

void TimeAxis::Add(const ProcessInfo& info, ClockSnapshot first) {
  recordings_.emplace_back(
      ProcessInfo{.host = info.host, .clock_domain = info.clock_domain, .start_ns = info.start_ns},
      first);
  // Processes of one host share a clock exactly, so one offset to Unix time serves them all: the
  // earliest, whatever the order of the files.
  if (info.clock_domain == 0) return;
  ClockSnapshot& earliest = earliest_.try_emplace(info.clock_domain, first).first->second;
  if (std::pair(first.monotonic_ns, first.unix_ns) <
      std::pair(earliest.monotonic_ns, earliest.unix_ns)) {
    earliest = first;
  }
}

int64_t TimeAxis::ShiftOf(const ProcessInfo& info, ClockSnapshot first) const {
  if (const auto shared = earliest_.find(info.clock_domain); shared != earliest_.end())
    first = shared->second;
  const auto correction = corrections_.find(ClockName(info));
  return first.unix_ns - first.monotonic_ns +
         (correction != corrections_.end() ? correction->second : 0);
}

int64_t TimeAxis::FindOrigin() const {
  int64_t origin_ns = recordings_.empty() ? 0 : INT64_MAX;
  for (const auto& [info, first] : recordings_) {
    origin_ns = std::min(origin_ns, info.start_ns + ShiftOf(info, first));
  }
  return origin_ns;
}

}  // namespace klt::viewer
