#include "cupti_agent/windows/capture_switch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/writer/host.h"
#include "proto/failure.h"

namespace klt::agent {
namespace {

// A kernel that never ends must not keep its window from ending.
constexpr int64_t kPatienceForGpuWorkNs = 10'000'000'000;

}  // namespace

CaptureSwitch::CaptureSwitch(const RecordOptions& options, TraceWriter& writer)
    : options_(options), writer_(writer) {
  writer_.SetDormant(true);
}

void CaptureSwitch::Attach(Switchable& cuda) {
  const std::lock_guard switching(switch_mutex_);
  if (OpenSince()) cuda.Resume();
  const std::lock_guard lock(mutex_);
  cuda_ = &cuda;
}

void CaptureSwitch::Open() {
  const std::lock_guard switching(switch_mutex_);
  if (is_retired_ || OpenSince()) return;
  try {
    if (cuda_ != nullptr) cuda_->Resume();
  } catch (const Failure& failure) {
    writer_.Report({failure.code(), std::string("CUDA is not traced: ") + failure.what()});
  }
  if (options_.trace.nvtx) NvtxRecorder::Get().Resume();
  writer_.SetDormant(false);
  const std::lock_guard lock(mutex_);
  open_since_ns_ = NowNs();
  ++windows_opened_;
  if (!options_.windows.enabled()) return;
  writer_.Post([this, start_ns = *open_since_ns_](ChunkBuilder& builder) {
    builder.description().SetWindow({start_ns, 0});
    writer_.WriteChunkNow([] {});  // If the program dies now, its trace must not look whole.
  });
}

void CaptureSwitch::Close(bool for_good) {
  const std::lock_guard switching(switch_mutex_);
  const std::optional<int64_t> start_ns = OpenSince();
  if (is_retired_ || !start_ns) return;
  const int64_t end_ns = NowNs();
  if (options_.trace.nvtx) NvtxRecorder::Get().Pause(end_ns);
  if (cuda_ != nullptr) cuda_->Pause();
  writer_.SetDormant(true);
  const std::lock_guard lock(mutex_);
  open_since_ns_.reset();
  closed_.push_back({*start_ns, end_ns});
  is_closed_for_good_ = for_good;
}

void CaptureSwitch::Retire() {
  const std::lock_guard switching(switch_mutex_);
  is_retired_ = true;
  const std::lock_guard lock(mutex_);
  const std::optional<int64_t> start_ns = std::exchange(open_since_ns_, std::nullopt);
  if (start_ns && options_.windows.enabled()) closed_.push_back({*start_ns, NowNs()});
  is_closed_for_good_ = false;  // The program needs neither a word nor a signal now.
}

std::optional<int64_t> CaptureSwitch::OpenSince() {
  const std::lock_guard lock(mutex_);
  return open_since_ns_;
}

uint64_t CaptureSwitch::windows_opened() {
  const std::lock_guard lock(mutex_);
  return windows_opened_;
}

bool CaptureSwitch::AreClosedWindowsWritten() {
  const std::lock_guard lock(mutex_);
  return windows_written_ + (open_since_ns_ ? 1 : 0) == windows_opened_;
}

void CaptureSwitch::Collect(ChunkBuilder& builder, Occasion occasion) {
  const std::lock_guard lock(mutex_);
  const int64_t ready_ns = occasion == Occasion::kFinalChunk || cuda_ == nullptr
                               ? INT64_MAX
                               : std::max(cuda_->CaughtUpToNs(), NowNs() - kPatienceForGpuWorkNs);
  const size_t windows = std::erase_if(closed_, [&](Interval window) {
    if (window.end_ns <= ready_ns) builder.description().SetWindow(window);
    return window.end_ns <= ready_ns;
  });
  if (windows > 0) writer_.WriteChunkNow([this, windows] { OnWritten(windows); });
}

void CaptureSwitch::OnWritten(size_t windows) {
  std::unique_lock lock(mutex_);
  windows_written_ += windows;
  if (!is_closed_for_good_ || windows_written_ < windows_opened_) return;
  lock.unlock();
  const int signal = options_.windows.kill_signal;
  if (!options_.quiet) {
    Say(std::string("the capture has ended and is written. ") +
        (signal != 0 ? "Ending the program, as --kill asks."
                     : "The program goes on unrecorded; ending it loses nothing."));
  }
  if (signal != 0) kill(getpid(), signal);
}

}  // namespace klt::agent
