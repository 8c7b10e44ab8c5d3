// What the export and the import both know of Nsight Systems' SQLite files.
#pragma once

#include <cstdint>
#include <optional>

#include "proto/events.h"

namespace klt::viewer::nsys {

// Values of NVTX_EVENTS.eventType.
inline constexpr int64_t kCategory = 33;
inline constexpr int64_t kMark = 34;
inline constexpr int64_t kPushPop = 59;
inline constexpr int64_t kStartEnd = 60;
inline constexpr int64_t kDomainCreate = 75;

// The first value of CUPTI_ACTIVITY_KIND_MEMCPY.copyKind that is a migration.
inline constexpr int64_t kFirstMigration = 11;

// In place of a stream or an event, where none is involved.
inline constexpr uint32_t kNoId = UINT32_MAX;

// A global id is a machine, a process and a thread; the last two take 24 bits each.
inline constexpr int64_t kIdMask = 0xFFFFFF;
inline int64_t GlobalId(int64_t machine, uint32_t pid, uint32_t thread) {
  return machine << 48 | (pid & kIdMask) << 24 | (thread & kIdMask);
}
inline int64_t MachineOf(int64_t global_id) { return global_id >> 48 & 0xFFFF; }
inline uint32_t PidOf(int64_t global_id) { return global_id >> 24 & kIdMask; }
inline uint32_t TidOf(int64_t global_id) { return global_id & kIdMask; }
inline int64_t WithoutThread(int64_t global_id) { return global_id & ~kIdMask; }

// Its kinds of memory are ours less one, with "unknown" at the end.
inline constexpr int64_t kUnknownMemory = static_cast<int64_t>(MemoryKind::kManagedStatic);
inline int64_t MemoryCode(MemoryKind kind) {
  return kind == MemoryKind::kUnknown ? kUnknownMemory : static_cast<int64_t>(kind) - 1;
}
inline MemoryKind MemoryKindOf(std::optional<int64_t> code) {
  const bool is_known = code && *code >= 0 && *code < kUnknownMemory;
  return is_known ? static_cast<MemoryKind>(*code + 1) : MemoryKind::kUnknown;
}

// The tables of GPU work are this prefix and KERNEL, MEMCPY, MEMSET or GRAPH_TRACE. They have no
// place for work without times, which our export puts in their twins under the second prefix.
inline constexpr const char* kTimedWork = "CUPTI_ACTIVITY_KIND_";
inline constexpr const char* kUntimedWork = "KERNELIGHT_UNTIMED_";

}  // namespace klt::viewer::nsys
