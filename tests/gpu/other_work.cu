// Work that is neither a kernel nor a plain copy, and NVTX's details. Each scenario checks its own
// result: other_work NAME...
#include <nvtx3/nvToolsExtCudaRt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <functional>
#include <map>
#include <string>
#include <thread>

#include "workloads/workload.h"

__global__ void add_one(int* values) { ++values[blockIdx.x * blockDim.x + threadIdx.x]; }

__global__ void launch_graph([[maybe_unused]] cudaGraphExec_t graph) {
#ifdef __NVCC__  // Clang, which lints this file, knows no launches from the device.
  cudaGraphLaunch(graph, cudaStreamGraphFireAndForget);
#endif
}

namespace {

using workload::Check;

constexpr int kBlock = 256;

cudaStream_t NewStream() {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreate(&stream), "make a stream");
  return stream;
}

int* NewCounter() {
  int* counter = workload::AllocateOnDevice<int>(1);
  Check(cudaMemset(counter, 0, sizeof(int)), "clear the counter");
  return counter;
}

bool Holds(const int* counter, int expected) {
  workload::Synchronize();
  int value = 0;
  workload::Copy(&value, counter, 1);
  return value == expected;
}

cudaGraphExec_t Capture(cudaStream_t stream, unsigned flags, const std::function<void()>& submit) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal), "begin a capture");
  submit();
  Check(cudaStreamEndCapture(stream, &graph), "end the capture");
  Check(cudaGraphInstantiate(&executable, graph, flags), "instantiate the graph");
  return executable;
}

// 2 MiB go to the GPU by a prefetch, come back by page faults, and go there again by page faults.
bool Managed() {
  constexpr int kCount = 1 << 19;
  int* values = nullptr;
  Check(cudaMallocManaged(&values, kCount * sizeof(int)), "allocate managed memory");
  for (int i = 0; i < kCount; ++i) values[i] = 0;
  Check(cudaMemPrefetchAsync(values, kCount * sizeof(int), {cudaMemLocationTypeDevice, 0}, 0),
        "prefetch");
  add_one<<<kCount / kBlock, kBlock>>>(values);
  workload::Synchronize();
  bool is_right = true;
  for (int i = 0; i < kCount; ++i) is_right = values[i]++ == 1 && is_right;
  add_one<<<kCount / kBlock, kBlock>>>(values);
  workload::Synchronize();
  return is_right;
}

bool Batch() {
  constexpr size_t kCopies = 8;
  constexpr size_t kBytes = 4096;
  char* host = nullptr;
  Check(cudaMallocHost(&host, 2 * kCopies * kBytes), "allocate pinned memory");
  char* device = workload::AllocateOnDevice<char>(2 * kCopies * kBytes);
  std::array<void*, kCopies> targets{};
  std::array<const void*, kCopies> sources{};
  std::array<size_t, kCopies> sizes{};
  for (size_t i = 0; i < kCopies; ++i) {
    targets[i] = device + 2 * i * kBytes;
    sources[i] = host + 2 * i * kBytes;
    sizes[i] = kBytes;
  }
  cudaMemcpyAttributes attributes{};
  attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
  size_t first = 0;
  Check(cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), kCopies, &attributes,
                             &first, 1, NewStream()),
        "copy a batch");
  workload::Synchronize();
  return true;
}

void SleepAndCount(void* runs) {
  std::this_thread::sleep_for(std::chrono::milliseconds(5));
  ++*static_cast<int*>(runs);
}

// Three functions and a callback of 5 ms each, between kernels.
bool HostFunctions() {
  cudaStream_t stream = NewStream();
  int* counter = NewCounter();
  int runs = 0;
  for (int i = 0; i < 3; ++i) {
    add_one<<<1, 1, 0, stream>>>(counter);
    Check(cudaLaunchHostFunc(stream, SleepAndCount, &runs), "launch a host function");
  }
  const auto callback = [](cudaStream_t, cudaError_t status, void* data) {
    if (status == cudaSuccess) SleepAndCount(data);
  };
  Check(cudaStreamAddCallback(stream, callback, &runs, 0), "add a callback");
  add_one<<<1, 1, 0, stream>>>(counter);
  return Holds(counter, 4) && runs == 4;
}

bool HostNode() {
  cudaStream_t stream = NewStream();
  int* counter = NewCounter();
  int runs = 0;
  cudaGraphExec_t graph = Capture(stream, 0, [&] {
    add_one<<<1, 1, 0, stream>>>(counter);
    Check(cudaLaunchHostFunc(stream, SleepAndCount, &runs), "capture a host function");
  });
  for (int i = 0; i < 2; ++i) Check(cudaGraphLaunch(graph, stream), "launch the graph");
  return Holds(counter, 2) && runs == 2;
}

bool DeviceGraph() {
  cudaStream_t stream = NewStream();
  int* counter = NewCounter();
  cudaGraphExec_t inner = Capture(stream, cudaGraphInstantiateFlagDeviceLaunch,
                                  [&] { add_one<<<1, 1, 0, stream>>>(counter); });
  Check(cudaGraphUpload(inner, stream), "upload the graph");
  cudaGraphExec_t outer = Capture(stream, cudaGraphInstantiateFlagDeviceLaunch,
                                  [&] { launch_graph<<<1, 1, 0, stream>>>(inner); });
  Check(cudaGraphLaunch(outer, stream), "launch the graph");
  return Holds(counter, 1);
}

// The default stream is named before there is a context, and another one after its end.
bool NamedStreams() {
  nvtxNameCudaStreamA(nullptr, "main");
  int* counter = NewCounter();
  add_one<<<1, 1>>>(counter);
  cudaStream_t stream = NewStream();
  nvtxNameCudaStreamA(stream, "side");
  add_one<<<1, 1, 0, stream>>>(counter);
  workload::Synchronize();
  nvtxNameCudaStreamA(cudaStreamPerThread, "own");
  add_one<<<1, 1, 0, cudaStreamPerThread>>>(counter);
  Check(cudaStreamDestroy(stream), "destroy the stream");
  nvtxNameCudaStreamA(stream, "gone");
  return Holds(counter, 3);
}

bool Payloads() {
  const std::array<nvtxPayloadSchemaEntry_t, 2> entries = {
      {{0, NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, "solver", nullptr, 0, 0, nullptr, nullptr},
       {0, NVTX_PAYLOAD_ENTRY_TYPE_DOUBLE, "residual", nullptr, 0, 0, nullptr, nullptr}}};
  nvtxPayloadSchemaAttr_t schema{};
  schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;
  schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  schema.entries = entries.data();
  schema.numEntries = entries.size();
  const uint64_t id = nvtxPayloadSchemaRegister(nullptr, &schema);

  nvtxNameCategoryA(2, "physics");
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = "solve";
  event.category = 2;
  event.colorType = NVTX_COLOR_ARGB;
  event.color = 0xFF76B900;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT64;
  event.payload.llValue = -3;
  nvtxRangePushEx(&event);
  int* counter = NewCounter();
  add_one<<<1, 1>>>(counter);
  const bool is_right = Holds(counter, 1);
  const struct {
    const char* solver;
    double residual;
  } outcome{"jacobi", 0.25};
  const nvtxPayloadData_t payload{id, sizeof outcome, &outcome};
  nvtxRangePopPayload(nullptr, &payload, 1);
  return is_right;
}

}  // namespace

int main(int argc, char** argv) {
  const std::map<std::string, bool (*)()> scenarios = {
      {"batch", Batch},        {"device-graph", DeviceGraph}, {"host-functions", HostFunctions},
      {"host-node", HostNode}, {"managed", Managed},          {"named-streams", NamedStreams},
      {"payloads", Payloads}};
  for (int i = 1; i < argc; ++i) {
    if (scenarios.contains(argv[i]) && scenarios.at(argv[i])()) continue;
    std::fprintf(stderr, "%s is no scenario, or its result is wrong\n", argv[i]);
    return 1;
  }
}
