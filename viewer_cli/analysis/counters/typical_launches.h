// What `record --top` replays.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "common/options/launch_choice.h"
#include "common/options/record_options.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct TypicalLaunches {
  std::vector<PickedLaunch> picks{};  // The costliest kernel first.
  double share_of_kernel_time = 0;
};

// One launch of each of the `count` costliest kernels that can be replayed and that `options` lets
// pass by name and device. It is the one nearest to the median in the later half of its launches,
// which leaves out warm-up and autotuning. Fails if there is none.
absl::StatusOr<TypicalLaunches> PickTypicalLaunches(const Trace& trace, uint64_t count,
                                                    const CounterOptions& options);

}  // namespace klt::viewer
