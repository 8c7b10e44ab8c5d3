#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

struct StateSample {
  std::string_view state{};  // One of slice_kinds.h.
  PythonStack python_stack{};
  std::vector<uintptr_t> native_stack{};
};

struct StateSlice {
  SliceTrack track{};
  Interval time{};
  StateSample sample{};
};

// Joins one thread's samples into slices. A sample stands for the time up to halfway to its
// neighbours, unless a sample that was due between them is missing.
class StateTrack {
 public:
  StateTrack(std::string_view kind, uint32_t thread) : track_{.kind = kind, .thread = thread} {}

  // Both append the slice that has ended, if any. `interval_ns` is how far apart samples should be.
  void Add(StateSample sample, int64_t now_ns, int64_t interval_ns, std::vector<StateSlice>& ended);
  void End(std::vector<StateSlice>& ended);

 private:
  const SliceTrack track_;
  std::optional<StateSlice> open_;
  bool is_first_ = true;  // `open_` does not continue the slice before it.
};

}  // namespace klt::agent
