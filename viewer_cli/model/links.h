// Which call submitted each piece of GPU work. Links are of the whole trace, whatever is
// selected.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

class CallLinks {
 public:
  explicit CallLinks(const Trace& trace);

  // These give the id of a call, or kNoEvent. Some tools record a runtime call and the driver call
  // inside it under one correlation; the outer one counts.
  uint32_t CallOf(uint32_t work) const { return calls_of_work_[work]; }
  // Whoever asks in order saves the search by keeping `guess`.
  uint32_t Find(CallKey key, size_t& guess) const;
  uint32_t Find(CallKey key) const {
    size_t guess = 0;
    return Find(key, guess);
  }

 private:
  struct NumberedCall {
    uint64_t correlation = 0;
    uint32_t call = 0;

    constexpr auto Fields() { return std::tie(correlation, call); }
  };

  std::vector<Packed<NumberedCall>> by_process_;  // Each by correlation.
  Packed<uint32_t> calls_of_work_;
};

// The ids of the work that has a call, in the order of the calls.
Packed<uint32_t> WorkInOrderOfCalls(const Trace& trace, const CallLinks& links);

}  // namespace klt::viewer
