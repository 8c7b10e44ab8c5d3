#include "viewer_cli/commands/progress_line.h"

#include <absl/strings/str_cat.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <iostream>
#include <system_error>
#include <utility>

#include "viewer_cli/trace/progress.h"

namespace klt::viewer {
namespace {

constexpr std::chrono::seconds kSilence{2};
constexpr std::chrono::milliseconds kPeriod{200};
constexpr const char* kEraseLine = "\r\033[K";

bool IsInForeground() { return tcgetpgrp(STDERR_FILENO) == getpgrp(); }

}  // namespace

ProgressLine::ProgressLine() {
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    thread_ = std::thread([this] { Show(); });
  } catch (const std::system_error&) {
    return;  // There is no room for a thread.
  }
  struct stat output {};
  if (fstat(STDOUT_FILENO, &output) != 0 || !S_ISREG(output.st_mode)) {
    std::cout.tie(before_results_.stream());
  }
  std::cerr.tie(before_messages_.stream());
}

ProgressLine::~ProgressLine() {
  if (!thread_.joinable()) return;
  Erase(/*is_final=*/true);
  thread_.join();
  std::cout.tie(nullptr);
  std::cerr.tie(&std::cout);
}

int ProgressLine::Eraser::sync() {
  line_.Erase(is_final_);
  if (!is_final_) std::cout.rdbuf()->pubsync();  // As std::cerr's usual tie does.
  return 0;
}

void ProgressLine::Erase(bool is_final) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(is_shown_, false)) std::fputs(kEraseLine, stderr);
  was_interrupted_ = true;
  if (is_final && !std::exchange(has_ended_, true)) ended_.notify_all();
}

void ProgressLine::Show() {
  const auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  for (auto next = start + kSilence; !ended_.wait_until(lock, next, [this] { return has_ended_; });
       next = std::chrono::steady_clock::now() + kPeriod) {
    // A message is written in pieces, and must not be cut.
    if (std::exchange(was_interrupted_, false) || !IsInForeground()) continue;
    const bool reads_ranks = reading_progress.ranks > 0;
    const uint64_t total = reads_ranks ? reading_progress.ranks : reading_progress.total;
    const uint64_t done = reads_ranks ? reading_progress.ranks_done : reading_progress.done;
    const std::string doing =
        total > 0 ? absl::StrCat("reading, ", 100 * std::min(done, total) / total, "%") : "working";
    const auto seconds = std::chrono::floor<std::chrono::seconds>(next - start).count();
    std::fputs(absl::StrCat(kEraseLine, "kernelight: ", doing, " (", seconds, " s)").c_str(),
               stderr);
    is_shown_ = true;
  }
}

}  // namespace klt::viewer
