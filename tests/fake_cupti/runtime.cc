// Contexts, streams and graphs, and the callbacks and records that surround each call.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "tests/fake_cupti/graphs.h"
#include "tests/fake_cupti/memory.h"

struct CUctx_st {
  uint32_t device = 0;
  std::atomic<bool> created = false;
  std::map<uint32_t, int64_t> stream_idle_ns{};  // Guarded by Gpu::mutex.
};

namespace klt::fake {
namespace {

#define RUNTIME(name) CUPTI_RUNTIME_TRACE_CBID_##name
#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

struct Gpu {
  std::atomic<Tool*> tool = nullptr;
  std::atomic<uint32_t> last_correlation = Setting("FAKE_CUDA_CORRELATION", 0);
  std::atomic<uint32_t> device = 0;
  std::array<CUctx_st, 8> contexts;
  std::mutex creation_mutex;

  std::mutex mutex;
  std::map<std::pair<std::string, uint32_t>, Work> functions;  // Each as it was last launched.
  std::optional<uint32_t> capturing_stream;
  bool capture_invalidated = false;
  bool has_faulted = false;
  uint64_t graph_id = 0;    // Of the captured one; its executable copy has the next.
  uint64_t executable = 1;  // The one that is launched.
  uint64_t instantiated = 0;
  std::vector<uint64_t> allocations;
  std::atomic<int64_t> released = 0;
};

// Leaked, since the agent makes calls at exit.
Gpu& TheGpu() {
  static auto* const gpu = new Gpu;
  return *gpu;
}

CUcontext CurrentContext() { return &TheGpu().contexts.at(TheGpu().device); }

thread_local uint32_t open_correlation = 0;

struct Call {
  CUpti_CallbackId runtime_id = 0;  // 0 if the program called the driver itself.
  CUpti_CallbackId driver_id = 0;
  const void* params = nullptr;
  // As in CUPTI, this is garbage in any callback but a launch's.
  const char* symbol = reinterpret_cast<const char*>(1);  // NOLINT(performance-no-int-to-ptr)
};

void Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  if (Tool* tool = TheGpu().tool) tool->Notify(domain, id, data);
}

CUresult WithCallbacks(const Call& call, const std::function<CUresult()>& body,
                       CUpti_CallbackDomain domain = CUPTI_CB_DOMAIN_DRIVER_API) {
  const CUpti_CallbackId id =
      domain == CUPTI_CB_DOMAIN_DRIVER_API ? call.driver_id : call.runtime_id;
  CUresult result = CUDA_SUCCESS;
  CUpti_CallbackData data{};
  data.callbackSite = CUPTI_API_ENTER;
  data.functionParams = call.params;
  data.functionReturnValue = &result;
  data.symbolName = call.symbol;
  data.context = CurrentContext();
  data.correlationId = open_correlation;
  Notify(domain, id, &data);
  result = body();
  data.callbackSite = CUPTI_API_EXIT;
  Notify(domain, id, &data);
  return result;
}

CUcontext RetainContext(uint32_t device) {
  CUcontext context = &TheGpu().contexts.at(device);
  const std::lock_guard lock(TheGpu().creation_mutex);
  if (context->created) return context;
  WithCallbacks({.driver_id = DRIVER(cuDevicePrimaryCtxRetain)}, [&] {
    context->device = device;
    context->created = true;
    NotifyOfContext(CUPTI_CBID_RESOURCE_CONTEXT_CREATED, context);
    constexpr std::string_view kCubin = "fake cubin";
    CUpti_ModuleResourceData module{1, kCubin.size(), kCubin.data()};
    CUpti_ResourceData data{};
    data.resourceDescriptor = &module;
    Notify(CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_MODULE_LOADED, &data);
    return CUDA_SUCCESS;
  });
  return context;
}

// As on a real GPU, a runtime call gives one record, and shares its correlation id with the driver
// call inside it. A call made from a callback has that id too, and callbacks but no record.
CUresult Make(const Call& call, const std::function<CUresult()>& body) {
  if (open_correlation != 0) return WithCallbacks(call, body);
  if (const CUresult result = cuInit(0); result != CUDA_SUCCESS) return result;
  static std::once_flag counted_devices;
  std::call_once(counted_devices, [] {
    WithCallbacks({.driver_id = CUPTI_DRIVER_TRACE_CBID_cuDeviceGetCount},
                  [] { return CUDA_SUCCESS; });
  });
  while (open_correlation == 0) open_correlation = ++TheGpu().last_correlation;
  CUpti_ActivityAPI record{};
  record.kind = call.runtime_id != 0 ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
  record.cbid = call.runtime_id != 0 ? call.runtime_id : call.driver_id;
  record.threadId = ThreadId();
  const auto read_clock = []() -> uint64_t {
    Tool* tool = TheGpu().tool;
    return tool != nullptr ? tool->ReadClock() : NowNs();
  };
  record.start = read_clock();
  const auto in_driver = [&] {
    RetainContext(TheGpu().device);
    return WithCallbacks(call, body);
  };
  const CUresult result = WithCallbacks(call, in_driver, CUPTI_CB_DOMAIN_RUNTIME_API);
  record.end = read_clock();
  record.returnValue = result;
  record.correlationId = std::exchange(open_correlation, 0);
  if (Tool* tool = TheGpu().tool) tool->Record(record);
  return result;
}

void ReleaseRunning() {
  const std::lock_guard lock(TheGpu().mutex);
  for (auto& [stream, idle_ns] : CurrentContext()->stream_idle_ns) {
    if (idle_ns > NowNs() + 1'000'000'000) ++TheGpu().released;
    idle_ns = 0;
  }
}

void Run(const Work& work, uint64_t graph_node) {
  Gpu& gpu = TheGpu();
  Tool* tool = gpu.tool;
  Placement place{.device = gpu.device, .correlation = open_correlation, .graph_node = graph_node};
  if (work.kind == Work::Kind::kKernel) LoadCodeOf(work);
  if (work.releases && (tool == nullptr || !tool->Serialises(place.device))) ReleaseRunning();
  if (tool == nullptr || !tool->Replay(work, place.device)) {
    const std::lock_guard lock(gpu.mutex);
    int64_t& idle_ns = CurrentContext()->stream_idle_ns[work.stream];
    place.start_ns = std::max(idle_ns, NowNs());
    place.end_ns = idle_ns = place.start_ns + work.duration_ns;
  }
  if (work.kind == Work::Kind::kKernel) ApplyEffects(work);
  if (tool != nullptr) tool->Record(work, place);
}

CUresult RunOrCapture(const Work& work, CUfunction function) {
  Gpu& gpu = TheGpu();
  std::unique_lock lock(gpu.mutex);
  const bool is_captured = gpu.capturing_stream == work.stream;
  const uint64_t graph = gpu.graph_id;
  lock.unlock();
  Node node{.work = work};
  // Kinds of work are in the order of the driver's types of node.
  node.params.type = static_cast<CUgraphNodeType>(work.kind);
  node.params.kernel.func = function;
  is_captured ? AddNode(graph, node) : Run(work, 0);
  return CUDA_SUCCESS;
}

// Returns false if the tool wants its nodes.
bool RunGraphAsOne(uint64_t executable) {
  Gpu& gpu = TheGpu();
  CUpti_ActivityGraphTrace2 record{};
  record.kind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
  record.correlationId = open_correlation;
  record.graphId = executable;
  record.contextId = gpu.device + 1;
  record.streamId = Work().stream;
  std::unique_lock lock(gpu.mutex);
  int64_t& idle_ns = CurrentContext()->stream_idle_ns[record.streamId];
  record.start = record.end = std::max(idle_ns, NowNs());
  lock.unlock();
  const std::vector<Node> nodes = NodesToRun(executable);
  for (const Node& node : nodes) record.end += node.work.duration_ns;
  Tool* tool = gpu.tool;
  if (tool == nullptr || !tool->Record(record)) return false;
  for (const Node& node : nodes) {
    if (node.is_enabled && node.params.type == CU_GRAPH_NODE_TYPE_KERNEL) ApplyEffects(node.work);
  }
  lock.lock();
  idle_ns = static_cast<int64_t>(record.end);
  return true;
}

CUresult RunGraph(CUpti_CallbackId runtime_id, CUgraphExec given, CUstream stream) {
  cuGraphLaunch_params params{given, stream};
  return Make({runtime_id, DRIVER(cuGraphLaunch), &params}, [&] {
    const auto executable = reinterpret_cast<uintptr_t>(
        Setting("FAKE_CUDA_FIXED_GRAPH", 0) != 0 ? given : params.hGraph);
    if (executable == 0) return CUDA_ERROR_INVALID_VALUE;
    Upload(executable);
    if (RunGraphAsOne(executable)) return CUDA_SUCCESS;
    for (const Node& node : NodesToRun(executable)) {
      if (node.is_enabled && node.params.type <= CU_GRAPH_NODE_TYPE_MEMSET) Run(node.work, node.id);
      if (node.params.type == CU_GRAPH_NODE_TYPE_HOST)
        node.params.host.fn(node.params.host.userData);
    }
    return CUDA_SUCCESS;
  });
}

CUresult NoteAllocation(CUpti_ActivityMemoryOperationType operation) {
  CUpti_ActivityMemory4 record{};
  record.kind = CUPTI_ACTIVITY_KIND_MEMORY2;
  record.memoryOperationType = operation;
  record.memoryKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE;
  record.correlationId = open_correlation;
  record.address = uint64_t{TheGpu().allocations.size()} << 40;
  record.bytes = TheGpu().allocations.at(TheGpu().allocations.size() - 1);
  record.timestamp = NowNs();
  if (Tool* tool = TheGpu().tool) tool->Record(record);
  return CUDA_SUCCESS;
}

// Without a stream, of the context.
int64_t IdleAtNs(CUcontext context, std::optional<uint32_t> stream) {
  const std::lock_guard lock(TheGpu().mutex);
  int64_t until_ns = 0;
  for (const auto& [id, idle_ns] : context->stream_idle_ns) {
    if (!stream || stream == id) until_ns = std::max(until_ns, idle_ns);
  }
  return until_ns;
}

// The error that waiting for the stream, or else for the context, gives.
CUresult CheckWait(std::optional<uint32_t> stream) {
  Gpu& gpu = TheGpu();
  const std::lock_guard lock(gpu.mutex);
  if (gpu.has_faulted) return CUDA_ERROR_LAUNCH_FAILED;
  if (!gpu.capturing_stream || (stream && stream != gpu.capturing_stream)) return CUDA_SUCCESS;
  gpu.capture_invalidated = true;
  return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult Wait(std::optional<uint32_t> stream) {
  if (const CUresult error = CheckWait(stream); error != CUDA_SUCCESS) return error;
  std::this_thread::sleep_for(
      std::chrono::nanoseconds(IdleAtNs(CurrentContext(), stream) - NowNs()));
  return CUDA_SUCCESS;
}

cuLaunchKernel_params LaunchParams(const Work& work) {
  const std::lock_guard lock(TheGpu().mutex);
  return {.f = reinterpret_cast<CUfunction>(&(TheGpu().functions[{work.name, work.code}] = work)),
          .gridDimX = work.grid[0],
          .gridDimY = work.grid[1],
          .gridDimZ = work.grid[2],
          .blockDimX = work.block[0],
          .blockDimY = work.block[1],
          .blockDimZ = work.block[2],
          .sharedMemBytes = work.dynamic_shared_bytes,
          .hStream = HandleOf<CUstream>(work.stream),
          .kernelParams = nullptr,
          .extra = nullptr};
}

CUmodule TheModule() { return reinterpret_cast<CUmodule>(&TheGpu()); }

CUresult Succeed() { return CUDA_SUCCESS; }

}  // namespace

void NotifyOfContext(CUpti_CallbackIdResource id, CUcontext context) {
  CUpti_ResourceData data{};
  data.context = context;
  Notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void Attach(Tool* tool) { TheGpu().tool = tool; }

std::atomic<int64_t>& Memory() {
  static std::atomic<int64_t> memory = 0;
  return memory;
}

uint32_t DeviceOf(CUcontext context) { return context->device; }
bool HasContext() { return CurrentContext()->created; }
int64_t CountReleased() { return TheGpu().released; }

Work WorkOf(CUfunction function) {
  const std::lock_guard lock(TheGpu().mutex);
  return *reinterpret_cast<const Work*>(function);
}

void WaitForDevice(uint32_t device) {
  if (const std::lock_guard lock(TheGpu().mutex); TheGpu().has_faulted) return;
  const int64_t until_ns = IdleAtNs(&TheGpu().contexts.at(device), std::nullopt);
  std::this_thread::sleep_for(std::chrono::nanoseconds(until_ns - NowNs()));
}

void SetDevice(uint32_t device) { TheGpu().device = device; }

CUresult Submit(const Work& work, bool through_driver) {
  Call call{RUNTIME(cudaMemcpyAsync_v3020), DRIVER(cuMemcpyAsync)};
  const cuMemcpyAsync_params copy{
      .dst = 0, .src = 0, .ByteCount = work.bytes, .hStream = HandleOf<CUstream>(work.stream)};
  call.params = &copy;
  cuLaunchKernel_params params{};
  void* argument = const_cast<void**>(&work.argument);
  if (work.kind == Work::Kind::kKernel) {
    params = LaunchParams(work);
    params.kernelParams = &argument;
    call = {RUNTIME(cudaLaunchKernel_v7000), DRIVER(cuLaunchKernel), &params, work.name.c_str()};
  } else if (work.kind == Work::Kind::kMemset) {
    call = {RUNTIME(cudaMemset_v3020), DRIVER(cuMemsetD8_v2)};
  }
  if (through_driver) call.runtime_id = 0;
  return Make(call, [&] { return RunOrCapture(work, params.f); });
}

CUresult Allocate(uint64_t bytes) {
  CUdeviceptr nowhere = 0;
  const cuMemAlloc_v2_params params{&nowhere, bytes};
  return Make({RUNTIME(cudaMalloc_v3020), DRIVER(cuMemAlloc_v2), &params}, [&] {
    const std::lock_guard lock(TheGpu().mutex);
    TheGpu().allocations.push_back(bytes);
    return NoteAllocation(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_ALLOCATION);
  });
}

CUresult Free() {
  const cuMemFree_v2_params params{};
  return Make({RUNTIME(cudaFree_v3020), DRIVER(cuMemFree_v2), &params}, [] {
    const std::lock_guard lock(TheGpu().mutex);
    NoteAllocation(CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE);
    TheGpu().allocations.pop_back();
    return CUDA_SUCCESS;
  });
}

CUresult SwitchProfiler(bool on) {
  return Make(on ? Call{RUNTIME(cudaProfilerStart_v4000), DRIVER(cuProfilerStart)}
                 : Call{RUNTIME(cudaProfilerStop_v4000), DRIVER(cuProfilerStop)},
              Succeed);
}

CUresult GetLastError() { return Make({RUNTIME(cudaGetLastError_v3020)}, Succeed); }

CUresult CallRuntime(CUpti_CallbackId id) { return Make({id}, Succeed); }

CUresult CallDriver(CUpti_CallbackId id, const void* params,
                    const std::function<void(uint32_t correlation)>& body) {
  return Make({0, id, params}, [&] {
    body(open_correlation);
    return CUDA_SUCCESS;
  });
}

void NotifyOfResource(CUpti_CallbackIdResource id, CUpti_ResourceData data) {
  data.context = CurrentContext();
  Notify(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

void RecordOther(const void* record, size_t size) {
  if (Tool* tool = TheGpu().tool) tool->Record(*static_cast<const CUpti_Activity*>(record), size);
}

CUresult LaunchFaultyKernel() {
  const CUresult result = Submit({.duration_ns = 3'600'000'000'000, .name = "faulty"});
  const std::lock_guard lock(TheGpu().mutex);
  TheGpu().has_faulted = true;
  return result;
}

CUresult SynchronizeDevice() {
  return Make({RUNTIME(cudaDeviceSynchronize_v3020), DRIVER(cuCtxSynchronize)},
              [] { return Wait(std::nullopt); });
}

CUresult CreateStream() {
  return Make({RUNTIME(cudaStreamCreate_v3020), DRIVER(cuStreamCreate)}, Succeed);
}

CUresult SynchronizeStream(uint32_t stream) {
  const cuStreamSynchronize_params params{HandleOf<CUstream>(stream)};
  return Make({RUNTIME(cudaStreamSynchronize_v3020), DRIVER(cuStreamSynchronize), &params},
              [&] { return Wait(stream); });
}

CUresult BeginCapture(uint32_t stream) {
  return Make({RUNTIME(cudaStreamBeginCapture_v10000), DRIVER(cuStreamBeginCapture_v2)}, [&] {
    const std::lock_guard lock(TheGpu().mutex);
    TheGpu().capturing_stream = stream;
    TheGpu().executable = (TheGpu().graph_id += 2) + 1;
    return CUDA_SUCCESS;
  });
}

CUresult EndCapture() {
  return Make({RUNTIME(cudaStreamEndCapture_v10000), DRIVER(cuStreamEndCapture)}, [] {
    const std::lock_guard lock(TheGpu().mutex);
    TheGpu().capturing_stream.reset();
    const bool invalidated = std::exchange(TheGpu().capture_invalidated, false);
    return invalidated ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
  });
}

CUresult InstantiateGraph() {
  Gpu& gpu = TheGpu();
  auto* executable = HandleOf<CUgraphExec>(gpu.instantiated = gpu.executable);
  const cuGraphInstantiateWithFlags_params params{&executable, HandleOf<CUgraph>(gpu.graph_id), 0};
  return Make({RUNTIME(cudaGraphInstantiate_v12000), DRIVER(cuGraphInstantiateWithFlags), &params},
              [&] {
                Instantiate(gpu.graph_id, gpu.executable);
                const bool is_large = NodesToRun(gpu.executable).size() >= 1000;
                if (is_large && gpu.tool != nullptr) RequireUpload(gpu.executable);
                return CUDA_SUCCESS;
              });
}

CUresult UpdateGraph() {
  Gpu& gpu = TheGpu();
  const cuGraphExecUpdate_v2_params params{HandleOf<CUgraphExec>(gpu.executable = gpu.instantiated),
                                           HandleOf<CUgraph>(gpu.graph_id), nullptr};
  return Make({RUNTIME(cudaGraphExecUpdate_v10020), DRIVER(cuGraphExecUpdate_v2), &params},
              [&] { return Update(gpu.executable, gpu.graph_id), CUDA_SUCCESS; });
}

CUresult DisableNode(uint32_t place) {
  const uint64_t executable = TheGpu().executable;
  const cuGraphNodeSetEnabled_params params{
      HandleOf<CUgraphExec>(executable), HandleOf<CUgraphNode>((executable - 1) << 32 | place), 0};
  return Make({RUNTIME(cudaGraphNodeSetEnabled_v11060), DRIVER(cuGraphNodeSetEnabled), &params},
              [&] { return Disable(executable, place), CUDA_SUCCESS; });
}

void AddBareNode(CUgraphNodeType type) {
  Node node;
  node.params.type = type;
  AddNode(TheGpu().graph_id, node);
}

CUresult LaunchGraph(uint32_t stream) {
  return RunGraph(RUNTIME(cudaGraphLaunch_v10000), HandleOf<CUgraphExec>(TheGpu().executable),
                  HandleOf<CUstream>(stream));
}

CUresult ResetDevice() {
  return Make({RUNTIME(cudaDeviceReset_v3020), DRIVER(cuDevicePrimaryCtxReset_v2)}, [] {
    NotifyOfContext(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, CurrentContext());
    CurrentContext()->created = false;
    return CUDA_SUCCESS;
  });
}

CUresult LoadFunction(const std::string& name) {
  CUfunction function = LaunchParams({.name = name}).f;
  const cuModuleGetFunction_params params{&function, TheModule(), name.c_str()};
  return Make({0, DRIVER(cuModuleGetFunction), &params}, Succeed);
}

CUresult UnloadModule() {
  const cuModuleUnload_params params{TheModule()};
  return Make({0, DRIVER(cuModuleUnload), &params}, Succeed);
}

void RaiseFatalError() {
  const CUpti_StateData data{.notification = {CUPTI_ERROR_UNKNOWN, "out of luck"}};
  Notify(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
}

}  // namespace klt::fake

using namespace klt::fake;

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  *pctx = RetainContext(dev);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice) { return CUDA_SUCCESS; }

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned* flags, int* active) {
  *flags = 0;
  *active = TheGpu().contexts.at(dev).created ? 1 : 0;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  *device = static_cast<CUdevice>(DeviceOf(CurrentContext()));
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  *pctx = CurrentContext();
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext ctx) {
  if (ctx != nullptr) SetDevice(ctx->device);
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  return Make({.driver_id = DRIVER(cuCtxSynchronize)}, [] { return Wait(std::nullopt); });
}

CUresult cuLaunchKernel(CUfunction f, unsigned gridDimX, unsigned, unsigned, unsigned, unsigned,
                        unsigned, unsigned, CUstream, void** kernelParams, void**) {
  const Work work = WorkOf(f);
  if (work.name == "kernelight_scan") Scan(gridDimX, kernelParams);
  return Submit(work, /*through_driver=*/true);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction f, void** kernelParams, void**) {
  Work work = WorkOf(f);
  work.grid = {config->gridDimX, config->gridDimY, config->gridDimZ};
  work.argument = *static_cast<void**>(kernelParams[0]);
  return Submit(work, /*through_driver=*/true);
}

CUresult cuGraphLaunch(CUgraphExec hGraphExec, CUstream hStream) {
  return RunGraph(0, hGraphExec, hStream);
}

// Work keeps the stream that the program gave it, so a profiler's own stream is always idle.
CUresult cuStreamCreate(CUstream* phStream, unsigned) {
  *phStream = HandleOf<CUstream>(kProfilersStream);
  return CUDA_SUCCESS;
}
CUresult cuStreamDestroy(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream) { return CUDA_SUCCESS; }
CUresult cuStreamWaitEvent(CUstream, CUevent, unsigned) { return CUDA_SUCCESS; }
CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode*) { return CUDA_SUCCESS; }

CUresult cuStreamQuery(CUstream hStream) {
  return IdleAtNs(CurrentContext(), IdOf(hStream)) <= NowNs() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

// A green context is the current one, with as many SMs as its handle says.
CUresult cuCtxFromGreenCtx(CUcontext* pContext, CUgreenCtx) { return cuCtxGetCurrent(pContext); }
CUresult cuGreenCtxGetDevResource(CUgreenCtx hCtx, CUdevResource* resource, CUdevResourceType) {
  resource->sm.smCount = reinterpret_cast<uintptr_t>(hCtx);
  return CUDA_SUCCESS;
}

// An event is its context, and is complete once that is idle.
CUresult cuEventCreate(CUevent* phEvent, unsigned) {
  static std::atomic<int64_t> count = 0;
  if (++count == Setting("FAKE_CUDA_FAIL_EVENT", 0)) return CUDA_ERROR_OUT_OF_MEMORY;
  *phEvent = reinterpret_cast<CUevent>(CurrentContext());
  return CUDA_SUCCESS;
}
CUresult cuEventRecord(CUevent, CUstream) { return CUDA_SUCCESS; }
CUresult cuEventDestroy(CUevent) { return CUDA_SUCCESS; }
CUresult cuCtxRecordEvent(CUcontext, CUevent) { return CheckWait(std::nullopt); }
CUresult cuEventQuery(CUevent hEvent) {
  const bool is_idle = IdleAtNs(reinterpret_cast<CUcontext>(hEvent), std::nullopt) <= NowNs();
  return is_idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuModuleLoadData(CUmodule*, const void*) { return CUDA_SUCCESS; }
CUresult cuModuleUnload(CUmodule) { return CUDA_SUCCESS; }

CUresult cuModuleGetFunction(CUfunction* hfunc, CUmodule, const char* name) {
  *hfunc = LaunchParams({.name = name}).f;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream hStream, CUstreamCaptureStatus* captureStatus) {
  const std::lock_guard lock(TheGpu().mutex);
  const std::optional<uint32_t> capturing = TheGpu().capturing_stream;
  *captureStatus = capturing && HandleOf<CUstream>(*capturing) == hStream
                       ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                       : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}
