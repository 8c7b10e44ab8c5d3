#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/graph_aliases.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/graph_record_switch.h"
#include "cupti_agent/tracing/sample_schedule.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// Has the nodes of some launches of each CUDA graph recorded, while the others are recorded whole.
//
// Once CUPTI 13.0 has recorded the nodes of an executable graph, its later whole launches stay some
// 4% slower, and overwrite the times of those records. So each graph is instantiated twice, and a
// sampled launch runs the twin. A graph that has no twin, or that an update has made differ from
// it, is recorded by node from then on.
class GraphSampler {
 public:
  struct Parts {
    const CudaAccess& cuda;
    GraphAliases& aliases;
    TraceWriter& writer;
    const std::atomic<bool>& is_paused;
    std::function<void(CUgraph, CUgraphExec)> on_twin;
  };

  GraphSampler(const Parts& parts, Subscription& subscription, uint32_t period);

 private:
  struct Graph {
    SampleSchedule schedule;
    CUgraphExec twin = nullptr;
    CUevent end = nullptr;
    bool is_by_node = true;
    bool is_due = false;
    // Of its last launch.
    std::optional<StreamKey> stream{};
    bool is_end_recorded = false;
  };

  // A launch that a thread is in.
  struct Launch {
    std::shared_ptr<Graph> graph{};
    CUstream handle = nullptr;
    StreamKey stream{};
    bool runs_twin = false;
  };

  void AddTwin(CUpti_CallbackId id, const CUpti_CallbackData& call);
  void NoteUpdate(const CUpti_CallbackData& call);
  void DestroyTwin(const CUpti_CallbackData& call);
  std::shared_ptr<Graph> Find(const CUpti_CallbackData& call);
  Launch BeginLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call);
  bool MayRunTwin(const Launch& launch);
  bool RecordEnd(const Launch& launch);
  void EndLaunch(const Launch& launch, const CUpti_CallbackData& call);
  void Tell(const std::string& message);

  const Parts parts_;
  const DriverLibrary& driver_;
  const uint32_t period_;
  GraphRecordSwitch switch_;
  std::atomic<bool> has_told_of_samples_ = false;

  // A Graph itself needs no lock: CUDA lets only one thread at a time use a graph.
  std::mutex mutex_;
  std::map<CUgraphExec, std::shared_ptr<Graph>> graphs_;
  std::set<std::string> told_;
};

}  // namespace klt::agent
