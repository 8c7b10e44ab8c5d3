#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <tuple>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/instruction_table.h"
#include "cupti_agent/counters/launch.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/tracing/activity_tracer.h"

namespace klt::agent {

// Where a launch cannot run again, later launches of the same kernel stand in for it: one for the
// stall samples, one for the counts by instruction, and one for each counter pass.
// Only Wants and NoteStream may be called while the gate is open.
//
// All later GPU work queues behind a stand-in, and CUPTI offers no way out of that. So a kernel
// gets stand-ins only if it has ended by itself before. One that talks to peers may wait for
// another stream at one launch and not at the next, so it gets them only while there is no other
// stream.
class LaterLaunches {
 public:
  LaterLaunches(const CudaAccess& cuda, const MetricSet& set, CubinStore* cubins,
                CounterOutput& output)
      : cuda_(cuda), set_(set), cubins_(cubins), output_(output) {}

  // For a launch that has ended by itself. `counters` lacks only the values. `why` it was not
  // replayed is empty if the user has asked for that.
  void Add(const ChosenLaunch& chosen, int64_t duration_ns, CountersEvent counters,
           const std::string& why);
  // For each launch.
  void NoteStream(const Launch& launch);
  bool Wants(const ChosenLaunch& chosen);
  bool empty();

  // These surround a launch that is wanted. If Begin returns true, Note follows once the launch has
  // been made, and End once the kernel has ended.
  bool Begin(const ChosenLaunch& chosen, ProfiledGpu& gpu, ActivityTracer::ReplayScope& scope);
  void Note(const ChosenLaunch& chosen, ActivityTracer::ReplayScope& scope);
  void End(const ChosenLaunch& chosen, ProfiledGpu& gpu);
  // In place of End. Returns what stops the collector, for when the context is idle.
  std::function<void()> Abandon(const ChosenLaunch& chosen, ProfiledGpu& gpu, bool gives_kernel_up);

  // Writes what is incomplete, and says which kernels were not replayed or lack counters.
  std::vector<Notice> Finish();

 private:
  using Key = std::tuple<std::string, uint32_t, CUcontext, Dim3, Dim3, uint32_t>;
  struct Job {
    int64_t duration_ns = 0;
    std::deque<InstructionMethod> methods{};  // They come before the passes.
    CountersEvent counters{};
    RangeProfiler::Progress progress{};
    bool involves_peers = false;
  };

  static Key KeyOf(const ChosenLaunch& chosen);
  bool MayGoOn(const Job& job) const { return !job.involves_peers || !has_several_streams_; }
  // These return true if the job is over.
  bool EndPass(Job& job, ProfiledGpu& gpu);
  // Gives up the job's next step.
  bool Fail(Job& job, ProfiledGpu& gpu, const Failure& failure);
  void WriteWhatIsKnown(Job& job);

  const CudaAccess& cuda_;
  const MetricSet& set_;
  CubinStore* cubins_;
  CounterOutput& output_;
  std::unique_ptr<InstructionCollector> collector_;  // Between Begin and End.

  std::mutex mutex_;
  std::map<Key, Job> jobs_;
  std::map<std::string, std::set<std::string>> names_by_reason_;
  std::map<CUcontext, CUstream> first_streams_;
  bool has_several_streams_ = false;
};

}  // namespace klt::agent
