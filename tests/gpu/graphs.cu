// Graphs of every kind, whose printed results must be the same with and without a profiler. It runs
// the parts of kParts that its arguments name.
#include <cooperative_groups.h>
#include <unistd.h>

#include <atomic>
#include <functional>
#include <vector>

#include "tests/gpu/hazards.h"

// The order of these shows in the result.
template <int kUse>
__global__ void mix(int* value, int amount) {
  *value = *value * 3 % 1'000'003 + amount;
}

// It takes longer for a larger number, so a run on other data shows in its instructions.
__global__ void adds_from(volatile int* sum, const int* number) {
  if (blockIdx.x > 0) return;
  for (int i = *number % 256; i > 0; --i) *sum = *sum + 1;
}

__global__ void with_attributes(int* value) {
  extern __shared__ int large[];
  large[20'000] = 1;
  cooperative_groups::this_grid().sync();
  if (blockIdx.x == 0) *value += large[20'000];
}

__global__ void in_clusters(int* value) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(value, cooperative_groups::this_cluster().num_blocks());
#endif
}

// Gives up after half a minute, so that a deadlock shows as a result.
__global__ void waits_for_flag(const volatile int* flag, int* met) {
  const long long start = clock64();
  while (*flag == 0 && clock64() - start < 50'000'000'000) {
  }
  *met += *flag;
}

__global__ void counts_down(cudaGraphConditionalHandle handle, int* value) {
  cudaGraphSetConditional(handle, ++*value % 3 != 0);
}

namespace {

using hazards::NewInts;
using hazards::Print;
using hazards::Read;
using workload::Check;

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  return stream;
}

cudaEvent_t NewEvent() {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreate(&event), "make an event");
  return event;
}

void Follow(cudaStream_t later, cudaStream_t earlier) {
  cudaEvent_t event = NewEvent();
  Check(cudaEventRecord(event, earlier), "record an event");
  Check(cudaStreamWaitEvent(later, event), "wait for an event");
}

cudaGraph_t Capture(const std::function<void(cudaStream_t)>& work) {
  cudaStream_t stream = NewStream();
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  work(stream);
  cudaGraph_t graph = nullptr;
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  return graph;
}

cudaGraphExec_t Instantiate(cudaGraph_t graph) {
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph), "instantiate the graph");
  return executable;
}

void Launch(cudaGraphExec_t executable, cudaStream_t stream = cudaStreamPerThread) {
  workload::Synchronize();
  Check(cudaGraphLaunch(executable, stream), "launch the graph");
}

std::vector<cudaGraphNode_t> NodesOf(cudaGraph_t graph) {
  size_t count = 0;
  cudaGraphGetNodes(graph, nullptr, &count);
  std::vector<cudaGraphNode_t> nodes(count);
  Check(cudaGraphGetNodes(graph, nodes.data(), &count), "list the nodes");
  return nodes;
}

int* NewPinnedInt() {
  int* value = nullptr;
  Check(cudaMallocHost(&value, sizeof(int)), "allocate pinned memory");
  *value = 0;
  return value;
}

void Double(void* value) { *static_cast<int*>(value) *= 2; }
void Negate(void* value) { *static_cast<int*>(value) *= -1; }

void Branches() {
  int* values = NewInts(3);
  int* pinned = NewPinnedInt();
  cudaStream_t side = NewStream();
  cudaEvent_t start = NewEvent();
  cudaEvent_t end = NewEvent();
  cudaGraph_t graph = Capture([&](cudaStream_t stream) {
    cudaEventRecordWithFlags(start, stream, cudaEventRecordExternal);
    cudaMemsetAsync(values + 1, 1, sizeof(int), stream);
    mix<0><<<1, 1, 0, stream>>>(values, 1);
    Follow(side, stream);
    mix<1><<<1, 1, 0, side>>>(values + 1, 2);
    cudaMemcpyAsync(pinned, values, sizeof(int), cudaMemcpyDefault, stream);
    cudaLaunchHostFunc(stream, Double, pinned);
    cudaMemcpyAsync(values, pinned, sizeof(int), cudaMemcpyDefault, stream);
    mix<2><<<1, 1, 0, stream>>>(values, 3);
    Follow(stream, side);
    cudaMemcpyAsync(values + 2, values + 1, sizeof(int), cudaMemcpyDefault, stream);
    mix<0><<<1, 1, 0, stream>>>(values + 2, 4);
    cudaEventRecordWithFlags(end, stream, cudaEventRecordExternal);
  });
  cudaGraphExec_t executable = Instantiate(graph);
  cudaGraphDestroy(graph);
  Launch(executable, nullptr);
  cudaGraphExecDestroy(executable);
  Check(cudaEventSynchronize(end), "wait for the graph's event");
  float milliseconds = 0;
  Check(cudaEventElapsedTime(&milliseconds, start, end), "read the graph's events");
  Print("branches", Read(values) + Read(values + 2) + *pinned);
}

void Attributes() {
  int* value = NewInts();
  constexpr int kSharedBytes = 96 << 10;
  cudaFuncSetAttribute(with_attributes, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);
  Launch(Instantiate(Capture([&](cudaStream_t stream) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
    cudaLaunchConfig_t config{4, 1, kSharedBytes, stream, &attribute, 1};
    for (int i = 0; i < 2; ++i) cudaLaunchKernelEx(&config, with_attributes, value);
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {2, 1, 1};
    config.dynamicSmemBytes = 0;
    for (int i = 0; i < 2; ++i) cudaLaunchKernelEx(&config, in_clusters, value);
  })));
  Print("attributes", Read(value));
}

// mix<3> comes last, so that measuring it at each launch runs all the other nodes from our copy.
void Updates() {
  int* values = NewInts(3);
  int* pinned = NewPinnedInt();
  const auto child_of = [&](int amount) {
    return Capture([&](cudaStream_t stream) { mix<4><<<1, 1, 0, stream>>>(values, amount); });
  };
  const auto graph_of = [&](int amount) {
    cudaGraph_t graph = Capture([&](cudaStream_t stream) {
      cudaMemsetAsync(values + 1, amount, sizeof(int), stream);
      mix<5><<<1, 1, 0, stream>>>(values, amount);
      cudaMemcpyAsync(pinned, values + 1, sizeof(int), cudaMemcpyDefault, stream);
      cudaLaunchHostFunc(stream, Double, pinned);
    });
    cudaGraphNode_t node = NodesOf(graph).back();
    Check(cudaGraphAddChildGraphNode(&node, graph, &node, 1, child_of(amount)), "add a child");
    void* arguments[] = {&values, &amount};
    const cudaKernelNodeParams last{reinterpret_cast<void*>(mix<3>), 1, 1, 0, arguments, nullptr};
    Check(cudaGraphAddKernelNode(&node, graph, &node, 1, &last), "add a kernel");
    return graph;
  };
  cudaGraph_t graph = graph_of(1);
  const std::vector<cudaGraphNode_t> nodes = NodesOf(graph);
  cudaGraphExec_t executable = Instantiate(graph);
  const auto after = [&](const char* name, cudaError_t update) {
    Check(update, name);
    Launch(executable);
    const int value = Read(values);
    Print(name, value + *pinned);
  };
  int amount = 7;
  void* arguments[] = {&values, &amount};
  const cudaKernelNodeParams kernel{reinterpret_cast<void*>(mix<6>), 1, 1, 0, arguments, nullptr};
  after("kernel", cudaGraphExecKernelNodeSetParams(executable, nodes[1], &kernel));
  const cudaMemsetParams fill{values + 1, 0, 5, 4, 1, 1};
  after("memset", cudaGraphExecMemsetNodeSetParams(executable, nodes[0], &fill));
  after("copy", cudaGraphExecMemcpyNodeSetParams1D(executable, nodes[2], pinned, values,
                                                   sizeof(int), cudaMemcpyDefault));
  const cudaHostNodeParams host{Negate, pinned};
  after("host", cudaGraphExecHostNodeSetParams(executable, nodes[3], &host));
  after("child", cudaGraphExecChildGraphNodeSetParams(executable, nodes[4], child_of(9)));
  after("disabled", cudaGraphNodeSetEnabled(executable, nodes[1], 0));
  cudaGraphExecUpdateResultInfo result{};
  after("whole", cudaGraphExecUpdate(executable, graph_of(2), &result));
  after("enabled", cudaGraphNodeSetEnabled(executable, nodes[1], 1));
  cudaGraphNodeParams any{};
  any.type = cudaGraphNodeTypeKernel;
  any.kernel.func = kernel.func;
  any.kernel.gridDim = any.kernel.blockDim = dim3(1);
  any.kernel.kernelParams = arguments;
  after("any", cudaGraphExecNodeSetParams(executable, nodes[1], &any));
  cudaGraphExecDestroy(executable);
  executable = Instantiate(graph_of(3));
  after("anew", cudaSuccess);
}

void Pair() {
  int* values = NewInts(2);
  cudaStream_t side = NewStream();
  Launch(Instantiate(Capture([&](cudaStream_t stream) {
    Follow(side, stream);
    waits_for_flag<<<1, 1, 0, stream>>>(values, values + 1);
    mix<7><<<1, 1, 0, stream>>>(values + 1, 0);
    cudaMemsetAsync(values, 1, 1, side);
    Follow(stream, side);
  })));
  Print("met", Read(values + 1));
}

// More nodes follow the waiter than a stream could queue, and the graph is destroyed while it runs.
void HostFlag() {
  int* met = NewInts();
  int* flag = NewPinnedInt();
  cudaGraph_t graph = Capture([&](cudaStream_t stream) {
    waits_for_flag<<<1, 1, 0, stream>>>(flag, met);
    for (int i = 0; i < 3000; ++i) mix<8><<<1, 1, 0, stream>>>(met, 0);
  });
  static std::atomic<bool> is_released = false;
  cudaUserObject_t object = nullptr;
  const auto release = [](void*) { is_released = true; };
  cudaUserObjectCreate(&object, flag, release, 1, cudaUserObjectNoDestructorSync);
  Check(cudaGraphRetainUserObject(graph, object, 1, cudaGraphUserObjectMove), "keep an object");
  cudaGraphExec_t executable = Instantiate(graph);
  cudaGraphDestroy(graph);
  Launch(executable);
  cudaGraphExecDestroy(executable);
  usleep(100'000);
  Print("released early", is_released);
  *static_cast<volatile int*>(flag) = 1;
  Print("met", Read(met));
  for (int i = 0; i < 100 && !is_released; ++i) usleep(10'000);
  Print("released", is_released);
}

// Records of its nodes make its upload longer than a stream's queue.
cudaGraphExec_t LargeGraph(int* value, size_t allocated_bytes) {
  return Instantiate(Capture([&](cudaStream_t stream) {
    void* memory = nullptr;
    if (allocated_bytes > 0) Check(cudaMallocAsync(&memory, allocated_bytes, stream), "allocate");
    for (int i = 0; i < 3000; ++i) mix<8><<<1, 1, 0, stream>>>(value, 0);
    if (allocated_bytes > 0) Check(cudaFreeAsync(memory, stream), "free");
  }));
}

// The graphs of one stream share their memory.
void LargeSharingMemory() {
  int* value = NewInts();
  for (cudaGraphExec_t executable : {LargeGraph(value, 1 << 30), LargeGraph(value, 1 << 30)}) {
    Check(cudaGraphLaunch(executable, cudaStreamPerThread), "launch the graph");
  }
  workload::Synchronize();
  uint64_t bytes = 0;
  Check(cudaDeviceGetGraphMemAttribute(0, cudaGraphMemAttrReservedMemHigh, &bytes), "ask");
  Print("reserved", static_cast<int>(bytes >> 20));
}

template <size_t kAllocatedBytes>
void LargeBehindWaiter() {
  int* met = NewInts();
  int* flag = NewPinnedInt();
  cudaGraphExec_t executable = LargeGraph(met, kAllocatedBytes);
  workload::Synchronize();
  waits_for_flag<<<1, 1, 0, cudaStreamPerThread>>>(flag, met);
  Check(cudaGraphLaunch(executable, cudaStreamPerThread), "launch the graph");
  *static_cast<volatile int*>(flag) = 1;
  Print("met", Read(met));
}

void Pinned() {
  int* value = NewPinnedInt();
  cudaGraphExec_t executable =
      Instantiate(Capture([&](cudaStream_t stream) { mix<9><<<1, 1, 0, stream>>>(value, 1); }));
  for (int i = 0; i < 3; ++i) Launch(executable);
  Print("pinned", Read(value));
}

void Conditional() {
  int* value = NewInts();
  cudaGraph_t graph = nullptr;
  cudaGraphCreate(&graph, 0);
  cudaGraphNodeParams loop{};
  loop.type = cudaGraphNodeTypeConditional;
  cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
  loop.conditional.type = cudaGraphCondTypeWhile;
  loop.conditional.size = 1;
  cudaGraphNode_t node = nullptr;
  Check(cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop), "add a loop");
  void* arguments[] = {&loop.conditional.handle, &value};
  const cudaKernelNodeParams body{
      reinterpret_cast<void*>(counts_down), 1, 1, 0, arguments, nullptr};
  Check(cudaGraphAddKernelNode(&node, loop.conditional.phGraph_out[0], nullptr, 0, &body), "add");
  Launch(Instantiate(graph));
  Print("conditional", Read(value));
}

void DeviceUpdatable() {
  int* value = NewInts();
  Launch(Instantiate(Capture([&](cudaStream_t stream) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeDeviceUpdatableKernelNode;
    attribute.val.deviceUpdatableKernelNode = {1, nullptr};
    const cudaLaunchConfig_t config{1, 1, 0, stream, &attribute, 1};
    cudaLaunchKernelEx(&config, mix<10>, value, 1);
  })));
  Print("device-updatable", Read(value));
}

// So many kernels that they are replayed together, with memsets and copies between them.
void Many() {
  int* values = NewInts(3);
  cudaGraphExec_t executable = Instantiate(Capture([&](cudaStream_t stream) {
    for (int blocks = 1; blocks <= 12; ++blocks) {
      cudaMemsetAsync(values + 1, blocks, 1, stream);
      adds_from<<<blocks, 1, 0, stream>>>(values, values + 1);
      cudaMemcpyAsync(values + 2, values, sizeof(int), cudaMemcpyDeviceToDevice, stream);
      adds_from<<<blocks, 1, 0, stream>>>(values + 1, values + 2);
    }
  }));
  Launch(executable);
  Print("many", Read(values) + Read(values + 1));
}

const std::map<std::string, void (*)()> kParts = {
    {"many", Many},
    {"branches", Branches},
    {"attributes", Attributes},
    {"updates", Updates},
    {"pair", Pair},
    {"host-flag", HostFlag},
    {"large-behind-waiter", LargeBehindWaiter<0>},
    {"allocating-behind-waiter", LargeBehindWaiter<1 << 30>},
    {"large-sharing-memory", LargeSharingMemory},
    {"pinned", Pinned},
    {"conditional", Conditional},
    {"device-updatable", DeviceUpdatable}};

}  // namespace

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) kParts.at(argv[i])();
}
