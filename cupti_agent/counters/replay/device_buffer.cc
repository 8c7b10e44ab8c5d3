#include "cupti_agent/counters/replay/device_buffer.h"

#include <algorithm>

#include "common/base/aligned.h"

namespace klt::agent {

DeviceBuffer::DeviceBuffer(const DriverLibrary& driver, uint32_t device, size_t bytes)
    : driver_(driver) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  properties.location.id = static_cast<int>(device);
  size_t unit = 0;
  CUresult result =
      driver.MemGetAllocationGranularity(&unit, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  CUmemGenericAllocationHandle handle = 0;
  if (result == CUDA_SUCCESS) {
    bytes_ = Aligned(std::max<size_t>(bytes, 1), unit);
    result = driver.MemAddressReserve(&address_, bytes_, 0, 0, 0);
  }
  if (result == CUDA_SUCCESS) result = driver.MemCreate(&handle, bytes_, &properties, 0);
  if (result == CUDA_SUCCESS) {
    result = driver.MemMap(address_, bytes_, 0, handle, 0);
    is_mapped_ = result == CUDA_SUCCESS;
    driver.MemRelease(handle);  // The mapping keeps the memory.
  }
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  if (result == CUDA_SUCCESS) result = driver.MemSetAccess(address_, bytes_, &access, 1);
  if (result != CUDA_SUCCESS) Free();
  driver.Check(result, "allocate memory for the profiler");
}

void DeviceBuffer::Free() {
  if (is_mapped_) driver_.MemUnmap(address_, bytes_);
  if (address_ != 0) driver_.MemAddressFree(address_, bytes_);
}

}  // namespace klt::agent
