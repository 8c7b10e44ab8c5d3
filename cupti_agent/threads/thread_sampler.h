#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "cupti_agent/python/loaded_library.h"
#include "cupti_agent/threads/callers.h"
#include "cupti_agent/threads/compilations.h"
#include "cupti_agent/threads/native_probe.h"
#include "cupti_agent/threads/python_probe.h"
#include "cupti_agent/threads/sampled_thread.h"
#include "cupti_agent/threads/state_track.h"
#include "cupti_agent/threads/task.h"
#include "cupti_agent/threads/workers.h"
#include "cupti_agent/tracing/module_map.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Samples what the threads that call CUDA do, from a thread of its own. It sends them no signal,
// which would interrupt their system calls. Thread-safe.
class ThreadSampler {
 public:
  // With an interpreter, samples have Python stacks, and workers are sampled too. Without one they
  // have native stacks. It begins paused.
  explicit ThreadSampler(const std::optional<Interpreter>& interpreter);
  ~ThreadSampler() { Stop(); }
  ThreadSampler(const ThreadSampler&) = delete;
  ThreadSampler& operator=(const ThreadSampler&) = delete;

  void SetPaused(bool is_paused);
  void Stop();
  Compilations& compilations() { return compilations_; }
  void Collect(ChunkBuilder& builder, EventSource::Occasion occasion);

 private:
  struct Sampled : SampledThread {
    explicit Sampled(const Caller& who);

    Caller caller;
    std::optional<NativeProbe> native{};
  };

  void Run();
  void Adopt(const Caller& caller);
  void SampleAll(int64_t interval_ns);
  StateSample Describe(Sampled& thread, Task::State task_state);
  std::vector<uintptr_t> NativeStackOf(Sampled& thread) const;
  void EndSlices();
  void Write(const StateSlice& slice, ChunkBuilder& builder);

  std::vector<LoadedLibrary> cuda_libraries_;
  Compilations compilations_;

  // Owned by the writer's thread.
  ModuleMap modules_;

  std::mutex mutex_;  // Never held for long, since the program's threads take it.
  std::condition_variable changed_;
  bool is_paused_ = true;
  bool is_stopped_ = false;

  std::mutex samples_mutex_;
  std::optional<PythonProbe> python_;
  std::optional<Workers> workers_;
  std::map<pid_t, Sampled> threads_;
  int64_t next_worker_sample_ns_ = 0;
  int64_t next_worker_search_ns_ = 0;
  std::vector<StateSlice> ended_;
  uint64_t unread_stacks_ = 0;
  uint64_t dropped_ = 0;

  std::thread thread_;
};

}  // namespace klt::agent
