// What the CPU did while a GPU had nothing to do, from its first piece of work to its last.
#pragma once

#include <cstdint>
#include <functional>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

enum class IdleCause : uint8_t {
  kSampled,
  kUnsampled,   // Before the call that ends the gap.
  kSubmitting,  // In that call.
  kSubmitted,   // After it.
  kUnknown,     // The work has no recorded call.
};

// A part of a gap.
struct IdleStretch {
  Interval time{};
  int64_t ns = 0;  // Without the profiler's pauses, and what was not recorded.
  IdleCause cause = IdleCause::kUnknown;
  uint32_t work = 0;           // That ends the gap.
  uint32_t sample = kNoEvent;  // Into Trace::slices.
};

// Of the gaps that selected work ends, in order for each GPU of a process. The samples are of the
// thread that submits that work, and of the main thread while that one has nothing to do.
void ForEachIdleStretch(const Model& model, const std::function<void(const IdleStretch&)>& visit);

}  // namespace klt::viewer
