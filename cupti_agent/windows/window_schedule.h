#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include "cupti_agent/windows/capture_switch.h"
#include "cupti_agent/windows/remote_control.h"

namespace klt::agent {

// Decides when capture windows open and close: by the clock, the program's capture ranges, or
// `kernelight ctl`. Thread-safe.
class WindowSchedule {
 public:
  // --delay counts from `run_start_ns`. Throws Failure.
  WindowSchedule(const RecordOptions& options, int64_t run_start_ns, CaptureSwitch& capture,
                 const std::string& trace_path);
  ~WindowSchedule() { Stop(); }

  // The calls that close a window return once it is in the file, or they have waited long enough.
  // NVTX ranges of one name can nest and overlap: the window lasts until all have ended.
  void OnNvtxRange(bool begins);
  // cudaProfilerStart and cudaProfilerStop do not nest.
  void OnProfilerCall(bool starts);

  // After this the switch is not touched again.
  void Stop();
  void CloseDescriptorsAfterFork();

 private:
  void BeginRange();
  void EndRange(std::unique_lock<std::mutex>& lock);
  void AwaitWindow(std::unique_lock<std::mutex>& lock);
  bool IsInLastWindow();
  // Returns when it must be called again.
  int64_t FollowClock();
  void Run();

  const WindowOptions options_;
  const bool is_quiet_;
  const int64_t earliest_ns_;
  CaptureSwitch& capture_;
  std::unique_ptr<RemoteControl> remote_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_stopped_ = false;
  bool has_told_of_later_ranges_ = false;
  uint64_t open_ranges_ = 0;
  int64_t patience_ns_;            // For the GPU work of the next window that a call closes.
  uint64_t abandoned_window_ = 0;  // The last one that the disk did not take in time.
  std::thread thread_;
};

}  // namespace klt::agent
