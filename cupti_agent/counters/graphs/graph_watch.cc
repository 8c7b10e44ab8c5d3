#include "cupti_agent/counters/graphs/graph_watch.h"

#include <cstring>
#include <utility>

#include "cupti_agent/cupti/graph_calls.h"

namespace klt::agent {
namespace {

#define KLT_CALL(name) CUPTI_DRIVER_TRACE_CBID_##name

thread_local bool has_seen_update = false;

template <typename Params>
const Params& As(const void* params) {
  return *static_cast<const Params*>(params);
}

// The older structs are the beginnings of those in CUgraphNodeParams.
template <typename Older>
CUgraphNodeParams NodeParams(CUgraphNodeType type, const Older& older) {
  CUgraphNodeParams params{};
  params.type = type;
  std::memcpy(params.reserved1, &older, sizeof(Older));  // NOLINT(bugprone-sizeof-expression)
  return params;
}

CUgraphNodeParams NodeParamsOf(CUpti_CallbackId id, const void* call) {
  switch (id) {
    case KLT_CALL(cuGraphExecNodeSetParams):
      return *As<cuGraphExecNodeSetParams_params>(call).nodeParams;
    case KLT_CALL(cuGraphExecKernelNodeSetParams):
      return NodeParams(CU_GRAPH_NODE_TYPE_KERNEL,
                        *As<cuGraphExecKernelNodeSetParams_params>(call).nodeParams);
    case KLT_CALL(cuGraphExecKernelNodeSetParams_v2):
      return NodeParams(CU_GRAPH_NODE_TYPE_KERNEL,
                        *As<cuGraphExecKernelNodeSetParams_v2_params>(call).nodeParams);
    case KLT_CALL(cuGraphExecMemcpyNodeSetParams): {
      const auto& copy = As<cuGraphExecMemcpyNodeSetParams_params>(call);
      return NodeParams(CU_GRAPH_NODE_TYPE_MEMCPY,
                        CUDA_MEMCPY_NODE_PARAMS{0, 0, copy.ctx, *copy.copyParams});
    }
    case KLT_CALL(cuGraphExecMemsetNodeSetParams):
      return NodeParams(CU_GRAPH_NODE_TYPE_MEMSET,
                        *As<cuGraphExecMemsetNodeSetParams_params>(call).memsetParams);
    case KLT_CALL(cuGraphExecHostNodeSetParams):
      return NodeParams(CU_GRAPH_NODE_TYPE_HOST,
                        *As<cuGraphExecHostNodeSetParams_params>(call).nodeParams);
    case KLT_CALL(cuGraphExecChildGraphNodeSetParams):
      return NodeParams(CU_GRAPH_NODE_TYPE_GRAPH,
                        As<cuGraphExecChildGraphNodeSetParams_params>(call).childGraph);
    case KLT_CALL(cuGraphExecEventRecordNodeSetEvent):
      return NodeParams(CU_GRAPH_NODE_TYPE_EVENT_RECORD,
                        As<cuGraphExecEventRecordNodeSetEvent_params>(call).event);
    case KLT_CALL(cuGraphExecEventWaitNodeSetEvent):
      return NodeParams(CU_GRAPH_NODE_TYPE_WAIT_EVENT,
                        As<cuGraphExecEventWaitNodeSetEvent_params>(call).event);
    default:
      throw NotDivisible("it was updated by a call that Kernelight does not know");
  }
}

}  // namespace

GraphWatch::GraphWatch(const CudaAccess& cuda, Subscription& subscription, bool keeps_ranges)
    : driver_(cuda.driver), origins_(cuda, subscription, keeps_ranges) {
  WatchInstantiations(cuda, subscription);
  WatchUpdates(cuda, subscription);
  subscription.OnDriverCalls({KLT_CALL(cuGraphExecDestroy)},
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite != CUPTI_API_ENTER) return;
                               const std::lock_guard lock(mutex_);
                               entries_.erase(ExecutableIn(call));
                             });
}

GraphCopy::OriginFinder GraphWatch::OriginFinder() {
  return [this](CUgraphNode node) { return origins_.Of(node); };
}

void GraphWatch::WatchInstantiations(const CudaAccess& cuda, Subscription& subscription) {
  const auto on_call = [this, &cuda](CUpti_CallbackId id, const CUpti_CallbackData& call) {
    if (call.callbackSite == CUPTI_API_ENTER) NodeOrigins::ForgetCopies();
    if (!HasSucceeded(call)) return;
    const uint64_t flags = InstantiationFlags(cuda.driver_calls[id], call);
    if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) != 0) has_device_graphs_ = true;
    const auto& params = InstantiationIn(call);
    Entry entry;
    try {
      entry.copy = std::make_shared<GraphCopy>(driver_, params.hGraph, OriginFinder());
    } catch (const std::exception& failure) {
      entry.why_whole = failure.what();
    }
    const std::lock_guard lock(mutex_);
    entries_[*params.phGraphExec] = std::move(entry);
  };
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuGraphInstantiate"}), on_call);
}

void GraphWatch::WatchUpdates(const CudaAccess& cuda, Subscription& subscription) {
  const auto on_driver_call = [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
    NodeOrigins::ForgetCopies();
    if (!HasSucceeded(call)) return;
    has_seen_update = true;
    std::unique_lock lock(mutex_);
    const auto found = entries_.find(ExecutableIn(call));
    if (found == entries_.end() || found->second.copy == nullptr) return;
    const std::shared_ptr<GraphCopy> copy = found->second.copy;
    lock.unlock();
    try {
      Apply(id, call.functionParams, *copy);
    } catch (const std::exception& failure) {
      GiveUp(ExecutableIn(call), failure.what());
    }
  };
  subscription.OnDriverCalls(GraphUpdatesAmong(cuda.driver_calls), on_driver_call);
  // The runtime has private ways into the driver, and a stale copy would change the program.
  const auto on_runtime_call = [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
    if (!std::exchange(has_seen_update, false) && HasSucceeded(call)) {
      GiveUp(ExecutableIn(call), "the driver did not report one of its updates");
    }
  };
  subscription.OnCalls(CUPTI_CB_DOMAIN_RUNTIME_API, GraphUpdatesAmong(cuda.runtime_calls),
                       on_runtime_call);
}

void GraphWatch::Apply(CUpti_CallbackId id, const void* params, GraphCopy& copy) {
  if (id == KLT_CALL(cuGraphExecUpdate) || id == KLT_CALL(cuGraphExecUpdate_v2)) {
    copy.Update(As<cuGraphExecUpdate_v2_params>(params).hGraph, OriginFinder());
  } else if (id == KLT_CALL(cuGraphNodeSetEnabled)) {
    const auto& call = As<cuGraphNodeSetEnabled_params>(params);
    copy.SetEnabled(call.hNode, call.isEnabled != 0);
  } else {
    const CUgraphNodeParams node_params = NodeParamsOf(id, params);
    copy.SetParams(As<cuGraphExecNodeSetParams_params>(params).hNode, node_params);
  }
}

void GraphWatch::GiveUp(CUgraphExec executable, const std::string& reason) {
  const std::lock_guard lock(mutex_);
  entries_[executable] = {.why_whole = reason};
}

std::shared_ptr<const GraphCopy> GraphWatch::Find(CUgraphExec executable) {
  // Any kernel may be one that launches those, which it can do only inside its own graph.
  if (has_device_graphs_) throw NotDivisible("the program has graphs that kernels launch");
  const std::lock_guard lock(mutex_);
  const auto found = entries_.find(executable);
  if (found == entries_.end()) throw NotDivisible("it is older than kernelight_start");
  if (found->second.copy == nullptr) throw NotDivisible(found->second.why_whole);
  return found->second.copy;
}

}  // namespace klt::agent
