#include "cupti_agent/tracing/graph_uploader.h"

#include <chrono>
#include <thread>
#include <vector>

#include "cupti_agent/cupti/graph_calls.h"
#include "cupti_agent/writer/host.h"
#include "proto/notices.h"

namespace klt::agent {
namespace {

// On an H100, a traced graph waits from about 2,800 nodes on, or from 750 if each kernel has 4 KB
// of parameters. The margin is narrower for a graph that allocates, whose remedy costs more.
constexpr size_t kFewestNodesThatWait = 256;
constexpr size_t kFewestAllocatingNodesThatWait = 700;
constexpr int64_t kPatienceNs = 1'000'000'000;
constexpr int64_t kMemoryOfVainWaitNs = 10'000'000'000;
constexpr std::chrono::microseconds kPause{100};
constexpr const char* kHeld =
    "the first launch of a large CUDA graph with allocation nodes was held for a second behind "
    "earlier work. The graph was then uploaded through another stream, so it may reserve more "
    "memory than without a profiler.";

struct Contents {
  size_t nodes = 0;
  bool allocates = false;
};

// With those of its children.
void AddContents(const DriverLibrary& driver, CUgraph graph, Contents& contents) {
  size_t count = 0;
  if (driver.GraphGetNodes(graph, nullptr, &count) != CUDA_SUCCESS || count == 0) return;
  std::vector<CUgraphNode> nodes(count);
  if (driver.GraphGetNodes(graph, nodes.data(), &count) != CUDA_SUCCESS) return;
  contents.nodes += count;
  for (CUgraphNode node : nodes) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_EMPTY;
    driver.GraphNodeGetType(node, &type);
    contents.allocates = contents.allocates || type == CU_GRAPH_NODE_TYPE_MEM_ALLOC;
    CUgraph child = nullptr;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH &&
        driver.GraphChildGraphNodeGetGraph(node, &child) == CUDA_SUCCESS) {
      AddContents(driver, child, contents);
    }
  }
}

}  // namespace

GraphUploader::GraphUploader(const CudaAccess& cuda, Subscription& subscription,
                             TraceWriter& writer)
    : driver_(cuda.driver), writer_(writer) {
  const CallNames& calls = cuda.driver_calls;
  subscription.OnDriverCalls(calls.StartingWith({"cuGraphInstantiate"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (!HasSucceeded(call)) return;
                               const auto& params = InstantiationIn(call);
                               NoteInstance(params.hGraph, *params.phGraphExec);
                             });
  subscription.OnDriverCalls(calls.StartingWith({"cuGraphLaunch", "cuGraphUpload"}),
                             [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                               if (call.callbackSite == CUPTI_API_ENTER)
                                 UploadIfNew(ExecutableIn(call), GraphStreamIn(id, call));
                             });
}

void GraphUploader::NoteInstance(CUgraph graph, CUgraphExec executable) {
  Contents contents;
  AddContents(driver_, graph, contents);
  const std::lock_guard lock(mutex_);
  not_uploaded_.erase(executable);  // A destroyed graph may have had its handle.
  if (contents.nodes >=
      (contents.allocates ? kFewestAllocatingNodesThatWait : kFewestNodesThatWait))
    not_uploaded_[executable] = contents.allocates;
}

// CUDA orders the launch behind the upload. If this fails, the launch uploads the graph as usual.
void GraphUploader::UploadIfNew(CUgraphExec executable, CUstream its_stream) {
  std::unique_lock lock(mutex_);
  const auto graph = not_uploaded_.extract(executable);
  lock.unlock();
  // A graph that allocates shares memory with the earlier graphs of the stream that uploads it.
  // Through another stream it may take its own, which is better only than to hang.
  if (graph.empty() || (graph.mapped() && !StaysBusy(its_stream))) return;
  CUstream stream = nullptr;
  if (driver_.StreamCreate(&stream, CU_STREAM_NON_BLOCKING) != CUDA_SUCCESS) return;
  driver_.GraphUpload(executable, stream);
  driver_.StreamDestroy_v2(stream);
}

bool GraphUploader::StaysBusy(CUstream stream) {
  // A query would break the stream's own capture, and another thread's unless the mode is relaxed.
  if (driver_.MayBeCapturing(stream)) return false;
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  driver_.ThreadExchangeStreamCaptureMode(&mode);
  const int64_t start_ns = NowNs();
  const int64_t patience_ns =
      start_ns < halved_until_ns_ ? halved_patience_ns_.load() : kPatienceNs;
  const int64_t deadline_ns = start_ns + patience_ns;
  bool is_busy = false;
  while ((is_busy = driver_.StreamQuery(stream) == CUDA_ERROR_NOT_READY) && NowNs() < deadline_ns) {
    std::this_thread::sleep_for(kPause);
  }
  driver_.ThreadExchangeStreamCaptureMode(&mode);
  writer_.AddSpan(SpanKind::kWaitBeforeUpload, {start_ns, NowNs()});
  halved_patience_ns_ = patience_ns / 2;
  if (!is_busy || patience_ns == kPatienceNs)
    halved_until_ns_ = is_busy ? NowNs() + kMemoryOfVainWaitNs : 0;
  if (is_busy) std::call_once(has_told_, [&] { writer_.Report({notice::kGraphHeld, kHeld}); });
  return is_busy;
}

}  // namespace klt::agent
