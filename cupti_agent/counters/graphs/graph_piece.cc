#include "cupti_agent/counters/graphs/graph_piece.h"

#include <span>

namespace klt::agent {
namespace {

constexpr const char* kBuilding = "make a graph of its nodes";

CUDA_KERNEL_NODE_PARAMS_v3 KernelParamsOf(const Launch& launch) {
  return {launch.function,  launch.grid[0],  launch.grid[1],  launch.grid[2],
          launch.block[0],  launch.block[1], launch.block[2], launch.dynamic_shared_bytes,
          launch.arguments, launch.extra,    nullptr,         nullptr};
}

}  // namespace

Owned<CUevent> NewEvent(const DriverLibrary& driver) {
  CUevent event = nullptr;
  driver.Check(driver.EventCreate(&event, CU_EVENT_DISABLE_TIMING), "make an event");
  return {event, driver.EventDestroy_v2};
}

Owned<CUstream> NewStream(const DriverLibrary& driver) {
  CUstream stream = nullptr;
  driver.Check(driver.StreamCreate(&stream, CU_STREAM_NON_BLOCKING), "make a stream");
  return {stream, driver.StreamDestroy_v2};
}

GraphPiece::GraphPiece(const DriverLibrary& driver, CUcontext context)
    : driver_(driver), context_(context) {
  CUgraph graph = nullptr;
  driver.Check(driver.GraphCreate(&graph, 0), kBuilding);
  graph_ = {graph, driver.GraphDestroy};
}

CUgraphNode GraphPiece::AddNode(CUgraphNodeParams params, const std::vector<size_t>& dependencies) {
  std::vector<CUgraphNode> before;
  for (const size_t index : dependencies) {
    if (const auto found = handles_.find(index); found != handles_.end()) {
      before.push_back(found->second);
    }
  }
  CUgraphNode handle = nullptr;
  driver_.Check(driver_.GraphAddNode_v2(&handle, graph_.get(), before.data(), nullptr,
                                        before.size(), &params),
                kBuilding);
  return handle;
}

void GraphPiece::Add(size_t index, const GraphNode& node) {
  CUgraphNodeParams params = node.params;
  if (!node.is_enabled) {
    params = {};
    params.type = CU_GRAPH_NODE_TYPE_EMPTY;
  }
  if (node.runs_kernel()) params.kernel = KernelParamsOf(node.kernel->launch());
  const bool copies = params.type == CU_GRAPH_NODE_TYPE_MEMCPY;
  const bool fills = params.type == CU_GRAPH_NODE_TYPE_MEMSET;
  if (copies && params.memcpy.copyCtx == nullptr) params.memcpy.copyCtx = context_;
  if (fills && params.memset.ctx == nullptr) params.memset.ctx = context_;
  CUgraphNode handle = handles_[index] = AddNode(params, node.dependencies);
  if (copies || fills || node.runs_kernel()) program_ids_[handle] = node.origin.id;
  if (!node.runs_kernel()) return;
  const CUlaunchConfig& config = *node.kernel->launch().config;
  for (const CUlaunchAttribute& each : std::span(config.attrs, config.numAttrs)) {
    driver_.Check(driver_.GraphKernelNodeSetAttribute(handle, each.id, &each.value), kBuilding);
  }
}

void GraphPiece::AddWait(size_t index, CUevent event) {
  CUgraphNodeParams params{};
  params.type = CU_GRAPH_NODE_TYPE_WAIT_EVENT;
  params.eventWait.event = event;
  handles_[index] = AddNode(params, {});
}

void GraphPiece::AddRecord(size_t after_index, CUevent event) {
  CUgraphNodeParams params{};
  params.type = CU_GRAPH_NODE_TYPE_EVENT_RECORD;
  params.eventRecord.event = event;
  AddNode(params, {after_index});
}

GraphPiece::Executable GraphPiece::Instantiate(NodeOrigins& origins) const {
  NodeOrigins::ForgetCopies();
  CUgraphExec handle = nullptr;
  driver_.Check(driver_.GraphInstantiateWithFlags(&handle, graph_.get(), 0), kBuilding);
  Executable executable{.handle = {handle, driver_.GraphExecDestroy}};
  for (const auto& [node, id] : program_ids_) executable.program_ids[origins.Of(node).id] = id;
  return executable;
}

}  // namespace klt::agent
