#include "viewer_cli/trace/load.h"

#include "proto/trace.pb.h"
#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {
namespace {

absl::Status ReadOutline(const std::vector<std::string>& paths, Outline& outline, Trace& trace) {
  auto warnings =
      SkimChunks(paths, [&](const pb::Chunk& chunk, const SkimmedRows& rows,
                            const ChunkPlace& place) { outline.Add(chunk, rows, place); });
  if (!warnings.ok()) return warnings.status();
  trace.file_problems = *std::move(warnings);
  outline.Finish();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Trace> LoadOutline(const std::vector<std::string>& paths) {
  Trace trace;
  Outline outline(trace, Outline::Definitions::kSkipped);
  if (absl::Status status = ReadOutline(paths, outline, trace); !status.ok()) return status;
  return trace;
}

uint64_t DefinitionBytes(const std::vector<std::string>& paths) {
  constexpr uint64_t kBytesInTables = 160;
  uint64_t bytes = 0;
  const auto add = [&](const auto& definitions) {
    for (const auto& each : definitions) bytes += kBytesInTables + 2 * each.ByteSizeLong();
  };
  SkimChunks(paths, [&](const pb::Chunk& chunk, const SkimmedRows&, const ChunkPlace&) {
    add(chunk.text());
    add(chunk.kernel());
    add(chunk.scope());
    add(chunk.stack());
  }).IgnoreError();
  return bytes;
}

absl::StatusOr<Trace> LoadTrace(const std::vector<std::string>& paths, const Filter& filter) {
  Trace trace;
  Outline outline(trace);
  if (absl::Status status = ReadOutline(paths, outline, trace); !status.ok()) return status;
  LoadEvents(outline, filter, trace);
  outline.AddProblems(trace.file_problems);
  return trace;
}

}  // namespace klt::viewer
