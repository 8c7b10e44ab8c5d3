#include "viewer_cli/analysis/slices.h"

#include <map>

#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/arguments.h"
#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/summary_table.h"

namespace klt::viewer {

bool IsGpuWork(const Trace& trace, const Slice& slice) {
  const Track& track = trace.tracks[slice.track];
  return track.device && (track.use == TrackUse::kCompute || track.use == TrackUse::kCopy);
}

bool IsMigration(const Trace& trace, const Slice& slice) {
  return IsGpuWork(trace, slice) &&
         trace.texts[trace.tracks[slice.track].kind] == slice::kMigration;
}

std::optional<uint64_t> BytesOf(const Trace& trace, const Slice& slice) {
  const std::vector<Argument> arguments = trace.ArgumentsOf(slice.arguments);
  const Argument* bytes = FindArgument(arguments, ArgumentType::kBytes);
  return bytes != nullptr ? std::optional(bytes->bits) : std::nullopt;
}

std::string OperationName(const Trace& trace, const Slice& slice) {
  return (IsMigration(trace, slice) ? "[CUDA memcpy " : "[CUDA ") + trace.texts[slice.name] + "]";
}

Table SliceSummary(const Trace& trace) {
  std::map<std::pair<uint32_t, uint32_t>, Group> by_name;
  for (const Slice& slice : trace.slices) {
    by_name[{trace.tracks[slice.track].kind, slice.name}].values.push_back(
        slice.time.duration_ns());
  }
  std::vector<Group> groups;
  for (auto& [key, group] : by_name) {
    group.labels = {trace.texts[key.first], trace.texts[key.second]};
    groups.push_back(std::move(group));
  }
  return SummaryTable(
      std::move(groups), Kind::kDuration, "Instances",
      {{"Kind", "Kind", "kind", Kind::kName, 1}, {"Name", "Name", "name", Kind::kName}});
}

}  // namespace klt::viewer
