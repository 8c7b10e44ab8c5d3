#pragma once

#include <cstdint>

#include "cupti_host/driver_library.h"

namespace klt::agent {

// Memory of the agent's own on a GPU. It comes from the virtual memory calls, because cuMemFree
// waits for all running kernels, and one of those may be waiting for the program to go on.
class DeviceBuffer {
 public:
  // Throws Failure.
  DeviceBuffer(const DriverLibrary& driver, uint32_t device, size_t bytes);
  ~DeviceBuffer() { Free(); }
  DeviceBuffer(const DeviceBuffer&) = delete;
  DeviceBuffer& operator=(const DeviceBuffer&) = delete;

  CUdeviceptr address() const { return address_; }
  size_t bytes() const { return bytes_; }

 private:
  void Free();

  const DriverLibrary& driver_;
  size_t bytes_ = 0;
  CUdeviceptr address_ = 0;
  bool is_mapped_ = false;
};

// With unified addressing, cuMemcpy takes host memory at its own address.
inline CUdeviceptr UnifiedAddressOf(const void* host) {
  return reinterpret_cast<CUdeviceptr>(host);
}

}  // namespace klt::agent
