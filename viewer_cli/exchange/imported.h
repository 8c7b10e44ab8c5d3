// Another tool's trace on its way into ours.
#pragma once

#include <absl/container/node_hash_set.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <ostream>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"
#include "viewer_cli/io/unpacked_file.h"

namespace klt::viewer {

struct ImportedThread {
  std::string name{};
  std::optional<int32_t> priority{};
};

// Of GPU work that ran but was not timed.
inline constexpr Interval kNoTime{INT64_MIN, INT64_MIN};

struct ImportedCodeVariant {
  uint64_t correlation = 0;
  uint64_t graph_node = 0;
  uint32_t variant = 0;
};

// Times are the other tool's, in nanoseconds, and may be negative.
struct ImportedProcess {
  ProcessInfo info{};
  std::optional<Interval> life{};   // Else from the origin to its last event.
  std::vector<Interval> windows{};  // None if it was recorded throughout.
  std::map<uint32_t, DeviceInfo> devices{};
  std::map<uint32_t, ImportedThread> threads{};
  std::vector<KernelEvent> kernels{};
  std::vector<TransferEvent> transfers{};
  std::vector<SliceEvent> slices{};
  std::vector<SyncEvent> syncs{};
  std::vector<CallEvent> calls{};
  std::vector<RangeEvent> ranges{};
  std::vector<RangeEvent> open_ranges{};  // They end with the trace.
  std::vector<RangeEvent> cut_ranges{};   // Only the part within their times was recorded.
  std::vector<SpanEvent> spans{};
  std::vector<AllocationEvent> allocations{};
  std::vector<GraphNodeEvent> graph_nodes{};
  std::vector<CountersEvent> counters{};
  std::vector<DeviceSamples> samples{};
  std::vector<std::pair<uint64_t, int64_t>> call_stacks{};  // A correlation and its stack's id.
  std::vector<ImportedCodeVariant> code_variants{};
  std::map<uint64_t, int64_t> python_stacks{};  // By correlation, the id of the innermost frame.
  std::vector<Notice> notices{};

  bool is_empty() const {
    return kernels.empty() && transfers.empty() && slices.empty() && calls.empty() &&
           ranges.empty() && open_ranges.empty() && cut_ranges.empty() && allocations.empty() &&
           counters.empty();
  }
};

struct Imported {
  std::string producer{};
  int64_t origin_ns = 0;                           // The time that becomes 0 on our axis.
  int64_t origin_unix_ns = 0;                      // The same moment, for aligning files.
  std::map<int64_t, ImportedProcess> processes{};  // By the file's id, as are these:
  std::map<int64_t, ModuleInfo> modules{};
  std::map<int64_t, std::vector<StackFrame>> stacks{};
  std::map<int64_t, PythonStack> python_frames{};
  std::vector<Comment> comments{};
  std::vector<std::string> absences{};  // What the file lacks, one line each.

  bool is_empty() const;
  // A copy that lives as long as this object, for the names in events.
  std::string_view Keep(const std::string& text);
  std::span<const Argument> Keep(std::vector<Argument> arguments) {
    return argument_lists_.emplace_back(std::move(arguments));
  }
  // A frame that lies too deep is left out, since a stack is freed by recursion.
  PythonStack Keep(PythonFrameInfo frame);
  // Null if there is none.
  PythonStack PythonFrameWithId(int64_t id) const {
    const auto found = python_frames.find(id);
    return found != python_frames.end() ? found->second : nullptr;
  }

 private:
  std::map<PythonStack, uint32_t> python_depths_;
  std::deque<std::vector<Argument>> argument_lists_;
  absl::node_hash_set<std::string> texts_;
  bool has_cut_a_text_ = false;
};

// Follows "FILE is ".
inline constexpr std::string_view kNotImportable =
    "neither an Nsight Systems SQLite export nor a JSON trace from torch.profiler or jax.profiler.";

// `name` is what messages call the file.
absl::Status ImportNsysSqlite(const std::string& path, const std::string& name, Imported& imported);
absl::Status ImportJson(UnpackedFile& file, Imported& imported);

// Tells the kind of file by its content, gzipped or not. All three fail for a file without events,
// and say why. Only a file that is no trace or has no events gives FailedPrecondition.
absl::Status Import(const std::string& path, Imported& imported);

// Fails if something is too large for a chunk.
absl::Status WriteImported(const Imported& imported, uint64_t run_id, std::ostream& out);

}  // namespace klt::viewer
