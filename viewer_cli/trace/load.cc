#include "viewer_cli/trace/load.h"

#include <functional>

#include "proto/trace.pb.h"
#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {

absl::StatusOr<Trace> LoadOutline(const std::vector<std::string>& paths) {
  Trace trace;
  Outline outline(trace, Outline::Definitions::kSkipped);
  const absl::StatusOr<JobFiles> files =
      JobFiles::Index(paths, JobFiles::Visit::kAll, std::bind_front(&Outline::Add, &outline));
  if (!files.ok()) return files.status();
  trace.file_problems = files->problems();
  outline.Finish();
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
  auto loaded = LoadTraceOrIndexJob(paths, filter);
  if (!loaded.ok()) return loaded.status();
  if (const JobFiles* job = std::get_if<JobFiles>(&*loaded)) return job->LoadAll(filter);
  return std::get<Trace>(*std::move(loaded));
}

absl::StatusOr<std::variant<Trace, JobFiles>> LoadTraceOrIndexJob(
    const std::vector<std::string>& paths, const Filter& filter) {
  // One pass serves both outcomes, since a large trace would be slower for a second.
  Trace trace;
  Outline outline(trace);
  absl::StatusOr<JobFiles> files = JobFiles::Index(paths, JobFiles::Visit::kUntilSecondRank,
                                                   std::bind_front(&Outline::Add, &outline));
  if (!files.ok()) return files.status();
  if (files->is_job()) return *std::move(files);
  trace.file_problems = files->problems();
  outline.Finish();
  LoadEvents(outline, filter, trace);
  outline.AddProblems(trace.file_problems);
  return trace;
}

}  // namespace klt::viewer
