#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "common/options/record_options.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// What a capture window turns on and off besides NVTX.
class Switchable {
 public:
  virtual ~Switchable() = default;
  virtual void Resume() = 0;  // Throws Failure.
  virtual void Pause() = 0;
  // The windows that ended by then have all their events in the trace. For the writer's thread.
  virtual int64_t CaughtUpToNs() const = 0;
  // The next chunk has it without times. For the writer's thread.
  virtual void GiveUpOnUnfinishedWork() = 0;
};

// Turns a recording on and off, and keeps the trace's list of windows. A recording that has no
// windows is turned on once. Thread-safe.
//
// A window begins after everything is on, and ends before anything is off, so nothing inside it is
// missed. Readers drop what was recorded in the moments around it.
class CaptureSwitch : public EventSource {
 public:
  // A kernel that never ends must not keep its window from ending.
  static constexpr int64_t kPatienceForGpuWorkNs = 10'000'000'000;

  CaptureSwitch(const RecordOptions& options, TraceWriter& writer);

  // CUDA may start at any time, inside a window or not. Throws Failure.
  void Attach(Switchable& cuda);

  // Each does nothing if the switch is already so. Neither waits for the GPU or the disk.
  void Open();
  // The window is written once its GPU work has ended, or else after `patience_ns` as far as it
  // has come. The rest then follows as it ends. Returns whether a window was open.
  bool Close(bool for_good, int64_t patience_ns = kPatienceForGpuWorkNs);
  // The recording ends, and with it an open window. CUDA is left as it is.
  void Retire();

  // Nothing while closed.
  std::optional<int64_t> OpenSince();
  uint64_t windows_opened();

  uint64_t windows_written();
  bool AreClosedWindowsWritten();
  void HurryWriter() { writer_.Hurry(); }

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

 private:
  struct ClosedWindow {
    Interval time;
    int64_t patience_ns;
  };

  void AnnounceEnd() const;

  const RecordOptions options_;
  TraceWriter& writer_;

  // Held while CUPTI is switched, which can wait for a replay.
  std::mutex switch_mutex_;
  bool is_retired_ = false;

  // Taken after switch_mutex_, and never held for long.
  std::mutex mutex_;
  Switchable* cuda_ = nullptr;
  std::optional<int64_t> open_since_ns_;
  std::vector<ClosedWindow> closed_;           // Their ends are not in the trace yet.
  std::optional<int64_t> closed_for_good_ns_;  // Until that has been announced.
  uint64_t windows_opened_ = 0;
  uint64_t windows_written_ = 0;
};

}  // namespace klt::agent
