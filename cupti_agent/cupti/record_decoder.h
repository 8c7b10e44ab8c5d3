#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <span>

#include "cupti_agent/cupti/cuda_access.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

// Turns CUPTI's activity records into trace events, on the writer's thread.
//
// Records carry no version, and each CUPTI fills its own newest struct. From 12.0 on those structs
// have only grown at the end, so this reads just the fields that the oldest supported one has.
class RecordDecoder {
 public:
  explicit RecordDecoder(CudaAccess& cuda) : cuda_(cuda) {}

  void Decode(std::span<uint8_t> buffer, ChunkBuilder& builder);

  // From any thread.
  void IgnoreSyncOf(uint64_t correlation);

  // Devices that some record named.
  const std::set<uint32_t>& devices() const { return devices_; }

 private:
  void Decode(const CUpti_Activity& record, ChunkBuilder& builder);
  template <typename Record>
  StreamWork WorkOf(const Record& record);
  KernelEvent KernelOf(const CUpti_ActivityKernel9& record);
  void AddWholeGraph(const CUpti_ActivityGraphTrace2& record, ChunkBuilder& builder);
  AllocationEvent AllocationOf(const CUpti_ActivityMemory3& record);
  CallEvent CallOf(const CUpti_ActivityAPI& record, const CallNames& names);
  SyncEvent SyncOf(const CUpti_ActivitySynchronization& record);

  CudaAccess& cuda_;
  uint32_t writer_thread_ = 0;
  std::set<uint32_t> devices_;
  std::mutex ignored_mutex_;
  std::set<uint64_t> ignored_syncs_;
};

// For a buffer that must be dropped unread.
uint64_t CountRecords(const CuptiLibrary& cupti, std::span<uint8_t> buffer);

}  // namespace klt::agent
