// The few CUDA driver calls that Kernelight makes, opened at run time.
#pragma once

#include <cuda.h>
#include <dlfcn.h>

#include <cstdint>
#include <string>

#include "proto/events.h"

namespace klt {

class DriverLibrary {
 public:
  // Opens libcuda.so.1 without initialising CUDA. Throws Failure where there is no driver.
  static const DriverLibrary& Load();

  uint32_t version() const { return version_; }

  // Initialises CUDA and returns the number of GPUs, at least 1, or throws. Not for the agent,
  // which must leave that moment to the program.
  int Initialize() const;

  bool IsStarted() const;

  // Whatever the driver will say about the device; CUDA must be initialised.
  DeviceInfo Describe(uint32_t index) const;

  // 0 if the driver does not know it.
  int Attribute(CUdevice_attribute attribute, uint32_t device) const;

  // Also true if the driver cannot tell.
  bool MayBeCapturing(CUstream stream) const;

  std::string ErrorName(CUresult result) const;
  // Throws a Failure of the counters, which says that we could not do `what`.
  void Check(CUresult result, const char* what) const;

 private:
  explicit DriverLibrary(void* handle);
  void* Find(const char* symbol) const;

  void* handle_;  // Declared before the functions, which look themselves up in it.
  uint32_t version_ = 0;

 public:
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name being declared.
#define KLT_DRIVER(name) \
  decltype(&::cu##name) name = reinterpret_cast<decltype(&::cu##name)>(Find("cu" #name))
  // NOLINTEND(bugprone-macro-parentheses)
  KLT_DRIVER(Init);
  KLT_DRIVER(DriverGetVersion);
  KLT_DRIVER(GetErrorName);
  KLT_DRIVER(DeviceGetCount);
  KLT_DRIVER(DeviceGet);
  KLT_DRIVER(DeviceGetName);
  KLT_DRIVER(DeviceGetUuid_v2);
  KLT_DRIVER(DeviceTotalMem_v2);
  KLT_DRIVER(DeviceGetAttribute);
  KLT_DRIVER(DevicePrimaryCtxRetain);
  KLT_DRIVER(DevicePrimaryCtxRelease_v2);
  KLT_DRIVER(DevicePrimaryCtxGetState);
  KLT_DRIVER(CtxGetCurrent);
  KLT_DRIVER(CtxGetDevice);
  KLT_DRIVER(CtxSetCurrent);
  KLT_DRIVER(CtxSynchronize);
  KLT_DRIVER(CtxRecordEvent);
  KLT_DRIVER(CtxGetLimit);
  KLT_DRIVER(CtxSetLimit);
  KLT_DRIVER(CtxFromGreenCtx);
  KLT_DRIVER(GreenCtxGetDevResource);
  KLT_DRIVER(EventCreate);
  KLT_DRIVER(EventRecord);
  KLT_DRIVER(EventQuery);
  KLT_DRIVER(EventDestroy_v2);
  KLT_DRIVER(StreamCreate);
  KLT_DRIVER(StreamDestroy_v2);
  KLT_DRIVER(StreamSynchronize);
  KLT_DRIVER(StreamWaitEvent);
  KLT_DRIVER(StreamIsCapturing);
  KLT_DRIVER(StreamQuery);
  KLT_DRIVER(ThreadExchangeStreamCaptureMode);
  KLT_DRIVER(DeviceGetPCIBusId);
  KLT_DRIVER(LaunchKernel);
  KLT_DRIVER(LaunchKernelEx);
  KLT_DRIVER(MemGetInfo_v2);
  KLT_DRIVER(MemGetAllocationGranularity);
  KLT_DRIVER(MemAddressReserve);
  KLT_DRIVER(MemAddressFree);
  KLT_DRIVER(MemCreate);
  KLT_DRIVER(MemRelease);
  KLT_DRIVER(MemMap);
  KLT_DRIVER(MemUnmap);
  KLT_DRIVER(MemSetAccess);
  KLT_DRIVER(Memcpy);
  KLT_DRIVER(MemsetD8_v2);
  KLT_DRIVER(PointerGetAttributes);
  KLT_DRIVER(ModuleLoadData);
  KLT_DRIVER(ModuleUnload);
  KLT_DRIVER(ModuleGetFunction);
  KLT_DRIVER(ModuleGetGlobal_v2);
  KLT_DRIVER(KernelGetFunction);
  KLT_DRIVER(FuncLoad);
  KLT_DRIVER(FuncGetModule);
  KLT_DRIVER(FuncGetParamInfo);
  KLT_DRIVER(FuncGetName);
  KLT_DRIVER(GraphCreate);
  KLT_DRIVER(GraphDestroy);
  KLT_DRIVER(GraphGetNodes);
  KLT_DRIVER(GraphNodeGetType);
  KLT_DRIVER(GraphNodeGetDependencies_v2);
  KLT_DRIVER(GraphKernelNodeGetParams_v2);
  KLT_DRIVER(GraphKernelNodeGetAttribute);
  KLT_DRIVER(GraphKernelNodeSetAttribute);
  KLT_DRIVER(GraphMemcpyNodeGetParams);
  KLT_DRIVER(GraphMemsetNodeGetParams);
  KLT_DRIVER(GraphHostNodeGetParams);
  KLT_DRIVER(GraphEventRecordNodeGetEvent);
  KLT_DRIVER(GraphEventWaitNodeGetEvent);
  KLT_DRIVER(GraphChildGraphNodeGetGraph);
  KLT_DRIVER(GraphAddNode_v2);
  KLT_DRIVER(GraphInstantiateWithFlags);
  KLT_DRIVER(GraphUpload);
  KLT_DRIVER(GraphLaunch);
  KLT_DRIVER(GraphExecDestroy);
#undef KLT_DRIVER
};

}  // namespace klt
