#pragma once

#include <optional>
#include <string_view>

#include "cupti_host/cupti_library.h"
#include "proto/events.h"

namespace klt::agent {

template <typename Params>
CUstream StreamIn(const void* params) {
  return static_cast<const Params*>(params)->hStream;
}

// The stream among the parameters of the driver call `name`, which is given without any _ptsz.
// Nothing for a call that has none, and for the rarer ones that do.
inline std::optional<CUstream> StreamOfCall(std::string_view name, const void* params) {
  if (name == "cuLaunchKernel") return StreamIn<cuLaunchKernel_params>(params);
  if (name == "cuLaunchKernelEx") {
    return static_cast<const cuLaunchKernelEx_params*>(params)->config->hStream;
  }
  if (name == "cuGraphLaunch") return StreamIn<cuGraphLaunch_params>(params);
  if (name == "cuMemcpyAsync") return StreamIn<cuMemcpyAsync_params>(params);
  if (name.starts_with("cuMemcpyHtoDAsync")) return StreamIn<cuMemcpyHtoDAsync_v2_params>(params);
  if (name.starts_with("cuMemcpyDtoHAsync")) return StreamIn<cuMemcpyDtoHAsync_v2_params>(params);
  if (name.starts_with("cuMemcpyDtoDAsync")) return StreamIn<cuMemcpyDtoDAsync_v2_params>(params);
  if (name.starts_with("cuMemcpy2DAsync")) return StreamIn<cuMemcpy2DAsync_v2_params>(params);
  if (name == "cuMemsetD8Async") return StreamIn<cuMemsetD8Async_params>(params);
  if (name == "cuMemsetD32Async") return StreamIn<cuMemsetD32Async_params>(params);
  return std::nullopt;
}

// The numbers that activity records have for a stream. One that CUPTI cannot tell is 0.
// `is_per_thread`: the null stream stands for the thread's own, as in the _ptsz calls.
inline StreamKey PlaceOf(const CuptiLibrary& cupti, CUcontext context, CUstream stream,
                         bool is_per_thread) {
  StreamKey place;
  cupti.GetDeviceId.Tolerate(context, &place.device);
  cupti.GetContextId.Tolerate(context, &place.context);
  cupti.GetStreamIdEx.Tolerate(context, stream, static_cast<uint8_t>(is_per_thread), &place.id);
  return place;
}

}  // namespace klt::agent
