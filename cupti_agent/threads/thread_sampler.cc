#include "cupti_agent/threads/thread_sampler.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "cupti_agent/writer/host.h"
#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

constexpr int64_t kIntervalNs = 1'000'000;
constexpr int64_t kWorkerIntervalNs = 10'000'000;
constexpr int64_t kWorkerSearchIntervalNs = 50'000'000;
// A long time without CUDA calls needs few samples, and must not fill the disk.
constexpr int64_t kQuietAfterNs = 1'000'000'000;
constexpr int64_t kQuietTimeOverInterval = 200;
constexpr int64_t kLongestIntervalNs = 1'000'000'000;
constexpr int64_t kLongestSleepNs = 20'000'000;

// Each takes some descriptors.
constexpr size_t kMostThreads = 32;
constexpr size_t kMostBytesOfStacks = size_t{8} << 20;
constexpr size_t kMostWaitingSlices = 100'000;

int64_t IntervalAfter(int64_t quiet_ns) {
  return std::clamp((quiet_ns - kQuietAfterNs) / kQuietTimeOverInterval, kIntervalNs,
                    kLongestIntervalNs);
}

// Gives the thread an empty table of descriptors. The files that it opens then take no number that
// the program counts on, and the program can close all of its own at any time. Before Linux 5.9 the
// table stays shared, and PrivateDescriptor keeps the two apart as far as it can.
void LeaveProgramsDescriptors() {
  // Both are newer than glibc 2.28. The number is the same on every machine.
  constexpr int64_t kCloseRange = 436;
  constexpr uint32_t kUnshare = 2;
  syscall(kCloseRange, 0U, UINT32_MAX, kUnshare);
}

}  // namespace

ThreadSampler::Sampled::Sampled(const Caller& who)
    : SampledThread(slice::kThreadState, getpid(), who.id), caller(who) {}

ThreadSampler::ThreadSampler(const std::optional<Interpreter>& interpreter) {
  callers::Forget();
  callers::NoteThisThread(interpreter ? interpreter->ThisThread() : 0);
  if (interpreter) {
    python_.emplace(*interpreter, getpid(), kMostBytesOfStacks);
    workers_.emplace(*interpreter);
  }
  for (const char* name : {"libcuda.so", "libcudart.so", "libcupti.so", "libkernelight"}) {
    if (const auto library = LoadedLibrary::Named(name)) cuda_libraries_.push_back(*library);
  }
  thread_ = StartQuietThread("kernelight-cpu", [this] { Run(); });
}

void ThreadSampler::SetPaused(bool is_paused) {
  const std::lock_guard lock(mutex_);
  is_paused_ = is_paused;
  changed_.notify_all();
}

void ThreadSampler::Stop() {
  {
    const std::lock_guard lock(mutex_);
    is_stopped_ = true;
    changed_.notify_all();
  }
  if (thread_.joinable()) thread_.join();
}

void ThreadSampler::Run() {
  LeaveProgramsDescriptors();
  int64_t last_call_ns = NowNs();
  int64_t last_sample_ns = 0;
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    if (is_paused_) {
      changed_.wait(lock);
      last_call_ns = NowNs();
      continue;
    }
    const int64_t now_ns = NowNs();
    const int64_t interval_ns = IntervalAfter(now_ns - last_call_ns);
    if (callers::HaveCalled()) last_call_ns = now_ns;
    const int64_t left_ns = last_sample_ns + IntervalAfter(now_ns - last_call_ns) - now_ns;
    if (left_ns > 0) {
      changed_.wait_for(lock, std::chrono::nanoseconds(std::min(left_ns, kLongestSleepNs)));
      continue;
    }
    last_sample_ns = now_ns;
    lock.unlock();
    {
      const std::lock_guard samples_lock(samples_mutex_);
      for (const Caller& caller : callers::TakeNew()) Adopt(caller);
      SampleAll(interval_ns);
    }
    lock.lock();
  }
}

void ThreadSampler::Adopt(const Caller& caller) {
  if (const auto known = threads_.find(caller.id); known != threads_.end()) {
    if (caller.python_thread != 0) known->second.caller = caller;
  } else if (threads_.size() < kMostThreads) {
    threads_.try_emplace(caller.id, caller);
  }
}

void ThreadSampler::SampleAll(int64_t interval_ns) {
  if (ended_.size() > kMostWaitingSlices) dropped_ += std::exchange(ended_, {}).size();
  SampleEach(threads_, interval_ns, ended_, [&](Sampled& thread, Task::State state) {
    StateSample sample = Describe(thread, state);
    if (!thread.history.is_passing_failure()) {
      compilations_.Note(thread.last.python_stack, sample.python_stack, NowNs());
    }
    return sample;
  });
  if (!workers_) return;
  const int64_t now_ns = NowNs();
  if (now_ns >= next_worker_search_ns_) {
    std::vector<pid_t> parents = {getpid()};
    for (const auto& [id, thread] : threads_) {
      if (id != parents.front() && thread.last.python_stack != nullptr) parents.push_back(id);
    }
    workers_->Find(parents, now_ns);
    next_worker_search_ns_ = NowNs() + kWorkerSearchIntervalNs;
  }
  if (now_ns >= next_worker_sample_ns_) {
    unread_stacks_ += workers_->Sample(std::max(interval_ns, kWorkerIntervalNs), ended_);
    next_worker_sample_ns_ = now_ns + kWorkerIntervalNs;
  }
}

StateSample ThreadSampler::Describe(Sampled& thread, Task::State task_state) {
  StateSample sample{.state = NameOf(task_state)};
  const Address state = thread.caller.python_thread;
  if (!python_ && task_state == Task::State::kRunning) sample.native_stack = NativeStackOf(thread);
  if (!python_ || state == 0) return sample;
  const Interpreter& interpreter = python_->interpreter();
  Memory& memory = python_->memory();
  const bool is_blocked = task_state == Task::State::kBlocked;
  const std::optional<uintptr_t> futex = is_blocked ? thread.task.Futex() : std::nullopt;
  PythonStack stack = python_->StackOf(state, thread.history);
  if (!interpreter.IsStateOf(memory, state, thread.caller.handle)) return sample;
  if (thread.history.is_lasting_failure()) ++unread_stacks_;
  sample.python_stack = std::move(stack);
  if (futex && interpreter.IsPartOfGil(memory, state, *futex)) {
    sample.state = slice::kWaitingForGil;
  } else if (!is_blocked && sample.python_stack != nullptr &&
             interpreter.IsCollectingGarbage(memory, state)) {
    sample.state = slice::kCollectingGarbage;
  }
  return sample;
}

// Inside CUDA, the record of the call says more, and a wait that spins would fill the trace.
std::vector<uintptr_t> ThreadSampler::NativeStackOf(Sampled& thread) const {
  if (!thread.native) thread.native.emplace(thread.caller.id, kIntervalNs);
  std::vector<uintptr_t> stack = thread.native->StackSince(NowNs() - 2 * kIntervalNs);
  for (const LoadedLibrary& library : cuda_libraries_) {
    if (std::ranges::any_of(stack, [&](uintptr_t each) { return library.Holds(each); })) return {};
  }
  return stack;
}

void ThreadSampler::EndSlices() {
  for (auto& [id, thread] : threads_) {
    thread.track.End(ended_);
    thread.native.reset();
  }
  if (workers_) workers_->EndSlices(ended_);
}

void ThreadSampler::Collect(ChunkBuilder& builder, EventSource::Occasion occasion) {
  if (occasion == EventSource::Occasion::kPoll) return;
  const bool has_ended = [this] {
    const std::lock_guard lock(mutex_);
    return is_paused_ || is_stopped_;
  }();
  std::unique_lock lock(samples_mutex_);
  if (has_ended) EndSlices();
  const std::vector<StateSlice> slices = std::exchange(ended_, {});
  builder.description().CountLoss(loss::kUnreadPythonStacks, std::exchange(unread_stacks_, 0));
  builder.description().CountLoss(loss::kBacklog, std::exchange(dropped_, 0));
  lock.unlock();
  for (const StateSlice& slice : slices) Write(slice, builder);
}

void ThreadSampler::Write(const StateSlice& slice, ChunkBuilder& builder) {
  const auto& [track, time, sample] = slice;
  if (track.kind == slice::kThreadState) {
    NameThreadOnce(builder, track.thread);
  } else if (!builder.description().IsNamed(track.thread)) {
    builder.description().NameThread(track.thread, "DataLoader worker");
  }
  std::vector<StackFrame> stack;
  if (!sample.native_stack.empty()) stack = modules_.Locate(sample.native_stack);
  // Past a function that keeps no frame pointer, the addresses are no code's.
  stack.erase(std::ranges::find(stack, nullptr, &StackFrame::module), stack.end());
  builder.Add(SliceEvent{.track = track,
                         .time = time,
                         .name = sample.state,
                         .python_stack = sample.python_stack,
                         .stack = stack});
}

}  // namespace klt::agent
