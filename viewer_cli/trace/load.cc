#include "viewer_cli/trace/load.h"

#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {
namespace {

absl::Status ReadOutline(const std::vector<std::string>& paths, Outline& outline, Trace& trace) {
  auto warnings = SkimChunks(
      paths, [&](const pb::Chunk& chunk, const SkimmedRows& rows) { outline.Add(chunk, rows); });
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
  auto second_pass = ReadChunks(paths, [&](const pb::Chunk& chunk) { events.Add(chunk); });
  if (!second_pass.ok()) return second_pass.status();
  // It finds all that the first did, and columns that do not parse.
  trace.file_problems = *std::move(second_pass);
  outline.AddProblems(trace.file_problems);
  events.Finish();
  if (absl::Status status = FinishFiltering(filter, trace); !status.ok()) return status;
  return trace;
}

}  // namespace klt::viewer
