#include "cupti_agent/counters/selection/launch.h"

#include "cupti_agent/cupti/graph_calls.h"
#include "cupti_agent/cupti/stream_place.h"

namespace klt::agent {
namespace {

// `geometry` is the call's parameters or its CUlaunchConfig, which name these fields alike.
template <typename Geometry>
Launch LaunchOf(const CUpti_CallbackData& call, CUfunction function, const Geometry& geometry) {
  // symbolName is garbage in any callback but a launch's.
  return {.context = call.context,
          .stream = geometry.hStream,
          .function = function,
          .symbol = call.symbolName != nullptr ? call.symbolName : "",
          .grid = {geometry.gridDimX, geometry.gridDimY, geometry.gridDimZ},
          .block = {geometry.blockDimX, geometry.blockDimY, geometry.blockDimZ},
          .dynamic_shared_bytes = geometry.sharedMemBytes};
}

template <typename Params>
std::optional<Launch> Plain(const CUpti_CallbackData& call) {
  const auto& params = *static_cast<const Params*>(call.functionParams);
  Launch launch = LaunchOf(call, params.f, params);
  launch.arguments = params.kernelParams;
  if constexpr (requires { params.extra; }) {
    launch.extra = params.extra;
  } else {
    launch.is_cooperative = true;
  }
  return launch;
}

template <typename Params>
std::optional<Launch> Configured(const CUpti_CallbackData& call) {
  const auto& params = *static_cast<const Params*>(call.functionParams);
  if (params.config == nullptr) return std::nullopt;
  Launch launch = LaunchOf(call, params.f, *params.config);
  launch.arguments = params.kernelParams;
  launch.extra = params.extra;
  launch.config = params.config;
  return launch;
}

// In the _ptsz calls, the null stream is the thread's own.
std::optional<Launch> PerThread(std::optional<Launch> launch) {
  if (launch && launch->stream == nullptr) launch->stream = CU_STREAM_PER_THREAD;
  return launch;
}

}  // namespace

CUfunction FunctionOf(const DriverLibrary& driver, const Launch& launch) {
  CUfunction function = nullptr;
  const CUresult result =
      driver.KernelGetFunction(&function, reinterpret_cast<CUkernel>(launch.function));
  return result == CUDA_SUCCESS ? function : launch.function;
}

StreamKey PlaceOf(const CuptiLibrary& cupti, const Launch& launch) {
  return PlaceOf(cupti, launch.context, launch.stream, launch.stream == CU_STREAM_PER_THREAD);
}

std::optional<Launch> ReadLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.context == nullptr || call.functionParams == nullptr) return std::nullopt;
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel:
      return Plain<cuLaunchKernel_params>(call);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel_ptsz:
      return PerThread(Plain<cuLaunchKernel_ptsz_params>(call));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel:
      return Plain<cuLaunchCooperativeKernel_params>(call);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchCooperativeKernel_ptsz:
      return PerThread(Plain<cuLaunchCooperativeKernel_ptsz_params>(call));
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx:
      return Configured<cuLaunchKernelEx_params>(call);
    case CUPTI_DRIVER_TRACE_CBID_cuLaunchKernelEx_ptsz:
      return PerThread(Configured<cuLaunchKernelEx_ptsz_params>(call));
    default:
      return std::nullopt;
  }
}

std::optional<GraphLaunch> ReadGraphLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  if (call.context == nullptr || call.functionParams == nullptr) return std::nullopt;
  if (id != CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch &&
      id != CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz) {
    return std::nullopt;
  }
  return GraphLaunch{ExecutableIn(call), GraphStreamIn(id, call)};
}

void ReplaceGraph(const CUpti_CallbackData& call, CUgraphExec other) {
  *static_cast<CUgraphExec*>(const_cast<void*>(call.functionParams)) = other;
}

std::vector<CUpti_CallbackId> LaunchCalls(const CallNames& driver_calls) {
  return driver_calls.StartingWith(
      {"cuLaunchKernel", "cuLaunchCooperativeKernel", "cuGraphLaunch"});
}

}  // namespace klt::agent
