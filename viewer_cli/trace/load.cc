#include "viewer_cli/trace/load.h"

#include "proto/trace.pb.h"
#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/late_filter.h"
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

absl::Status FinishWhole(const Filter& filter, SampleReader read_samples, Trace& trace) {
  if (trace.samples.empty() || read_samples == nullptr) return FilterLate(filter, trace);
  if (KeepsAll(filter)) {
    read_samples(trace, filter, trace);
    return absl::OkStatus();
  }
  const Trace whole = trace;
  if (absl::Status status = FilterLate(filter, trace); !status.ok()) return status;
  read_samples(whole, filter, trace);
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
  SkimChunks(paths, [&](const pb::Chunk& chunk, const SkimmedRows&) {
    add(chunk.text());
    add(chunk.kernel());
    add(chunk.scope());
    add(chunk.stack());
  }).IgnoreError();
  return bytes;
}

absl::StatusOr<Trace> LoadTrace(const std::vector<std::string>& paths, const Filter& filter,
                                SampleReader read_samples) {
  Trace trace;
  Outline outline(trace);
  if (absl::Status status = ReadOutline(paths, outline, trace); !status.ok()) return status;
  const Filter none;
  EventLoader events(outline, outline.NeedsAllWork() ? none : filter, trace);
  auto second_pass = ReadChunks(paths, [&](const pb::Chunk& chunk) { events.Add(chunk); });
  if (!second_pass.ok()) return second_pass.status();
  // It finds all that the first did, and columns that do not parse.
  trace.file_problems = *std::move(second_pass);
  outline.AddProblems(trace.file_problems);
  events.Finish();
  absl::Status status = outline.NeedsAllWork() ? FinishWhole(filter, read_samples, trace)
                                               : FinishFiltering(filter, trace);
  if (!status.ok()) return status;
  return trace;
}

}  // namespace klt::viewer
