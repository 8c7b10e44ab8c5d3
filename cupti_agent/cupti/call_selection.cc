#include "cupti_agent/cupti/call_selection.h"

namespace klt::agent {

std::vector<CUpti_CallbackId> SelectedRuntimeCalls(const CallNames& names) {
  return names.StartingWith({"cudaLaunch", "cudaGraphLaunch", "cudaGraphInstantiate", "cudaMemcpy",
                             "cudaMemset", "cudaMemPrefetch", "cudaMalloc", "cudaFree",
                             "cudaHostAlloc", "cudaHostRegister", "cudaHostUnregister",
                             "cudaDeviceSynchronize", "cudaThreadSynchronize",
                             "cudaStreamSynchronize", "cudaEventSynchronize", "cudaStreamWaitEvent",
                             "cudaStreamAddCallback", "cudaMemDiscard", "cudaDeviceReset"});
}

std::vector<CUpti_CallbackId> SelectedDriverCalls(const CallNames& names) {
  return names.StartingWith({"cuLaunch",
                             "cuGraphLaunch",
                             "cuGraphInstantiate",
                             "cuMemcpy",
                             "cuMemset",
                             "cuMemPrefetch",
                             "cuMemDiscard",
                             "cuMemBatchDecompress",
                             "cuStreamAddCallback",
                             "cuMemAlloc",
                             "cuMemFree",
                             "cuMemHostAlloc",
                             "cuMemHostRegister",
                             "cuMemHostUnregister",
                             "cuMemCreate",
                             "cuMemRelease",
                             "cuMemMap",
                             "cuMemUnmap",
                             "cuMemSetAccess",
                             "cuCtxSynchronize",
                             "cuStreamSynchronize",
                             "cuEventSynchronize",
                             "cuStreamWait"});
}

}  // namespace klt::agent
