#include "cupti_agent/windows/capture_switch.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <utility>

#include "common/base/failure.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// --kill costs the work that is still running, so it waits longer than anything else.
constexpr int64_t kPatienceBeforeKillNs = 30'000'000'000;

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

bool CaptureSwitch::Close(bool for_good, int64_t patience_ns) {
  const std::lock_guard switching(switch_mutex_);
  const std::optional<int64_t> start_ns = OpenSince();
  if (is_retired_ || !start_ns) return false;
  const int64_t end_ns = NowNs();
  if (options_.trace.nvtx) NvtxRecorder::Get().Pause(end_ns);
  if (cuda_ != nullptr) cuda_->Pause();
  writer_.SetDormant(true);
  const std::lock_guard lock(mutex_);
  open_since_ns_.reset();
  closed_.push_back({{*start_ns, end_ns}, patience_ns});
  if (for_good) closed_for_good_ns_ = end_ns;
  return true;
}

void CaptureSwitch::Retire() {
  const std::lock_guard switching(switch_mutex_);
  is_retired_ = true;
  const std::lock_guard lock(mutex_);
  const std::optional<int64_t> start_ns = std::exchange(open_since_ns_, std::nullopt);
  if (start_ns && options_.windows.enabled()) closed_.push_back({{*start_ns, NowNs()}, 0});
  closed_for_good_ns_.reset();  // The program needs neither a word nor a signal now.
}

std::optional<int64_t> CaptureSwitch::OpenSince() {
  const std::lock_guard lock(mutex_);
  return open_since_ns_;
}

uint64_t CaptureSwitch::windows_opened() {
  const std::lock_guard lock(mutex_);
  return windows_opened_;
}

uint64_t CaptureSwitch::windows_written() {
  const std::lock_guard lock(mutex_);
  return windows_written_;
}

bool CaptureSwitch::AreClosedWindowsWritten() {
  const std::lock_guard lock(mutex_);
  return windows_written_ + (open_since_ns_ ? 1 : 0) == windows_opened_;
}

void CaptureSwitch::Collect(ChunkBuilder& builder, Occasion occasion) {
  const std::lock_guard lock(mutex_);
  const int64_t now_ns = NowNs();
  const int64_t caught_up_ns =
      occasion == Occasion::kFinalChunk || cuda_ == nullptr ? INT64_MAX : cuda_->CaughtUpToNs();
  size_t ready = 0;
  for (size_t i = 0; i < closed_.size(); ++i) {
    const int64_t end_ns = closed_[i].time.end_ns;
    if (end_ns <= caught_up_ns || now_ns - end_ns >= closed_[i].patience_ns) ready = i + 1;
  }
  for (size_t i = 0; i < ready; ++i) builder.description().SetWindow(closed_[i].time);
  closed_.erase(closed_.begin(), closed_.begin() + static_cast<ptrdiff_t>(ready));

  if (closed_for_good_ns_ && *closed_for_good_ns_ <= caught_up_ns) {
    closed_for_good_ns_.reset();
    writer_.WriteChunkNow([this] { AnnounceEnd(); });
  } else if (closed_for_good_ns_ && options_.windows.kill_signal != 0 &&
             now_ns - *closed_for_good_ns_ >= kPatienceBeforeKillNs) {
    closed_for_good_ns_.reset();
    cuda_->GiveUpOnUnfinishedWork();
    writer_.WriteChunkNow([this] { AnnounceEnd(); });
  }
  if (ready == 0) return;
  writer_.WriteChunkNow([this, ready] {
    const std::lock_guard written(mutex_);
    windows_written_ += ready;
  });
}

void CaptureSwitch::AnnounceEnd() const {
  const int signal = options_.windows.kill_signal;
  if (!options_.quiet) {
    Say(std::string("the capture has ended and is written. ") +
        (signal != 0 ? "Ending the program, as --kill asks."
                     : "The program goes on unrecorded; ending it loses nothing."));
  }
  if (signal != 0) kill(getpid(), signal);
}

}  // namespace klt::agent
