#pragma once

#include <atomic>
#include <cstdint>

namespace klt::agent {

// What each thread did on entering its outermost watched call, to be undone on leaving it. A
// recording can end in between, so what an earlier owner left on a thread is not seen.
class CallStates {
 public:
  template <typename State>
  State& Get() const {
    thread_local uint64_t owner = 0;
    thread_local State state;
    if (owner != id_) state = {};
    owner = id_;
    return state;
  }

 private:
  static inline std::atomic<uint64_t> last_id_ = 0;
  uint64_t id_ = ++last_id_;
};

}  // namespace klt::agent
