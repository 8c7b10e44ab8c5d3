#include "cupti_agent/threads/workers.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "common/run/clock.h"
#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

// Each takes a descriptor.
constexpr size_t kMostWorkers = 32;
constexpr size_t kMostStackBytesOfWorker = size_t{512} << 10;
// A forked worker is at work at once, and a spawned one after it has imported PyTorch. A child that
// is much older will hardly become one.
constexpr int64_t kAgeOverPause = 8;
constexpr int64_t kLongestPauseNs = 10'000'000'000;

}  // namespace

Workers::Worker::Worker(pid_t process, std::unique_ptr<PythonProbe> python, Address thread)
    : SampledThread(slice::kWorkerState, process, process),
      probe(std::move(python)),
      main_thread(thread) {}

void Workers::Find(std::span<const pid_t> threads, int64_t now_ns) {
  std::map<pid_t, Candidate> kept;
  for (const pid_t thread : threads) {
    for (const pid_t child : Task::ChildrenOf(getpid(), thread)) {
      if (workers_.contains(child)) continue;
      Consider(child, now_ns, kept);
      for (const pid_t grandchild : Task::ChildrenOf(child, child)) {
        if (!workers_.contains(grandchild)) Consider(grandchild, now_ns, kept);
      }
    }
  }
  candidates_ = std::move(kept);
}

void Workers::Consider(pid_t process, int64_t now_ns, std::map<pid_t, Candidate>& kept) {
  Candidate candidate = candidates_.try_emplace(process, now_ns, now_ns).first->second;
  if (now_ns >= candidate.next_look_ns && workers_.size() < kMostWorkers) {
    AddIfWorker(process);
    candidate.next_look_ns =
        now_ns + std::min((now_ns - candidate.found_ns) / kAgeOverPause, kLongestPauseNs);
  }
  kept[process] = candidate;
}

void Workers::AddIfWorker(pid_t process) {
  const std::optional<Interpreter> interpreter = interpreter_.InProcess(process);
  if (!interpreter) return;
  auto probe = std::make_unique<PythonProbe>(*interpreter, process, kMostStackBytesOfWorker);
  const Address thread = interpreter->OldestThread(probe->memory());
  if (probe->IsInWorkerLoop(thread))
    workers_.try_emplace(process, process, std::move(probe), thread);
}

uint64_t Workers::Sample(int64_t interval_ns, std::vector<StateSlice>& ended) {
  uint64_t unread = 0;
  SampleEach(workers_, interval_ns, ended, [&](Worker& worker, Task::State state) {
    PythonProbe& probe = *worker.probe;
    StateSample sample{NameOf(state), probe.StackOf(worker.main_thread, worker.history)};
    // A process that is ending has given its memory up.
    if (worker.history.is_lasting_failure() && probe.interpreter().IsReadable(probe.memory())) {
      ++unread;
    }
    if (state != Task::State::kBlocked &&
        probe.interpreter().IsCollectingGarbage(probe.memory(), worker.main_thread)) {
      sample.state = slice::kCollectingGarbage;
    }
    return sample;
  });
  return unread;
}

void Workers::EndSlices(std::vector<StateSlice>& ended) {
  for (auto& [process, worker] : workers_) worker.track.End(ended);
}

}  // namespace klt::agent
