#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <set>
#include <utility>

#include "cupti_agent/counters/counting.h"

namespace klt::agent {

// Makes a context the calling thread's for a while.
class InContext {
 public:
  InContext(const DriverLibrary& driver, CUcontext context);
  ~InContext();
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;

 private:
  const DriverLibrary& driver_;
  CUcontext context_;
  CUcontext previous_ = nullptr;
};

// How long to wait. It shrinks after each wait in vain, so that a program is not held up again and
// again, and grows back with each that succeeds.
class Patience {
 public:
  explicit Patience(int64_t most_ns) : most_ns_(most_ns), ns_(most_ns) {}

  int64_t ns() const { return ns_; }
  void Note(bool has_succeeded);

 private:
  const int64_t most_ns_;
  std::atomic<int64_t> ns_;
};

// For objects whose destructors would wait for a GPU that has not become idle.
template <typename Held>
void Leak(Held held) {
  new Held(std::move(held));  // NOLINT(clang-analyzer-cplusplus.NewDeleteLeaks)
}

// Waits for the GPU, but never for long: running work may be waiting for a launch that the agent
// is holding up. CUPTI's collectors synchronise without a limit as they start and stop, so they
// may be called only after kIdle. No stream capture may be open, and one thread waits at a time.
class IdleWatch {
 public:
  enum class State { kIdle, kBusy, kFaulted };
  enum class Effort { kGlance, kWait };
  enum class Others { kIgnored, kAwaited };  // The process's other contexts.

  explicit IdleWatch(const RecordingParts& parts);

  // False if the context is older than the recording. For any thread.
  bool HasSeenStartOf(CUcontext context);

  // For the work that came before a launch, as long as some of it keeps ending.
  State WaitForEarlierWork(CUcontext context, Others others = Others::kIgnored);
  // For a launch that has just been made. Callers do not wait twice for a kernel that was busy.
  State WaitForLaunch(CUcontext context) const;
  // Whether the context is idle, or has faulted.
  bool MayStopCollectors(CUcontext context, Effort effort);

 private:
  State Wait(CUcontext context, const std::function<bool()>& goes_on) const;
  State Wait(CUcontext context, int64_t patience_ns) const;

  const DriverLibrary& driver_;
  ActivityTracer& tracer_;
  Patience for_earlier_work_;

  std::mutex mutex_;
  std::set<CUcontext> contexts_;
};

}  // namespace klt::agent
