#include "tests/fake_cupti/graphs.h"

#include <cstdio>
#include <deque>
#include <map>
#include <mutex>
#include <set>

namespace klt::fake {
namespace {

struct Graphs {
  std::recursive_mutex mutex;
  std::map<uint64_t, std::deque<Node>> nodes;
  std::set<uint64_t> not_uploaded;           // Of the large ones.
  std::atomic<uint64_t> last_own_id = 1000;  // Of those that were not captured.
};

Graphs& TheGraphs() {
  static auto* const graphs = new Graphs;
  return *graphs;
}

uint64_t IdOf(const void* handle) { return reinterpret_cast<uintptr_t>(handle); }

std::deque<Node>& NodesOf(uint64_t graph) {
  const std::lock_guard lock(TheGraphs().mutex);
  return TheGraphs().nodes[graph];
}

Node& NodeOf(CUgraphNode node) { return NodesOf(IdOf(node) >> 32).at(IdOf(node) & 0xFFFF'FFFF); }

void NotifyOfNode(CUpti_CallbackIdResource id, uint64_t node, uint64_t original = 0) {
  CUpti_GraphData graph{};
  graph.node = HandleOf<CUgraphNode>(node);
  graph.originalNode = HandleOf<CUgraphNode>(original);
  CUpti_ResourceData data{};
  data.resourceDescriptor = &graph;
  NotifyOfResource(id, data);
}

}  // namespace

void AddNode(uint64_t graph, const Node& node) {
  std::deque<Node>& nodes = NodesOf(graph);
  const uint64_t id = graph << 32 | nodes.size();
  nodes.emplace_back(node).id = id;
  NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, id);
}

void Instantiate(uint64_t graph, uint64_t executable) {
  NodesOf(executable).clear();
  for (const Node& node : NodesOf(graph)) {
    AddNode(executable, node);
    NotifyOfNode(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED, NodesOf(executable).back().id, node.id);
  }
}

void Update(uint64_t executable, uint64_t graph) {
  for (size_t i = 0; i < NodesOf(graph).size(); ++i) {
    NodesOf(executable).at(i).work = NodesOf(graph)[i].work;
  }
}

void Disable(uint64_t executable, size_t place) {
  NodesOf(executable).at(place).is_enabled = false;
}

std::vector<Node> NodesToRun(uint64_t executable) {
  const std::deque<Node>& own = NodesOf(executable);
  if (!own.empty() || executable > 1000) return {own.begin(), own.end()};
  std::vector<Node> nodes(NodesOf(executable - 1).begin(), NodesOf(executable - 1).end());
  for (Node& node : nodes) node.id += uint64_t{1} << 32;
  return nodes;
}

void Upload(uint64_t executable) {
  std::unique_lock lock(TheGraphs().mutex);
  const bool is_first = TheGraphs().not_uploaded.erase(executable) > 0;
  lock.unlock();
  if (is_first) cuCtxSynchronize();
}

void RequireUpload(uint64_t executable) {
  const std::lock_guard lock(TheGraphs().mutex);
  TheGraphs().not_uploaded.insert(executable);
}

}  // namespace klt::fake

using namespace klt::fake;

CUresult cuGraphCreate(CUgraph* phGraph, unsigned) {
  *phGraph = HandleOf<CUgraph>(++TheGraphs().last_own_id);
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* phGraphExec, CUgraph hGraph, unsigned long long) {
  static std::atomic<int64_t> count = 0;
  if (++count >= Setting("FAKE_CUDA_FAIL_GRAPH", INT64_MAX)) return CUDA_ERROR_OUT_OF_MEMORY;
  cuCtxSynchronize();  // The real one does for a large graph.
  *phGraphExec = HandleOf<CUgraphExec>(++TheGraphs().last_own_id);
  Instantiate(IdOf(hGraph), IdOf(*phGraphExec));
  RequireUpload(IdOf(*phGraphExec));
  return CUDA_SUCCESS;
}

CUresult cuGraphUpload(CUgraphExec hGraphExec, CUstream hStream) {
  if (IdOf(hStream) != kProfilersStream) return Upload(IdOf(hGraphExec)), CUDA_SUCCESS;
  // That stream has no earlier work to wait for, and none of the memory of the program's streams.
  for (const Node& node : NodesOf(IdOf(hGraphExec))) {
    if (node.params.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) std::puts("more graph memory");
  }
  const std::lock_guard lock(TheGraphs().mutex);
  TheGraphs().not_uploaded.erase(IdOf(hGraphExec));
  return CUDA_SUCCESS;
}

CUresult cuGraphAddNode(CUgraphNode* phGraphNode, CUgraph hGraph, const CUgraphNode*,
                        const CUgraphEdgeData*, size_t, CUgraphNodeParams* nodeParams) {
  Node node{.params = *nodeParams};
  if (nodeParams->type == CU_GRAPH_NODE_TYPE_KERNEL) {
    node.work = WorkOf(nodeParams->kernel.func);
    node.work.grid[0] = nodeParams->kernel.gridDimX;
    node.work.argument = *static_cast<void**>(nodeParams->kernel.kernelParams[0]);
  } else if (nodeParams->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    node.work = {.kind = Work::Kind::kCopy, .bytes = nodeParams->memcpy.copyParams.WidthInBytes};
  } else if (nodeParams->type == CU_GRAPH_NODE_TYPE_MEMSET) {
    node.work = {.kind = Work::Kind::kMemset, .bytes = nodeParams->memset.width};
  }
  AddNode(IdOf(hGraph), node);
  *phGraphNode = HandleOf<CUgraphNode>(NodesOf(IdOf(hGraph)).back().id);
  return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph hGraph, CUgraphNode* nodes, size_t* numNodes) {
  *numNodes = NodesOf(IdOf(hGraph)).size();
  if (nodes == nullptr) return CUDA_SUCCESS;
  for (const Node& node : NodesOf(IdOf(hGraph))) *nodes++ = HandleOf<CUgraphNode>(node.id);
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetDependencies(CUgraphNode hNode, CUgraphNode* dependencies, CUgraphEdgeData*,
                                    size_t* numDependencies) {
  *numDependencies = (IdOf(hNode) & 0xFFFF'FFFF) == 0 ? 0 : 1;
  if (dependencies != nullptr) *dependencies = HandleOf<CUgraphNode>(IdOf(hNode) - 1);
  return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode hNode, CUgraphNodeType* type) {
  *type = NodeOf(hNode).params.type;
  return CUDA_SUCCESS;
}

CUresult cuGraphKernelNodeGetParams(CUgraphNode hNode, CUDA_KERNEL_NODE_PARAMS* nodeParams) {
  Node& node = NodeOf(hNode);
  const auto& [grid, block] = std::tie(node.work.grid, node.work.block);
  node.argument = &node.work.argument;
  *nodeParams = {node.params.kernel.func,
                 grid[0],
                 grid[1],
                 grid[2],
                 block[0],
                 block[1],
                 block[2],
                 node.work.dynamic_shared_bytes,
                 &node.argument,
                 nullptr,
                 nullptr,
                 nullptr};
  return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode hNode, CUDA_MEMCPY3D* nodeParams) {
  nodeParams->WidthInBytes = NodeOf(hNode).work.bytes;
  return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode hNode, CUDA_MEMSET_NODE_PARAMS* nodeParams) {
  nodeParams->width = NodeOf(hNode).work.bytes;
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph) { return CUDA_SUCCESS; }
CUresult cuGraphExecDestroy(CUgraphExec) { return CUDA_SUCCESS; }

// Captures have no such nodes or attributes.
CUresult cuGraphKernelNodeGetAttribute(CUgraphNode, CUkernelNodeAttrID, CUkernelNodeAttrValue*) {
  return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGraphKernelNodeSetAttribute(CUgraphNode, CUkernelNodeAttrID,
                                       const CUkernelNodeAttrValue*) {
  return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGraphHostNodeGetParams(CUgraphNode, CUDA_HOST_NODE_PARAMS*) {
  return CUDA_ERROR_INVALID_VALUE;
}
CUresult cuGraphEventRecordNodeGetEvent(CUgraphNode, CUevent*) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuGraphEventWaitNodeGetEvent(CUgraphNode, CUevent*) { return CUDA_ERROR_INVALID_VALUE; }
CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode, CUgraph*) { return CUDA_ERROR_INVALID_VALUE; }
