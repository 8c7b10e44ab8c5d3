// The driver's initialisation and its answers about devices.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdio>
#include <map>

#include "tests/fake_cupti/fake_gpu.h"

namespace {

using klt::fake::Setting;

int DeviceCount() { return static_cast<int>(Setting("FAKE_CUDA_DEVICES", 1)); }

void Inject() {
  const char* path = std::getenv("CUDA_INJECTION64_PATH");
  void* library = path != nullptr ? dlopen(path, RTLD_NOW) : nullptr;
  void* entry = library != nullptr ? dlsym(library, "InitializeInjection") : nullptr;
  if (entry != nullptr) reinterpret_cast<int (*)()>(entry)();
}

}  // namespace

CUresult cuInit(unsigned) {
  if (DeviceCount() == 0) return CUDA_ERROR_NO_DEVICE;
  static const pid_t owner = (Inject(), getpid());
  return owner == getpid() ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDriverGetVersion(int* driverVersion) {
  *driverVersion = static_cast<int>(Setting("FAKE_CUDA_VERSION", 13000));
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** pStr) {
  *pStr = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : nullptr;
  return *pStr != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuDeviceGetCount(int* count) {
  *count = DeviceCount();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal < DeviceCount() ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int len, CUdevice) {
  std::snprintf(name, len, "Fake H100");
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice) {
  *bytes = size_t{80} << 30;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  cuDeviceTotalMem(total, 0);
  *free = *total - (Setting("FAKE_CUDA_USED_GIB", 1) << 30);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice dev) {
  *uuid = {};
  std::snprintf(uuid->bytes, sizeof(uuid->bytes), "%d-%d",
                static_cast<int>(klt::fake::Setting("FAKE_CUDA_MACHINE", getpid())), dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* pciBusId, int len, CUdevice dev) {
  std::snprintf(pciBusId, len, "FFFF:%02X:00.0", dev);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* pi, CUdevice_attribute attrib, CUdevice) {
  const std::map<CUdevice_attribute, int> attributes = {
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
      {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
      {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, Setting("FAKE_CUDA_PAGEABLE", 0)},
      {CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, 50 << 20},
      {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1'980'000},
      {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 132},
      {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 2'619'000},
      {CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, 5120},
      {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 9},
      {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0}};
  const auto found = attributes.find(attrib);
  if (found == attributes.end()) return CUDA_ERROR_INVALID_VALUE;
  *pi = found->second;
  return CUDA_SUCCESS;
}
