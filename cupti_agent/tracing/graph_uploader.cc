#include "cupti_agent/tracing/graph_uploader.h"

#include <optional>
#include <vector>

#include "cupti_agent/cupti/graph_calls.h"

namespace klt::agent {
namespace {

constexpr size_t kFewestNodesThatWait = 256;

// With those of its children. Nothing for a graph that allocates: its upload takes the memory that
// CUDA keeps for the stream, so another stream would make the program need more.
std::optional<size_t> CountNodes(const DriverLibrary& driver, CUgraph graph) {
  size_t count = 0;
  if (driver.GraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS) return std::nullopt;
  std::vector<CUgraphNode> nodes(count);
  if (count > 0 && driver.GraphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) {
    return std::nullopt;
  }
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver.GraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) return std::nullopt;
    CUgraph child = nullptr;
    if (type != CU_GRAPH_NODE_TYPE_GRAPH ||
        driver.GraphChildGraphNodeGetGraph(node, &child) != CUDA_SUCCESS) {
      continue;
    }
    const std::optional<size_t> in_child = CountNodes(driver, child);
    if (!in_child) return std::nullopt;
    count += *in_child;
  }
  return count;
}

}  // namespace

GraphUploader::GraphUploader(const CudaAccess& cuda, Subscription& subscription)
    : driver_(cuda.driver) {
  const CallNames& calls = cuda.driver_calls;
  subscription.OnDriverCalls(calls.StartingWith({"cuGraphInstantiate"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (!HasSucceeded(call)) return;
                               const auto& params = InstantiationIn(call);
                               NoteInstance(params.hGraph, *params.phGraphExec);
                             });
  subscription.OnDriverCalls(calls.StartingWith({"cuGraphLaunch", "cuGraphUpload"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (call.callbackSite == CUPTI_API_ENTER)
                                 UploadIfNew(ExecutableIn(call));
                             });
}

void GraphUploader::NoteInstance(CUgraph graph, CUgraphExec executable) {
  const bool is_large = CountNodes(driver_, graph) >= kFewestNodesThatWait;
  const std::lock_guard lock(mutex_);
  not_uploaded_.erase(executable);  // A destroyed graph may have had its handle.
  if (is_large) not_uploaded_.insert(executable);
}

// CUDA orders the launch behind the upload. If this fails, the launch uploads the graph as usual.
void GraphUploader::UploadIfNew(CUgraphExec executable) {
  std::unique_lock lock(mutex_);
  if (not_uploaded_.erase(executable) == 0) return;
  lock.unlock();
  CUstream stream = nullptr;
  if (driver_.StreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return;
  driver_.GraphUpload(executable, stream);
  driver_.StreamDestroy_v2(stream);
}

}  // namespace klt::agent
