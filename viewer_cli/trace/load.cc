#include "viewer_cli/trace/load.h"

#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {
namespace {

absl::Status ReadOutline(const std::vector<std::string>& paths, Outline& outline, Trace& trace) {
  auto warnings = ReadChunks(paths, [&](const pb::Chunk& chunk) { outline.Add(chunk); });
  if (!warnings.ok()) return warnings.status();
  trace.file_problems = *std::move(warnings);
  outline.Finish();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Trace> LoadOutline(const std::vector<std::string>& paths) {
  Trace trace;
  Outline outline(trace);
  if (absl::Status status = ReadOutline(paths, outline, trace); !status.ok()) return status;
  return trace;
}

absl::StatusOr<Trace> LoadTrace(const std::vector<std::string>& paths, const Filter& filter) {
  Trace trace;
  Outline outline(trace);
  if (absl::Status status = ReadOutline(paths, outline, trace); !status.ok()) return status;
  EventLoader events(outline, filter, trace);
  const auto second_pass = ReadChunks(paths, [&](const pb::Chunk& chunk) { events.Add(chunk); });
  if (!second_pass.ok()) return second_pass.status();
  events.Finish();
  if (absl::Status status = FinishFiltering(filter, trace); !status.ok()) return status;
  return trace;
}

}  // namespace klt::viewer
