#include "cupti_agent/counters/replay/allocation_watch.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "cupti_agent/counters/replay/device_buffer.h"

// Runs the statements after each such driver call that has succeeded, with its parameters as
// `call`.
#define KLT_AFTER(function, ...)                                                \
  subscription.OnSuccess<function##_params>(CUPTI_DRIVER_TRACE_CBID_##function, \
                                            [this](const auto& call, CUcontext) { __VA_ARGS__; })

namespace klt::agent {
namespace {

struct PointerFacts {
  unsigned memory_type = 0;  // 0 if nothing is there.
  unsigned is_mapped = 0;    // The memory of a graph has no pages until the graph runs.
  unsigned is_managed = 0;
  // Libraries set this on memory that they give to a network card or a disk.
  unsigned syncs_memory_operations = 0;
  int device = 0;
  CUcontext context = nullptr;  // Null for the memory of pools and of cuMemMap.
  uint64_t access = 0;          // Of the current context's device.
  CUdeviceptr range_start = 0;
  size_t range_bytes = 0;
  CUdeviceptr mapping_start = 0;
  size_t mapping_bytes = 0;
};

PointerFacts FactsOf(const DriverLibrary& driver, CUdeviceptr address) {
  PointerFacts facts;
  std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                      CU_POINTER_ATTRIBUTE_IS_MANAGED,
                      CU_POINTER_ATTRIBUTE_SYNC_MEMOPS,
                      CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                      CU_POINTER_ATTRIBUTE_CONTEXT,
                      CU_POINTER_ATTRIBUTE_ACCESS_FLAGS,
                      CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                      CU_POINTER_ATTRIBUTE_RANGE_SIZE,
                      CU_POINTER_ATTRIBUTE_MAPPING_BASE_ADDR,
                      CU_POINTER_ATTRIBUTE_MAPPING_SIZE,
                      CU_POINTER_ATTRIBUTE_MAPPED};
  auto places = std::to_array<void*>(
      {&facts.memory_type, &facts.is_managed, &facts.syncs_memory_operations, &facts.device,
       static_cast<void*>(&facts.context), &facts.access, &facts.range_start, &facts.range_bytes,
       &facts.mapping_start, &facts.mapping_bytes, &facts.is_mapped});
  driver.Check(driver.PointerGetAttributes(names.size(), names.data(), places.data(), address),
               "describe the program's memory");
  return facts;
}

}  // namespace

AllocationWatch::AllocationWatch(const DriverLibrary& driver, Subscription& subscription)
    : driver_(driver) {
  WatchAllocations(subscription);
  WatchMappings(subscription);
  WatchImports(subscription);
  WatchExports(subscription);
  subscription.OnDriverCalls(
      {CUPTI_DRIVER_TRACE_CBID_cuSurfObjectCreate, CUPTI_DRIVER_TRACE_CBID_cuSurfRefSetArray},
      [this](CUpti_CallbackId, const CUpti_CallbackData&) { has_surfaces_ = true; });
}

void AllocationWatch::WatchAllocations(Subscription& subscription) {
  KLT_AFTER(cuMemAlloc_v2, Add(*call.dptr, call.bytesize, kPrivate));
  KLT_AFTER(cuMemAllocPitch_v2, Add(*call.dptr, *call.pPitch * call.Height, kPrivate));
  KLT_AFTER(cuMemAllocAsync, Add(*call.dptr, call.bytesize, kPrivate));
  KLT_AFTER(cuMemAllocAsync_ptsz, Add(*call.dptr, call.bytesize, kPrivate));
  KLT_AFTER(cuMemAllocFromPoolAsync, Add(*call.dptr, call.bytesize, kPrivate));
  KLT_AFTER(cuMemAllocFromPoolAsync_ptsz, Add(*call.dptr, call.bytesize, kPrivate));
  KLT_AFTER(cuGraphAddMemAllocNode,
            Add(call.nodeParams->dptr, call.nodeParams->bytesize, kPrivate));
  const auto add_node = [this](const auto& call, CUcontext) {
    const CUgraphNodeParams& node = *call.nodeParams;
    if (node.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
      Add(node.alloc.dptr, node.alloc.bytesize, kPrivate);
  };
  subscription.OnSuccess<cuGraphAddNode_params>(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode, add_node);
  subscription.OnSuccess<cuGraphAddNode_v2_params>(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2,
                                                   add_node);
  KLT_AFTER(cuModuleGetGlobal_v2, if (call.dptr != nullptr) AddVariable(*call.dptr, 1));
  KLT_AFTER(cuLibraryGetGlobal, if (call.dptr != nullptr) AddVariable(*call.dptr, 1));

  KLT_AFTER(cuLibraryGetManaged, if (call.dptr != nullptr) Add(*call.dptr, 1, kShared));
  KLT_AFTER(cuMemAllocManaged, Add(*call.dptr, call.bytesize, kShared));
  KLT_AFTER(cuMemHostAlloc, Add(UnifiedAddressOf(*call.pp), call.bytesize, kShared));
  KLT_AFTER(cuMemAllocHost_v2, Add(UnifiedAddressOf(*call.pp), call.bytesize, kShared));
  KLT_AFTER(cuMemHostRegister_v2, Add(UnifiedAddressOf(call.p), call.bytesize, kShared));
}

void AllocationWatch::WatchMappings(Subscription& subscription) {
  KLT_AFTER(cuMemCreate, {
    const std::lock_guard lock(mutex_);
    created_handles_[*call.handle] = std::make_shared<Sharing>(kPrivate);
  });
  // A handle that has been released can come back for other memory.
  const auto forget = [this](CUmemGenericAllocationHandle handle) {
    const std::lock_guard lock(mutex_);
    created_handles_.erase(handle);
  };
  subscription.OnSuccess<cuMemImportFromShareableHandle_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemImportFromShareableHandle,
      [forget](const auto& call, CUcontext) { forget(*call.handle); });
  subscription.OnSuccess<cuMulticastCreate_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMulticastCreate,
      [forget](const auto& call, CUcontext) { forget(*call.mcHandle); });
  KLT_AFTER(cuMemMap, {
    const std::lock_guard lock(mutex_);
    const auto created = created_handles_.find(call.handle);
    const bool is_own = created != created_handles_.end();
    Insert(call.ptr, {call.size, is_own ? created->second : std::make_shared<Sharing>(kShared),
                      /*is_mapping=*/true});
  });
}

void AllocationWatch::WatchImports(Subscription& subscription) {
  // The size of 1 stands for whatever the driver says later.
  KLT_AFTER(cuIpcOpenMemHandle, Add(*call.pdptr, 1, kShared));
  KLT_AFTER(cuIpcOpenMemHandle_v2, Add(*call.pdptr, 1, kShared));
  KLT_AFTER(cuMemPoolImportPointer, Add(*call.ptr_out, 1, kShared));
  KLT_AFTER(cuExternalMemoryGetMappedBuffer, Add(*call.devPtr, 1, kShared));
  KLT_AFTER(cuGraphicsResourceGetMappedPointer_v2,
            if (call.pDevPtr != nullptr) Add(*call.pDevPtr, 1, kShared));
}

void AllocationWatch::WatchExports(Subscription& subscription) {
  KLT_AFTER(cuIpcGetMemHandle, Share(call.dptr, 1));
  KLT_AFTER(cuMemPoolExportPointer, Share(call.ptr, 1));
  KLT_AFTER(cuMemGetHandleForAddressRange, Share(call.dptr, call.size));
  KLT_AFTER(cuMulticastBindAddr, Share(call.memptr, call.size));
  KLT_AFTER(cuMulticastBindMem, ShareHandle(call.memHandle));
  KLT_AFTER(cuMemExportToShareableHandle, ShareHandle(call.handle));
}

auto AllocationWatch::Overlapping(CUdeviceptr address, size_t bytes) {
  auto first = allocations_.lower_bound(address);
  if (first != allocations_.begin()) {
    const auto before = std::prev(first);
    if (before->first + before->second.bytes > address) first = before;
  }
  return std::pair(first, allocations_.lower_bound(address + bytes));
}

void AllocationWatch::Insert(CUdeviceptr address, Allocation allocation) {
  if (address == 0 || allocation.bytes == 0) return;
  const auto [first, last] = Overlapping(address, allocation.bytes);
  allocations_.erase(first, last);
  allocations_[address] = std::move(allocation);
}

void AllocationWatch::Add(CUdeviceptr address, size_t bytes, Sharing sharing) {
  const std::lock_guard lock(mutex_);
  Insert(address, {bytes, std::make_shared<Sharing>(sharing)});
}

void AllocationWatch::Share(CUdeviceptr address, size_t bytes) {
  const std::lock_guard lock(mutex_);
  for (auto [each, last] = Overlapping(address, bytes); each != last; ++each) {
    *each->second.sharing = kShared;
  }
}

void AllocationWatch::ShareHandle(CUmemGenericAllocationHandle handle) {
  const std::lock_guard lock(mutex_);
  const auto created = created_handles_.find(handle);
  if (created != created_handles_.end()) *created->second = kShared;
}

bool AllocationWatch::PointsToHost(std::span<const CUdeviceptr> words) const {
  return std::ranges::any_of(words, [&](CUdeviceptr word) {
    return FactsOf(driver_, word).memory_type == CU_MEMORYTYPE_HOST;
  });
}

void AllocationWatch::AddUnannounced(std::span<const CUdeviceptr> words) {
  for (const CUdeviceptr word : words) {
    const PointerFacts facts = FactsOf(driver_, word);
    const std::lock_guard lock(mutex_);
    const auto [first, last] = Overlapping(facts.range_start, facts.range_bytes);
    if (facts.memory_type != 0 && first == last) {
      Insert(facts.range_start, {facts.range_bytes, std::make_shared<Sharing>(kUnknown)});
    }
  }
}

MemoryMap AllocationWatch::MapFor(CUcontext context, uint32_t device) {
  MemoryMap map{.has_surfaces = has_surfaces_};
  const std::lock_guard lock(mutex_);
  for (const auto& [address, allocation] : allocations_) {
    const PointerFacts facts = FactsOf(driver_, address);
    if (facts.memory_type == 0) continue;
    const CUdeviceptr start = allocation.is_mapping ? facts.mapping_start : facts.range_start;
    const size_t bytes = allocation.is_mapping ? facts.mapping_bytes : facts.range_bytes;
    Region region{.extent = {start, start + bytes}, .reservation = facts.range_start};
    if (facts.is_managed != 0) {
      region.why_shared = "it can reach managed memory";
      region.is_managed = true;
    } else if (facts.memory_type == CU_MEMORYTYPE_HOST ||
               facts.device != static_cast<int>(device)) {
      map.has_remote_memory = true;
      continue;
    } else if (*allocation.sharing == kUnknown) {
      region.why_shared = "it can reach memory that was not allocated during the recording";
    } else if (*allocation.sharing == kShared || facts.syncs_memory_operations != 0 ||
               (facts.context != nullptr && facts.context != context)) {
      region.why_shared = "it can reach memory that another process or device can write";
    } else if (facts.is_mapped == 0 || facts.access == CU_POINTER_ATTRIBUTE_ACCESS_FLAG_NONE) {
      continue;
    }
    map.Append(region);
  }
  return map;
}

}  // namespace klt::agent
