#include "cupti_host/driver_library.h"

#include <array>
#include <atomic>

#include "common/base/failure.h"

namespace klt {
namespace {

// A newer driver knows more attributes than our header, and refuses those that it does not know.
constexpr uint32_t kAttributesToAskFor = CU_DEVICE_ATTRIBUTE_MAX + 32;

}  // namespace

DriverLibrary::DriverLibrary(void* handle) : handle_(handle) {
  int version = 0;
  if (DriverGetVersion(&version) == CUDA_SUCCESS) version_ = version;
}

void* DriverLibrary::Find(const char* symbol) const {
  if (void* address = dlsym(handle_, symbol)) return address;
  throw Failure(notice::kNoDriver, std::string("the NVIDIA driver lacks ") + symbol +
                                       ". Update it to one that supports CUDA 12.6 or later.");
}

const DriverLibrary& DriverLibrary::Load() {
  static std::atomic<const DriverLibrary*> loaded = nullptr;
  if (loaded != nullptr) return *loaded;
  void* handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (handle == nullptr) {
    throw Failure(notice::kNoDriver,
                  "this machine has no NVIDIA driver (libcuda.so.1 was not found). Install the "
                  "driver; in a container, pass the GPU in (docker run --gpus all).");
  }
  loaded = new DriverLibrary(handle);
  return *loaded;
}

int DriverLibrary::Initialize() const {
  int count = 0;
  CUresult result = Init(0);
  if (result == CUDA_SUCCESS) result = DeviceGetCount(&count);
  if (count > 0) return count;
  throw Failure(notice::kNoDriver,
                "the NVIDIA driver offers no GPU (" +
                    ErrorName(result == CUDA_SUCCESS ? CUDA_ERROR_NO_DEVICE : result) +
                    "). Check nvidia-smi and CUDA_VISIBLE_DEVICES.");
}

bool DriverLibrary::IsStarted() const {
  CUcontext context = nullptr;
  return CtxGetCurrent(&context) == CUDA_SUCCESS;
}

DeviceInfo DriverLibrary::Describe(uint32_t index) const {
  DeviceInfo info{.index = index};
  CUdevice device = 0;
  if (DeviceGet(&device, static_cast<int>(index)) != CUDA_SUCCESS) return info;
  std::array<char, 256> name{};
  if (DeviceGetName(name.data(), name.size() - 1, device) == CUDA_SUCCESS) info.name = name.data();
  size_t bytes = 0;
  if (DeviceTotalMem_v2(&bytes, device) == CUDA_SUCCESS) info.memory_bytes = bytes;
  for (uint32_t key = 1; key < kAttributesToAskFor; ++key) {
    int value = 0;
    if (DeviceGetAttribute(&value, static_cast<CUdevice_attribute>(key), device) == CUDA_SUCCESS) {
      info.attributes[key] = value;
    }
  }
  return info;
}

int DriverLibrary::Attribute(CUdevice_attribute attribute, uint32_t device) const {
  int value = 0;
  DeviceGetAttribute(&value, attribute, static_cast<CUdevice>(device));
  return value;
}

bool DriverLibrary::MayBeCapturing(CUstream stream) const {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  return StreamIsCapturing(stream, &status) != CUDA_SUCCESS ||
         status != CU_STREAM_CAPTURE_STATUS_NONE;
}

void DriverLibrary::Check(CUresult result, const char* what) const {
  if (result == CUDA_SUCCESS) return;
  throw Failure(notice::kCountersFailed,
                std::string("the driver could not ") + what + " (" + ErrorName(result) + ").");
}

std::string DriverLibrary::ErrorName(CUresult result) const {
  const char* name = nullptr;
  if (GetErrorName(result, &name) == CUDA_SUCCESS && name != nullptr) return name;
  return "CUDA error " + std::to_string(result);
}

}  // namespace klt
