#include "cupti_agent/tracing/graph_sampler.h"

#include <utility>

#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/cupti/graph_calls.h"
#include "cupti_agent/cupti/stream_place.h"
#include "proto/notices.h"

namespace klt::agent {

GraphSampler::GraphSampler(const Parts& parts, Subscription& subscription, uint32_t period)
    : parts_(parts), driver_(parts.cuda.driver), period_(period), switch_(parts.cuda.cupti) {
  const CallNames& calls = parts.cuda.driver_calls;
  const auto keep_whole = [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
    call.callbackSite == CUPTI_API_ENTER ? switch_.Enter(/*by_node=*/false) : switch_.Leave();
  };
  const std::vector<CUpti_CallbackId> instantiations = calls.StartingWith({"cuGraphInstantiate"});
  subscription.OnDriverCalls(instantiations, keep_whole);
  subscription.OnDriverCalls(calls.StartingWith({"cuGraphExecUpdate", "cuGraphUpload"}),
                             keep_whole);
  subscription.OnDriverCalls(instantiations,
                             [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                               if (HasSucceeded(call)) AddTwin(id, call);
                             });
  // The runtime has private ways into the driver, and a stale twin would change the program.
  const auto on_update = [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
    if (call.callbackSite == CUPTI_API_ENTER) NoteUpdate(call);
  };
  subscription.OnDriverCalls(GraphUpdatesAmong(calls), on_update);
  subscription.OnCalls(CUPTI_CB_DOMAIN_RUNTIME_API, GraphUpdatesAmong(parts.cuda.runtime_calls),
                       on_update);
  subscription.OnDriverCalls({CUPTI_DRIVER_TRACE_CBID_cuGraphExecDestroy},
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite == CUPTI_API_ENTER) DestroyTwin(call);
                             });
  subscription.OnDriverCalls(
      calls.StartingWith({"cuGraphLaunch"}),
      [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
        // Not an object, since a program may launch as its thread ends.
        thread_local Launch* launch = nullptr;
        if (call.callbackSite == CUPTI_API_ENTER) {
          launch = new Launch(BeginLaunch(id, call));
        } else if (const std::unique_ptr<Launch> own{std::exchange(launch, nullptr)}) {
          EndLaunch(*own, call);
        }
      });
}

// The driver refuses a second instance of a graph that allocates memory, has conditional nodes, or
// that kernels can update.
void GraphSampler::AddTwin(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  constexpr uint64_t kKeptFlags = CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH |
                                  CUDA_GRAPH_INSTANTIATE_FLAG_USE_NODE_PRIORITY;
  const CuptiLibrary& cupti = parts_.cuda.cupti;
  const auto& params = InstantiationIn(call);
  const uint64_t flags = InstantiationFlags(parts_.cuda.driver_calls[id], call) &
                         ~uint64_t{CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD};
  const auto graph = std::make_shared<Graph>(Graph{SampleSchedule(period_)});
  uint32_t own_id = 0;
  uint32_t twins_id = 0;
  if ((flags & ~kKeptFlags) == 0 && cupti.GetGraphExecId.exists() &&
      driver_.GraphInstantiateWithFlags(&graph->twin, params.hGraph, flags) == CUDA_SUCCESS) {
    graph->is_by_node = !cupti.GetGraphExecId.Tolerate(*params.phGraphExec, &own_id) ||
                        !cupti.GetGraphExecId.Tolerate(graph->twin, &twins_id);
  } else {
    graph->twin = nullptr;
  }
  if (graph->is_by_node) {
    Tell("a CUDA graph that cannot be instantiated twice is traced by node, which costs more.");
  } else {
    parts_.aliases.AddTwin(twins_id, own_id);
    parts_.on_twin(params.hGraph, graph->twin);
  }
  const std::lock_guard lock(mutex_);
  graphs_[*params.phGraphExec] = graph;
}

void GraphSampler::NoteUpdate(const CUpti_CallbackData& call) {
  const std::shared_ptr<Graph> graph = Find(call);
  if (graph == nullptr || std::exchange(graph->is_by_node, true)) return;
  Tell("a CUDA graph is traced by node from its first update on, which costs more.");
}

// At once, since the twin holds the graph's user objects, whose release NCCL waits for.
void GraphSampler::DestroyTwin(const CUpti_CallbackData& call) {
  std::unique_lock lock(mutex_);
  const auto entry = graphs_.extract(ExecutableIn(call));
  lock.unlock();
  if (!entry) return;
  const Graph& graph = *entry.mapped();
  if (graph.twin != nullptr) driver_.GraphExecDestroy(graph.twin);
  if (graph.end != nullptr) driver_.EventDestroy_v2(graph.end);
}

std::shared_ptr<GraphSampler::Graph> GraphSampler::Find(const CUpti_CallbackData& call) {
  const std::lock_guard lock(mutex_);
  const auto found = graphs_.find(ExecutableIn(call));
  return found != graphs_.end() ? found->second : nullptr;
}

// CUDA runs the launches of one executable graph one after another, whatever their streams. The
// twin keeps that order: it follows the launch before it, in its stream or through an event, and
// the launch after it waits for it.
GraphSampler::Launch GraphSampler::BeginLaunch(CUpti_CallbackId id,
                                               const CUpti_CallbackData& call) {
  Launch launch{Find(call), GraphStreamIn(id, call)};
  if (launch.graph == nullptr || call.context == nullptr || driver_.MayBeCapturing(launch.handle)) {
    switch_.Enter(launch.graph != nullptr && launch.graph->is_by_node);
    return {};
  }
  Graph& graph = *launch.graph;
  launch.stream = PlaceOf(parts_.cuda.cupti, call.context, launch.handle,
                          /*is_per_thread=*/launch.handle == CU_STREAM_PER_THREAD);
  if (graph.is_end_recorded && graph.stream != launch.stream)
    driver_.StreamWaitEvent(launch.handle, graph.end, 0U);
  graph.is_due = graph.schedule.Next() || graph.is_due;
  launch.runs_twin = MayRunTwin(launch) && switch_.TryToEnterByNode();
  if (launch.runs_twin) {
    ReplaceGraph(call, graph.twin);
  } else {
    switch_.Enter(graph.is_by_node);
  }
  return launch;
}

bool GraphSampler::MayRunTwin(const Launch& launch) {
  const Graph& graph = *launch.graph;
  const bool follows =
      graph.is_end_recorded || graph.stream.value_or(launch.stream) == launch.stream;
  // It must show now if the stream is of another context than the event.
  return graph.is_due && !graph.is_by_node && !parts_.is_paused && follows && RecordEnd(launch);
}

bool GraphSampler::RecordEnd(const Launch& launch) {
  Graph& graph = *launch.graph;
  if (graph.end == nullptr &&
      driver_.EventCreate(&graph.end, CU_EVENT_DISABLE_TIMING) != CUDA_SUCCESS) {
    graph.end = nullptr;
    return false;
  }
  return driver_.EventRecord(graph.end, launch.handle) == CUDA_SUCCESS;
}

void GraphSampler::EndLaunch(const Launch& launch, const CUpti_CallbackData& call) {
  switch_.Leave();
  if (launch.graph == nullptr || !HasSucceeded(call)) return;
  Graph& graph = *launch.graph;
  graph.stream = launch.stream;
  const bool twin_comes = graph.is_due && !graph.is_by_node && !parts_.is_paused;
  graph.is_end_recorded = (launch.runs_twin || twin_comes) && RecordEnd(launch);
  if (launch.runs_twin) {
    graph.is_due = false;
  } else if (switch_.has_given_up()) {
    Tell("CUDA graphs are traced by node from some point on, since CUPTI could not be switched.");
  } else if (!graph.is_by_node && !parts_.is_paused && !has_told_of_samples_.exchange(true)) {
    Tell("only one in " + std::to_string(period_) +
         " launches of a CUDA graph has its nodes. Figures that are not marked as estimates lack "
         "the nodes of the others.");
  }
}

void GraphSampler::Tell(const std::string& message) {
  const std::lock_guard lock(mutex_);
  if (told_.insert(message).second) parts_.writer.Report({notice::kGraphsSampled, message});
}

}  // namespace klt::agent
