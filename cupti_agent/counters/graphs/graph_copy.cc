#include "cupti_agent/counters/graphs/graph_copy.h"

#include <algorithm>
#include <array>
#include <set>
#include <unordered_map>
#include <utility>

namespace klt::agent {
namespace {

constexpr const char* kReading = "read the graph";
constexpr const char* kLostTrack = "it was updated in a way that Kernelight cannot follow";

constexpr std::array kKernelAttributes = {CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW,
                                          CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
                                          CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
                                          CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
                                          CU_LAUNCH_ATTRIBUTE_PRIORITY,
                                          CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP,
                                          CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN,
                                          CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION,
                                          CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE,
                                          CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT};

// Those that are set. A driver or GPU that lacks one refuses the question.
std::vector<CUlaunchAttribute> AttributesOf(const DriverLibrary& driver, CUgraphNode node) {
  std::vector<CUlaunchAttribute> attributes;
  for (const CUlaunchAttributeID id : kKernelAttributes) {
    CUlaunchAttribute attribute{};
    attribute.id = id;
    if (driver.GraphKernelNodeGetAttribute(node, id, &attribute.value) != CUDA_SUCCESS) continue;
    if (std::ranges::all_of(attribute.value.pad, [](char byte) { return byte == 0; })) continue;
    if (id == CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE) {
      throw NotDivisible("kernels can update its nodes");
    }
    attributes.push_back(attribute);
  }
  return attributes;
}

std::vector<CUgraphNode> DependenciesOf(const DriverLibrary& driver, CUgraphNode node) {
  size_t count = 0;
  driver.Check(driver.GraphNodeGetDependencies_v2(node, nullptr, nullptr, &count), kReading);
  std::vector<CUgraphNode> nodes(count);
  std::vector<CUgraphEdgeData> edges(count);
  if (count == 0) return nodes;
  driver.Check(driver.GraphNodeGetDependencies_v2(node, nodes.data(), edges.data(), &count),
               kReading);
  // A programmatic edge only allows an overlap, and becomes an ordinary one.
  for (const CUgraphEdgeData& edge : edges) {
    if (edge.from_port == CU_GRAPH_KERNEL_NODE_PORT_LAUNCH_ORDER) {
      throw NotDivisible("some of its kernels must start while others run");
    }
  }
  return nodes;
}

CUresult ReadParams(const DriverLibrary& driver, CUgraphNode node, CUgraphNodeParams& params) {
  // The older structs are the beginnings of those in CUgraphNodeParams.
  switch (params.type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
      return driver.GraphKernelNodeGetParams_v2(
          node, reinterpret_cast<CUDA_KERNEL_NODE_PARAMS*>(&params.kernel));
    case CU_GRAPH_NODE_TYPE_MEMCPY:
      return driver.GraphMemcpyNodeGetParams(node, &params.memcpy.copyParams);
    case CU_GRAPH_NODE_TYPE_MEMSET:
      return driver.GraphMemsetNodeGetParams(
          node, reinterpret_cast<CUDA_MEMSET_NODE_PARAMS*>(&params.memset));
    case CU_GRAPH_NODE_TYPE_HOST:
      return driver.GraphHostNodeGetParams(node,
                                           reinterpret_cast<CUDA_HOST_NODE_PARAMS*>(&params.host));
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
      return driver.GraphEventRecordNodeGetEvent(node, &params.eventRecord.event);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
      return driver.GraphEventWaitNodeGetEvent(node, &params.eventWait.event);
    case CU_GRAPH_NODE_TYPE_GRAPH:
      return driver.GraphChildGraphNodeGetGraph(node, &params.graph.graph);
    case CU_GRAPH_NODE_TYPE_EMPTY:
      return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_CONDITIONAL:
      throw NotDivisible("it has conditional nodes");
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
      throw NotDivisible("it allocates or frees memory");
    default:
      throw NotDivisible("it has nodes for semaphores or stream memory operations");
  }
}

}  // namespace

GraphCopy::GraphCopy(const DriverLibrary& driver, CUgraph graph, const OriginFinder& origin_of)
    : driver_(driver) {
  Append(graph, {}, origin_of);
}

std::vector<size_t> GraphCopy::Append(CUgraph graph, const std::vector<size_t>& before,
                                      const OriginFinder& origin_of) {
  size_t count = 0;
  driver_.Check(driver_.GraphGetNodes(graph, nullptr, &count), kReading);
  if (count == 0) return before;
  std::vector<CUgraphNode> handles(count);
  driver_.Check(driver_.GraphGetNodes(graph, handles.data(), &count), kReading);
  std::unordered_map<CUgraphNode, size_t> places;
  for (size_t i = 0; i < count; ++i) places[handles[i]] = i;

  struct Pending {
    size_t waits = 0;
    std::vector<size_t> dependencies{};  // In the order of the edges, which pairs nodes in updates.
    std::vector<size_t> followers{};
    size_t index = 0;
  };
  std::vector<Pending> pending(count);
  std::set<size_t> ready;  // The oldest goes first, so captured work keeps its order.
  for (size_t i = 0; i < count; ++i) {
    for (CUgraphNode dependency : DependenciesOf(driver_, handles[i])) {
      pending[places.at(dependency)].followers.push_back(i);
      pending[i].dependencies.push_back(places.at(dependency));
    }
    pending[i].waits = pending[i].dependencies.size();
    if (pending[i].waits == 0) ready.insert(i);
  }
  std::vector<size_t> last;
  while (!ready.empty()) {
    const size_t i = ready.extract(ready.begin()).value();
    std::vector<size_t>& dependencies = pending[i].dependencies;
    for (size_t& each : dependencies) each = pending[each].index;
    pending[i].index =
        AppendNode(handles[i], dependencies.empty() ? before : dependencies, origin_of);
    if (pending[i].followers.empty()) last.push_back(pending[i].index);
    for (const size_t follower : pending[i].followers) {
      if (--pending[follower].waits == 0) ready.insert(follower);
    }
  }
  return last;
}

// Returns the node that others must follow.
size_t GraphCopy::AppendNode(CUgraphNode handle, std::vector<size_t> dependencies,
                             const OriginFinder& origin_of) {
  const size_t index = nodes_.size();
  GraphNode& node = nodes_.emplace_back(handle, origin_of(handle), std::move(dependencies));
  driver_.Check(driver_.GraphNodeGetType(handle, &node.params.type), kReading);
  driver_.Check(ReadParams(driver_, handle, node.params), kReading);
  if (node.params.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    SetKernel(node, node.params.kernel, AttributesOf(driver_, handle));
  }
  if (node.params.type != CU_GRAPH_NODE_TYPE_GRAPH) return index;
  GraphNode end;
  end.params.type = CU_GRAPH_NODE_TYPE_EMPTY;
  end.dependencies = Append(std::exchange(node.params, end.params).graph.graph, {index}, origin_of);
  nodes_[index].child_nodes = nodes_.size() - index - 1;
  nodes_.push_back(std::move(end));
  return nodes_.size() - 1;
}

void GraphCopy::SetKernel(GraphNode& node, const CUDA_KERNEL_NODE_PARAMS_v3& params,
                          std::vector<CUlaunchAttribute> attributes) const {
  CUlaunchConfig config{};
  config.attrs = attributes.data();
  config.numAttrs = attributes.size();
  auto* const kernel = reinterpret_cast<CUfunction>(params.kern);
  Launch launch{.function = kernel != nullptr && params.func == nullptr ? kernel : params.func,
                .other_handle = kernel,
                .grid = {params.gridDimX, params.gridDimY, params.gridDimZ},
                .block = {params.blockDimX, params.blockDimY, params.blockDimZ},
                .dynamic_shared_bytes = params.sharedMemBytes,
                .arguments = params.kernelParams,
                .extra = params.extra,
                .config = &config};
  launch.function = FunctionOf(driver_, launch);
  const char* symbol = nullptr;
  driver_.Check(driver_.FuncGetName(&symbol, launch.function), kReading);
  launch.symbol = symbol;
  node.kernel = std::make_shared<const Relaunch>(driver_, launch);
  if (params.ctx != nullptr) node.kernel_context = params.ctx;
}

void GraphCopy::Update(CUgraph graph, const OriginFinder& origin_of) {
  Adopt(GraphCopy(driver_, graph, origin_of), 0, nodes_.size());
}

void GraphCopy::SetParams(CUgraphNode handle, const CUgraphNodeParams& params) {
  const size_t index = IndexOf(handle);
  GraphNode& node = nodes_[index];
  if (params.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    const auto no_origin = [](CUgraphNode) { return NodeOrigin{}; };
    Adopt(GraphCopy(driver_, params.graph.graph, no_origin), index + 1, node.child_nodes);
  } else if (params.type != node.params.type) {
    throw NotDivisible(kLostTrack);
  } else if (node.kernel != nullptr) {
    const CUlaunchConfig& config = *node.kernel->launch().config;
    SetKernel(node, params.kernel, {config.attrs, config.attrs + config.numAttrs});
  } else {
    node.params = params;
  }
}

void GraphCopy::SetEnabled(CUgraphNode handle, bool is_enabled) {
  nodes_[IndexOf(handle)].is_enabled = is_enabled;
}

// The driver pairs the nodes of two graphs by the order in which they and their edges were made.
// Nodes keep their handles and ids, and stay enabled or disabled.
void GraphCopy::Adopt(const GraphCopy& fresh, size_t first, size_t count) {
  if (fresh.nodes_.size() != count) throw NotDivisible(kLostTrack);
  for (size_t i = 0; i < count; ++i) {
    GraphNode& node = nodes_[first + i];
    const GraphNode& update = fresh.nodes_[i];
    std::vector<size_t> dependencies;
    for (const size_t each : node.dependencies) {
      if (each >= first) dependencies.push_back(each - first);
    }
    if (node.params.type != update.params.type || dependencies != update.dependencies) {
      throw NotDivisible(kLostTrack);
    }
    node.params = update.params;
    node.kernel = update.kernel;
    if (update.origin.captured_ranges) node.origin.captured_ranges = update.origin.captured_ranges;
  }
}

// Programs update their nodes in order, so the search begins at the last one found.
size_t GraphCopy::IndexOf(CUgraphNode handle) {
  for (size_t tried = 0; tried < nodes_.size(); ++tried) {
    const size_t index = (latest_found_ + tried) % nodes_.size();
    if (nodes_[index].handle == handle) return latest_found_ = index;
  }
  throw NotDivisible(kLostTrack);
}

}  // namespace klt::agent
