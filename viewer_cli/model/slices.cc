#include "viewer_cli/model/slices.h"

#include <algorithm>

#include "proto/slice_kinds.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/trace/collective_slice.h"

namespace klt::viewer {

bool IsGpuWork(const Trace& trace, const Slice& slice) {
  const Track& track = trace.tracks[slice.track];
  return track.device && (track.use == TrackUse::kCompute || track.use == TrackUse::kCopy);
}

bool IsMigration(const Trace& trace, const Slice& slice) {
  return IsGpuWork(trace, slice) &&
         trace.texts[trace.tracks[slice.track].kind] == slice::kMigration;
}

bool IsThreadState(const Trace& trace, const Slice& slice) {
  const std::string& kind = trace.texts[trace.tracks[slice.track].kind];
  return kind == slice::kThreadState || kind == slice::kWorkerState;
}

bool IsOtherWork(const Trace& trace, const Slice& slice) {
  return !IsThreadState(trace, slice) && !IsCollective(trace, slice);
}

bool HasOtherWork(const Trace& trace) {
  return std::any_of(trace.slices.begin(), trace.slices.end(),
                     [&](const Slice& slice) { return IsOtherWork(trace, slice); });
}

std::optional<uint64_t> BytesOf(const Trace& trace, const Slice& slice) {
  const std::vector<Argument> arguments = trace.ArgumentsOf(slice.arguments);
  const Argument* bytes = FindArgument(arguments, ArgumentType::kBytes);
  return bytes != nullptr ? std::optional(bytes->bits) : std::nullopt;
}

std::string OperationName(const Trace& trace, const Slice& slice) {
  return (IsMigration(trace, slice) ? "[CUDA memcpy " : "[CUDA ") + trace.texts[slice.name] + "]";
}

}  // namespace klt::viewer
