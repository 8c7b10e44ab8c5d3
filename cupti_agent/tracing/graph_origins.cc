#include "cupti_agent/tracing/graph_origins.h"

#include <atomic>
#include <memory>

#include "cupti_agent/nccl/nccl_calls.h"
#include "cupti_agent/tracing/nvtx_recorder.h"

namespace klt::agent {
namespace {

// The nodes that these calls make are copies, whatever ranges are open around the call.
thread_local bool is_copying_graph = false;

uint64_t IdOf(const CuptiLibrary& cupti, CUgraphNode node) {
  uint64_t id = 0;
  return cupti.GetGraphNodeId.Tolerate(node, &id) ? id : 0;
}

}  // namespace

void RecordGraphOrigins(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer,
                        PythonRecorder* python) {
  // Until some node has a scope or a stack, it does not matter what is a copy of what.
  const auto has_origins = std::make_shared<std::atomic<bool>>(false);
  const auto post = [&writer](const GraphNodeEvent& node) {
    writer.Post([node](ChunkBuilder& builder) { builder.Add(node); });
  };
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith({"cuGraphInstantiate", "cuGraphClone", "cuGraphExecUpdate"}),
      [](CUpti_CallbackId, const CUpti_CallbackData& call) {
        is_copying_graph = call.callbackSite == CUPTI_API_ENTER;
      });
  const auto on_created = [&cuda, has_origins, post, python](const CUpti_ResourceData& resource) {
    const uint64_t node = is_copying_graph ? 0 : IdOf(cuda.cupti, GraphIn(resource).node);
    if (node == 0) return;
    const PythonStack stack = python != nullptr ? python->StackOfThisThread() : nullptr;
    if (stack != nullptr) post({.node = node, .python_stack = stack});
    if (NvtxRecorder::Get().AddGraphNode(node) || stack != nullptr) *has_origins = true;
    NcclCalls::Get().AddCapturedNode(node);
  };
  const auto on_cloned = [&cuda, has_origins, post](const CUpti_ResourceData& resource) {
    if (!*has_origins) return;
    const CUpti_GraphData& graph = GraphIn(resource);
    const GraphNodeEvent copy{IdOf(cuda.cupti, graph.node), IdOf(cuda.cupti, graph.originalNode)};
    if (copy.node == 0) return;
    post(copy);
    NcclCalls::Get().CopyNode(copy.original, copy.node);
  };
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, on_created);
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, on_cloned);
}

}  // namespace klt::agent
