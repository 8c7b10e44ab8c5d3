#include "cupti_agent/threads/task.h"

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "common/base/text.h"
#include "cupti_agent/writer/host.h"
#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

using Line = std::array<char, 128>;

std::string FolderOf(pid_t process, pid_t thread) {
  return "/proc/" + std::to_string(process) + "/task/" + std::to_string(thread) + "/";
}

// Kept open: opening a file a thousand times a second would race with a program that closes a
// descriptor to get its number back.
void Open(const std::string& path, PrivateDescriptor& file) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor >= 0) file.Adopt(descriptor);
}

std::string_view ReadStart(const PrivateDescriptor& file, Line& line) {
  const ssize_t size = file.IsOurs() ? pread(file.number(), line.data(), line.size() - 1, 0) : 0;
  return {line.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// As pthread_getcpuclockid makes it, which needs a handle that is valid only while the thread
// lives.
clockid_t ClockOfThread(pid_t thread) {
  constexpr uint32_t kSchedulersClockOfThread = 6;
  return static_cast<clockid_t>(~static_cast<uint32_t>(thread) << 3 | kSchedulersClockOfThread);
}

// A sandbox may count CPU time in ticks of 10 ms, by which a running thread would seem to stand.
bool IsCpuTimeExact() {
  static const bool kIsExact = [] {
    const int64_t first_ns = ReadClockNs(CLOCK_THREAD_CPUTIME_ID);
    return ReadClockNs(CLOCK_THREAD_CPUTIME_ID) != first_ns;
  }();
  return kIsExact;
}

}  // namespace

Task::Task(pid_t process, pid_t thread) : folder_(FolderOf(process, thread)) {
  if (process == getpid()) {
    clock_ = ClockOfThread(thread);
  } else {
    clock_getcpuclockid(process, &clock_);
  }
  Open(folder_ + "stat", stat_);
}

Task::Reading Task::Read(int64_t now_ns) {
  // The clock costs a tenth of the file. It misses only that a thread which has woken up waits for
  // a core.
  constexpr int64_t kLongIdleNs = 20'000'000;
  constexpr int64_t kIdleOverPause = 8;
  constexpr int64_t kLongestIdleNs = 1'000'000'000;
  const int64_t idle_ns = std::min(now_ns - last_run_ns_, kLongestIdleNs);
  if (idle_ns > kLongIdleNs && now_ns - last_read_ns_ < idle_ns / kIdleOverPause &&
      ReadClockNs(clock_) == last_cpu_ns_) {
    return {State::kBlocked, false};
  }

  Line line{};
  // "ID (NAME) STATE ...", where the name may hold anything.
  const std::string_view stat = ReadStart(stat_, line);
  const size_t name_end = stat.rfind(") ");
  const char state = name_end != stat.npos ? line[name_end + 2] : 'X';
  if (state == 'X' || state == 'Z') return {};
  const int64_t cpu_ns = ReadClockNs(clock_);
  const int64_t used_ns = cpu_ns - std::exchange(last_cpu_ns_, cpu_ns);
  const int64_t passed_ns = now_ns - std::exchange(last_read_ns_, now_ns);
  const bool was_runnable = std::exchange(was_runnable_, state == 'R');
  const bool has_run = state == 'R' || was_runnable || used_ns != 0 || !IsCpuTimeExact();
  if (has_run) last_run_ns_ = now_ns;
  if (state != 'R') return {State::kBlocked, has_run};
  // The kernel has one letter for a thread that runs and one that waits for a core.
  const bool is_preempted = was_runnable && used_ns < passed_ns / 4 && IsCpuTimeExact();
  return {is_preempted ? State::kPreempted : State::kRunning};
}

std::optional<uintptr_t> Task::Futex() {
  if (!std::exchange(has_opened_syscall_, true)) Open(folder_ + "syscall", syscall_);
  Line line{};
  ReadStart(syscall_, line);
  char* arguments = nullptr;
  if (std::strtol(line.data(), &arguments, 10) != SYS_futex) return std::nullopt;
  return std::strtoull(arguments, nullptr, 16);
}

std::vector<pid_t> Task::ChildrenOf(pid_t process, pid_t thread) {
  const std::string list = ReadSmallFile(FolderOf(process, thread) + "children");
  std::vector<pid_t> children;
  for (const std::string_view word : SplitList(list, " ")) {
    if (const auto child = ParseCount(word)) children.push_back(static_cast<pid_t>(*child));
  }
  return children;
}

std::string_view NameOf(Task::State state) {
  if (state == Task::State::kRunning) return slice::kRunning;
  return state == Task::State::kPreempted ? slice::kPreempted : slice::kBlocked;
}

}  // namespace klt::agent
