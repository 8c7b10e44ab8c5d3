#pragma once

#include <sys/types.h>

#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "common/run/clock.h"
#include "cupti_agent/threads/python_probe.h"
#include "cupti_agent/threads/state_track.h"
#include "cupti_agent/threads/task.h"

namespace klt::agent {

// A thread of the program, or the main thread of a worker.
struct SampledThread {
  SampledThread(std::string_view kind, pid_t process, pid_t thread)
      : task(process, thread), track(kind, thread) {}

  Task task;
  StateTrack track;
  PythonProbe::History history{};
  StateSample last{};
};

// Takes a sample of each, and drops those that have ended. `describe` turns a thread and its
// Task::State into a StateSample, and is spared for a thread that has not run since the last one.
template <typename Thread, typename Describe>
void SampleEach(std::map<pid_t, Thread>& threads, int64_t interval_ns,
                std::vector<StateSlice>& ended, const Describe& describe) {
  for (auto next = threads.begin(); next != threads.end();) {
    Thread& thread = next->second;
    const int64_t now_ns = NowNs();
    const Task::Reading reading = thread.task.Read(now_ns);
    if (reading.state == Task::State::kEnded) {
      thread.track.End(ended);
      next = threads.erase(next);
      continue;
    }
    ++next;
    if (reading.has_run || thread.history.is_passing_failure()) {
      StateSample sample = describe(thread, reading.state);
      if (thread.history.is_passing_failure()) continue;
      thread.last = std::move(sample);
    }
    thread.track.Add(thread.last, now_ns, interval_ns, ended);
  }
}

}  // namespace klt::agent
