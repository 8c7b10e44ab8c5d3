// A profiled launch with all its values, counted and derived, as every command shows them.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/sections/launch_values.h"
#include "viewer_cli/analysis/source/code_profile.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct ProfiledLaunch {
  const Counters* counters = nullptr;
  const DeviceInfo* device = nullptr;  // An empty one if the trace has lost it.
  LaunchShape shape{};
  uint32_t barriers = 1;  // Assumed unless the kernel's code is in the trace.
  absl::StatusOr<Occupancy> occupancy{};
  LaunchValues values{};
};

// Making one takes a pass over the trace, which must outlive it.
class LaunchReader {
 public:
  explicit LaunchReader(const Trace& trace, Disassembly disassembly = Disassembly::kNone);

  ProfiledLaunch Read(const Counters& launch);
  CodeProfiler& code() { return code_; }

 private:
  const Trace& trace_;
  CodeProfiler code_;
  std::vector<bool> was_traced_;  // By kernel.
};

// The launches of the kernel with the most time in the program come first.
std::vector<const Counters*> LaunchesByCost(const Trace& trace);

}  // namespace klt::viewer
