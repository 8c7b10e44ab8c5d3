// Another tool's trace on its way into ours.
#pragma once

#include <absl/container/node_hash_set.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt::viewer {

struct ImportedThread {
  std::string name{};
  std::optional<int32_t> priority{};
};

// Times are the other tool's, in nanoseconds, and may be negative.
struct ImportedProcess {
  ProcessInfo info{};
  std::map<uint32_t, DeviceInfo> devices{};
  std::map<uint32_t, ImportedThread> threads{};
  std::vector<KernelEvent> kernels{};
  std::vector<TransferEvent> transfers{};
  std::vector<SyncEvent> syncs{};
  std::vector<CallEvent> calls{};
  std::vector<RangeEvent> ranges{};
  std::vector<RangeEvent> open_ranges{};  // They end with the trace.

  bool is_empty() const {
    return kernels.empty() && transfers.empty() && calls.empty() && ranges.empty() &&
           open_ranges.empty();
  }
};

struct Imported {
  std::string producer{};
  int64_t origin_ns = 0;                            // The time that becomes 0 on our axis.
  int64_t origin_unix_ns = 0;                       // The same moment, for aligning files.
  std::map<uint32_t, ImportedProcess> processes{};  // By pid.
  std::vector<std::string> absences{};              // What the file lacks, one line each.

  // A copy that lives as long as this object, for the names in events.
  std::string_view Keep(const std::string& text) { return *texts_.insert(text).first; }

 private:
  absl::node_hash_set<std::string> texts_;
};

absl::Status ImportNsysSqlite(const std::string& path, Imported& imported);
// Plain or gzipped.
absl::Status ImportPytorchJson(const std::string& path, Imported& imported);

// Tells the kind of file by its content.
absl::Status Import(const std::string& path, Imported& imported);

void WriteImported(const Imported& imported, uint64_t run_id, std::ostream& out);

}  // namespace klt::viewer
