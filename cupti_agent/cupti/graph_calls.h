// The parameters of calls on executable graphs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "cupti_agent/cupti/call_names.h"

namespace klt::agent {

// Every call on an executable graph takes it first.
inline CUgraphExec ExecutableIn(const CUpti_CallbackData& call) {
  return static_cast<const cuGraphExecDestroy_params*>(call.functionParams)->hGraphExec;
}

// Of a launch or an upload. In the _ptsz calls, the null stream is the thread's own.
inline CUstream GraphStreamIn(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  CUstream stream = static_cast<const cuGraphLaunch_params*>(call.functionParams)->hStream;
  const bool is_per_thread = id == CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch_ptsz ||
                             id == CUPTI_DRIVER_TRACE_CBID_cuGraphUpload_ptsz;
  return stream == nullptr && is_per_thread ? CU_STREAM_PER_THREAD : stream;
}

// The calls that change an executable graph.
inline std::vector<CUpti_CallbackId> GraphUpdatesAmong(const CallNames& calls) {
  std::vector<CUpti_CallbackId> ids = calls.StartingWith(
      {"cuGraphExec", "cuGraphNodeSetEnabled", "cudaGraphExec", "cudaGraphNodeSetEnabled"});
  std::erase_if(ids, [&](CUpti_CallbackId id) {
    return calls[id].find("ExecGet") != std::string::npos || calls[id].ends_with("Destroy");
  });
  return ids;
}

// Every instantiation begins with the same two parameters. Only those may be read.
inline const cuGraphInstantiateWithFlags_params& InstantiationIn(const CUpti_CallbackData& call) {
  return *static_cast<const cuGraphInstantiateWithFlags_params*>(call.functionParams);
}

inline uint64_t InstantiationFlags(std::string_view name, const CUpti_CallbackData& call) {
  if (name.starts_with("cuGraphInstantiateWithParams")) {
    return static_cast<const cuGraphInstantiateWithParams_params*>(call.functionParams)
        ->instantiateParams->flags;
  }
  return name == "cuGraphInstantiateWithFlags" ? InstantiationIn(call).flags : 0;
}

}  // namespace klt::agent
