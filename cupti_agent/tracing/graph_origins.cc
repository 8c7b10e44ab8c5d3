#include "cupti_agent/tracing/graph_origins.h"

#include <atomic>
#include <memory>
#include <utility>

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
  return cupti.GetGraphNodeId.Try(node, &id) == CUPTI_SUCCESS ? id : 0;
}

}  // namespace

void RecordGraphOrigins(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer) {
  // Until some node has a scope, it does not matter what is a copy of what.
  const auto has_scopes = std::make_shared<std::atomic<bool>>(false);
  const auto add = [&writer](GraphNodeEvent node) {
    if (node.node == 0) return;
    writer.Post([node = std::move(node)](ChunkBuilder& builder) { builder.Add(node); });
  };
  subscription.OnDriverCalls(
      cuda.driver_calls.StartingWith({"cuGraphInstantiate", "cuGraphClone", "cuGraphExecUpdate"}),
      [](CUpti_CallbackId, const CUpti_CallbackData& call) {
        is_copying_graph = call.callbackSite == CUPTI_API_ENTER;
      });
  subscription.OnResource(
      CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED,
      [&cuda, has_scopes, add](const CUpti_ResourceData& resource) {
        if (is_copying_graph) return;
        std::vector<ScopeRange> scope = NvtxRecorder::Get().ScopeOfThisThread();
        if (scope.empty()) return;
        *has_scopes = true;
        add({.node = IdOf(cuda.cupti, GraphDataOf(resource).node), .scope = std::move(scope)});
      });
  subscription.OnResource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
                          [&cuda, has_scopes, add](const CUpti_ResourceData& resource) {
                            if (!*has_scopes) return;
                            const CUpti_GraphData& copy = GraphDataOf(resource);
                            add({IdOf(cuda.cupti, copy.node), IdOf(cuda.cupti, copy.originalNode)});
                          });
}

}  // namespace klt::agent
