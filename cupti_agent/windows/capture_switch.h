#pragma once

#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "cupti_agent/writer/trace_writer.h"
#include "proto/record_options.h"

namespace klt::agent {

// What a capture window turns on and off besides NVTX.
class Switchable {
 public:
  virtual ~Switchable() = default;
  virtual void Resume() = 0;  // Throws Failure.
  virtual void Pause() = 0;
  // The windows that ended by then have all their events in the trace. For the writer's thread.
  virtual int64_t CaughtUpToNs() const = 0;
};

// Turns a recording on and off, and keeps the trace's list of windows. A recording that has no
// windows is turned on once. Thread-safe.
//
// A window begins after everything is on, and ends before anything is off, so nothing inside it is
// missed. Readers drop what was recorded in the moments around it.
class CaptureSwitch : public EventSource {
 public:
  CaptureSwitch(const RecordOptions& options, TraceWriter& writer);

  // CUDA may start at any time, inside a window or not. Throws Failure.
  void Attach(Switchable& cuda);

  // Each does nothing if the switch is already so. Neither waits for the GPU or the disk.
  void Open();
  void Close(bool for_good);
  // The recording ends, and with it an open window. CUDA is left as it is.
  void Retire();

  // Nothing while closed.
  std::optional<int64_t> OpenSince();
  uint64_t windows_opened();

  bool AreClosedWindowsWritten();

  void Collect(ChunkBuilder& builder, Occasion occasion) override;

 private:
  void OnWritten(size_t windows);

  const RecordOptions options_;
  TraceWriter& writer_;

  // Held while CUPTI is switched, which can wait for a replay.
  std::mutex switch_mutex_;
  bool is_retired_ = false;

  // Taken after switch_mutex_, and never held for long.
  std::mutex mutex_;
  Switchable* cuda_ = nullptr;
  std::optional<int64_t> open_since_ns_;
  std::vector<Interval> closed_;  // Their ends are not in the trace yet.
  bool is_closed_for_good_ = false;
  uint64_t windows_opened_ = 0;
  uint64_t windows_written_ = 0;
};

}  // namespace klt::agent
