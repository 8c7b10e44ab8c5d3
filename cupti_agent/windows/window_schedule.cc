#include "cupti_agent/windows/window_schedule.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// The socket is polled: the program may close its descriptor, so no thread may block on it.
constexpr int64_t kControlPollNs = 20'000'000;
constexpr int64_t kLongestSleepNs = 3'600'000'000'000;

// A kernel of the window may be waiting for work that the closing thread has yet to submit, and
// nothing tells that from a slow kernel. A program that does it once will do it in every window, so
// the patience shrinks each time that it runs out.
constexpr int64_t kFirstPatienceNs = 5'000'000'000;
constexpr int64_t kLeastPatienceNs = 20'000'000;
constexpr int64_t kPatienceForDiskNs = 2'000'000'000;
constexpr int64_t kShortestPollNs = 100'000;

}  // namespace

WindowSchedule::WindowSchedule(const RecordOptions& options, int64_t run_start_ns,
                               CaptureSwitch& capture, const std::string& trace_path)
    : options_(options.windows),
      is_quiet_(options.quiet),
      earliest_ns_(run_start_ns + options_.delay_ns),
      capture_(capture),
      patience_ns_(kFirstPatienceNs) {
  if (options_.trigger == Trigger::kControl) {
    remote_ = std::make_unique<RemoteControl>(capture, trace_path);
  }
  // Here, so that a window that is due holds the call that started the recording.
  FollowClock();
  if (remote_ != nullptr || options_.delay_ns > 0 || options_.duration_ns) {
    thread_ = StartQuietThread("kernelight-ctl", [this] { Run(); });
  }
}

void WindowSchedule::OnNvtxRange(bool begins) {
  std::unique_lock lock(mutex_);
  if (begins) {
    ++open_ranges_;
    BeginRange();
  } else if (open_ranges_ > 0 && --open_ranges_ == 0) {
    EndRange(lock);
  }
}

void WindowSchedule::OnProfilerCall(bool starts) {
  std::unique_lock lock(mutex_);
  starts ? BeginRange() : EndRange(lock);
}

void WindowSchedule::BeginRange() {
  if (is_stopped_ || NowNs() < earliest_ns_ || capture_.OpenSince()) return;
  if (!IsInLastWindow()) {
    capture_.Open();
    changed_.notify_all();
  } else if (options_.max_ranges == 1 && !is_quiet_ &&
             !std::exchange(has_told_of_later_ranges_, true)) {
    Say("only the first capture range is recorded. For all, add --capture-range-end repeat.");
  }
}

void WindowSchedule::EndRange(std::unique_lock<std::mutex>& lock) {
  if (is_stopped_ || !options_.ends_with_range) return;
  if (capture_.Close(IsInLastWindow(), patience_ns_)) AwaitWindow(lock);
}

// Polls, so that nothing of the session is in use when Stop returns.
void WindowSchedule::AwaitWindow(std::unique_lock<std::mutex>& lock) {
  if (capture_.windows_written() < abandoned_window_) return;  // The disk still stalls.
  const uint64_t window = capture_.windows_opened();
  const int64_t patience_ns = patience_ns_;
  const int64_t start_ns = NowNs();
  while (!is_stopped_ && capture_.windows_written() < window) {
    const int64_t waited_ns = NowNs() - start_ns;
    if (waited_ns > patience_ns + kPatienceForDiskNs) {
      abandoned_window_ = window;
      break;
    }
    capture_.HurryWriter();
    changed_.wait_for(
        lock, std::chrono::nanoseconds(std::clamp(waited_ns / 8, kShortestPollNs, kControlPollNs)));
  }
  if (NowNs() - start_ns >= patience_ns) patience_ns_ = std::max(patience_ns / 4, kLeastPatienceNs);
}

// Or past it.
bool WindowSchedule::IsInLastWindow() {
  return options_.trigger != Trigger::kControl &&
         capture_.windows_opened() >= (options_.has_range() ? options_.max_ranges : 1);
}

int64_t WindowSchedule::FollowClock() {
  const int64_t now_ns = NowNs();
  const int64_t never_ns = now_ns + kLongestSleepNs;
  const auto end_of = [&](int64_t start_ns) {
    return options_.duration_ns ? start_ns + *options_.duration_ns : never_ns;
  };
  const bool is_timed = options_.trigger == Trigger::kClock;
  if (is_timed && capture_.windows_opened() == 0) {
    if (options_.delay_ns > 0 && now_ns < earliest_ns_) return std::min(earliest_ns_, never_ns);
    if (now_ns < end_of(earliest_ns_)) capture_.Open();
  }
  const std::optional<int64_t> open_since_ns = capture_.OpenSince();
  if (!open_since_ns) return never_ns;
  // The processes of a run share a timed window, however late each began to record.
  const int64_t end_ns = end_of(is_timed ? earliest_ns_ : *open_since_ns);
  if (now_ns < end_ns) return std::min(end_ns, never_ns);
  capture_.Close(IsInLastWindow());
  return never_ns;
}

void WindowSchedule::Run() {
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    if (remote_ != nullptr) remote_->Serve();
    int64_t sleep_ns = FollowClock() - NowNs();
    if (remote_ != nullptr) sleep_ns = std::min(sleep_ns, kControlPollNs);
    changed_.wait_for(lock, std::chrono::nanoseconds(sleep_ns));
  }
}

void WindowSchedule::Stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
  remote_.reset();
}

void WindowSchedule::CloseDescriptorsAfterFork() {
  if (remote_ != nullptr) remote_->Close();
}

}  // namespace klt::agent
