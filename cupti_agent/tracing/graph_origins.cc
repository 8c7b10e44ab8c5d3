#include "cupti_agent/tracing/graph_origins.h"

#include <atomic>
#include <memory>

#include "cupti_agent/tracing/nvtx_recorder.h"

namespace klt::agent {
namespace {

// The nodes that these calls make are copies, whatever ranges are open around the call.
thread_local bool is_copying_graph = false;

const CUpti_GraphData& GraphDataOf(const CUpti_ResourceData& resource) {
  return *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
}

uint64_t IdOf(const CuptiLibrary& cupti, CUgraphNode node) {
  uint64_t id = 0;
  return cupti.GetGraphNodeId.Tolerate(node, &id) ? id : 0;
}

}  // namespace

void RecordGraphOrigins(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer) {
  // Until some node has a scope, it does not matter what is a copy of what.
  const auto has_scopes = std::make_shared<std::atomic<bool>>(false);
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith({"cuGraphInstantiate", "cuGraphClone", "cuGraphExecUpdate"}),
      [](CUpti_CallbackId, const CUpti_CallbackData& call) {
        is_copying_graph = call.callbackSite == CUPTI_API_ENTER;
      });
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
                          [&cuda, has_scopes](const CUpti_ResourceData& resource) {
                            const uint64_t node =
                                is_copying_graph ? 0 : IdOf(cuda.cupti, GraphDataOf(resource).node);
                            if (node != 0 && NvtxRecorder::Get().AddGraphNode(node))
                              *has_scopes = true;
                          });
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, [&cuda, &writer, has_scopes](
                                                                    const CUpti_ResourceData&
                                                                        resource) {
    if (!*has_scopes) return;
    const CUpti_GraphData& graph = GraphDataOf(resource);
    const GraphNodeEvent copy{IdOf(cuda.cupti, graph.node), IdOf(cuda.cupti, graph.originalNode)};
    if (copy.node != 0) writer.Post([copy](ChunkBuilder& builder) { builder.Add(copy); });
  });
}

}  // namespace klt::agent
