#include "viewer_cli/trace/job_files.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "common/run/ranks.h"
#include "common/run/trace_paths.h"
#include "proto/trace.pb.h"
#include "viewer_cli/trace/all_cores.h"
#include "viewer_cli/trace/event_loader.h"
#include "viewer_cli/trace/outline.h"
#include "viewer_cli/trace/process_copies.h"

namespace klt::viewer {
namespace {

namespace fs = std::filesystem;

// Hidden files are the leftovers of copying. A killed run may have left only a trace's parts.
absl::StatusOr<std::set<std::string>> FilesOfFolder(const std::string& folder,
                                                    std::string_view ending) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error); !error && entry != end(entry);
       entry.increment(error)) {
    const std::string path = ending.empty() ? entry->path().string() : TraceOfPart(entry->path());
    if (std::error_code ignored; entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (entry->is_regular_file(ignored) && path.ends_with(ending)) {
      files.insert(path);
    }
  }
  if (!error) return files;
  return absl::NotFoundError("cannot read the folder " + folder + ": " + error.message() + ".");
}

// To list a folder once for each of its files would take quadratic time.
std::vector<bool> MayHaveParts(const std::vector<std::string>& paths) {
  std::map<fs::path, bool> by_folder;
  std::vector<bool> may_have;
  for (const std::string& path : paths) {
    const auto [folder, is_new] = by_folder.try_emplace(fs::path(path).parent_path(), false);
    std::error_code error;
    for (fs::directory_iterator entry = is_new ? fs::directory_iterator("." / folder->first, error)
                                               : fs::directory_iterator();
         !error && entry != end(entry); entry.increment(error)) {
      folder->second = folder->second || entry->path().extension() == ".part";
    }
    may_have.push_back(folder->second);
  }
  return may_have;
}

}  // namespace

absl::StatusOr<std::vector<std::string>> FilesIn(const std::vector<std::string>& paths,
                                                 std::string_view ending) {
  std::vector<std::string> all;
  for (const std::string& path : paths) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      all.push_back(path);
      continue;
    }
    const absl::StatusOr<std::set<std::string>> files = FilesOfFolder(path, ending);
    if (!files.ok()) return files.status();
    all.insert(all.end(), files->begin(), files->end());
  }
  return all;
}

absl::StatusOr<JobFiles> JobFiles::Index(const std::vector<std::string>& paths, Visit which,
                                         const SkimmedVisitor& visit) {
  const std::vector<bool> may_have_parts = MayHaveParts(paths);
  std::vector<absl::StatusOr<std::vector<std::string>>> results(paths.size());
  JobFiles job;
  const auto visits = [&] { return which == Visit::kAll || !job.is_job(); };
  const auto skim = [&](size_t i, JobFiles& into) {
    const auto add = [&](const pb::Chunk& chunk, const SkimmedRows& rows, const ChunkPlace& place) {
      into.Add(chunk, {place, i});
      if (visits()) visit(chunk, rows, place);
    };
    results[i] = SkimChunks({paths[i]}, add, may_have_parts[i]);
  };
  size_t done = 0;
  while (done < paths.size() && visits()) skim(done++, job);
  std::vector<JobFiles> rest(paths.size() - done);
  ParallelForOnAllCores(rest.size(), [&](size_t i) { skim(done + i, rest[i]); });
  for (JobFiles& file : rest) job.Merge(std::exchange(file, {}));
  for (const auto& result : results) {
    if (result.ok()) {
      job.problems_.insert(job.problems_.end(), result->begin(), result->end());
    } else if (absl::IsDataLoss(result.status()) && job.first_rank_) {
      job.problems_.push_back("left out: " + std::string(result.status().message()));
    } else {
      return result.status();
    }
  }
  job.Divide();
  if (absl::Status status = job.CheckForCopies(paths); !status.ok()) return status;
  return job;
}

JobFiles::Recording& JobFiles::RecordingWith(uint64_t id) {
  const auto [entry, is_new] = by_id_.try_emplace(id, recordings_.size());
  if (is_new) recordings_.push_back({.id = id});
  return recordings_[entry->second];
}

void JobFiles::NoteRank(std::optional<uint32_t> rank) {
  if (!first_rank_) first_rank_ = rank;
  has_several_ranks_ = has_several_ranks_ || (rank && rank != first_rank_);
}

void JobFiles::Add(const pb::Chunk& chunk, const Place& place) {
  if (chunk.recording_id() == 0) return attachments_.push_back(place);
  Recording& recording = RecordingWith(chunk.recording_id());
  if (recording.places.empty()) recording.info.start_ns = StartWithoutDescription(chunk);
  recording.places.push_back(place);
  recording.run = chunk.run_id();
  recording.has_samples = recording.has_samples || !chunk.device_samples().empty();
  recording.first_clock.KeepEarlier(ClockOf(chunk));
  recording.end_ns = std::max(recording.end_ns, ClockOf(chunk).reading.monotonic_ns);
  if (!chunk.has_process()) return;
  const ProcessInfo info = InfoOf(chunk.process());
  recording.info = {.pid = info.pid,
                    .host = info.host,
                    .clock_domain = info.clock_domain,
                    .producer = info.producer,
                    .start_ns = info.start_ns};
  recording.is_described = true;
  recording.rank = RankIn(info.environment);
  NoteRank(recording.rank);
}

void JobFiles::Merge(const JobFiles& file) {
  attachments_.insert(attachments_.end(), file.attachments_.begin(), file.attachments_.end());
  for (const Recording& more : file.recordings_) {
    Recording& recording = RecordingWith(more.id);
    if (recording.places.empty() || more.is_described) {
      std::tie(recording.run, recording.rank, recording.info) =
          std::tie(more.run, more.rank, more.info);
    }
    recording.first_clock.KeepEarlier(more.first_clock);
    recording.end_ns = std::max(recording.end_ns, more.end_ns);
    recording.has_samples = recording.has_samples || more.has_samples;
    recording.places.insert(recording.places.end(), more.places.begin(), more.places.end());
    NoteRank(more.rank);
  }
}

void JobFiles::Divide() {
  // One import may hold the same rank of several jobs, or of several cycles of a profiler. So each
  // process without a clock domain, as imported ones are, is a part of its own.
  std::map<std::tuple<uint64_t, uint64_t, size_t>, Part> parts;
  for (size_t i = 0; i < recordings_.size(); ++i) {
    const Recording& recording = recordings_[i];
    axis_.Add(recording.info, recording.first_clock.reading);
    Part& part =
        recording.rank
            ? parts[{*recording.rank, recording.run, recording.info.clock_domain == 0 ? i : 0}]
            : parts[{UINT64_MAX, 0, 0}];
    part.rank = recording.rank;
    part.clock = ClockName(recording.info);
    part.recordings.push_back(i);
  }
  for (auto& [key, part] : parts) parts_.push_back(std::move(part));
}

absl::Status JobFiles::CheckForCopies(const std::vector<std::string>& paths) {
  ProcessCopies copies;
  for (const Recording& each : recordings_) {
    const int64_t shift_ns = axis_.ShiftOf(each.info, each.first_clock.reading);
    const Interval life{each.info.start_ns + shift_ns, each.end_ns + shift_ns};
    absl::Status status = copies.Add(each.info, each.rank, life, paths[each.places[0].order]);
    if (!status.ok()) return status;
  }
  problems_.insert(problems_.end(), copies.warnings().begin(), copies.warnings().end());
  return absl::OkStatus();
}

std::vector<uint64_t> JobFiles::RecordingsFor(const Part& part) const {
  std::vector<uint64_t> ids;
  ids.reserve(part.recordings.size());
  for (const size_t i : part.recordings) ids.push_back(recordings_[i].id);
  if (std::ranges::any_of(part.recordings, [&](size_t i) { return recordings_[i].has_samples; })) {
    for (const Recording& other : recordings_) {
      if (other.rank != part.rank && ClockName(other.info) == part.clock) ids.push_back(other.id);
    }
  }
  return ids;
}

Trace JobFiles::Load(const Part& part, const Filter& filter) const {
  std::vector<Place> places;
  for (const uint64_t id : RecordingsFor(part)) {
    const std::vector<Place>& own = recordings_[by_id_.at(id)].places;
    places.insert(places.end(), own.begin(), own.end());
  }
  // A file's sources and comments are those of its own processes.
  std::set<size_t> files;
  for (const Place& place : places) files.insert(place.order);
  for (const Place& place : attachments_) {
    if (files.contains(place.order)) places.push_back(place);
  }
  return LoadPlaces(std::move(places), filter);
}

Trace JobFiles::LoadAll(const Filter& filter) const {
  std::vector<Place> places = attachments_;
  for (const Recording& recording : recordings_) {
    places.insert(places.end(), recording.places.begin(), recording.places.end());
  }
  Trace trace = LoadPlaces(std::move(places), filter);
  trace.file_problems.insert(trace.file_problems.begin(), problems_.begin(), problems_.end());
  return trace;
}

Trace JobFiles::LoadPlaces(std::vector<Place> places, const Filter& filter) const {
  std::ranges::sort(places, {}, [](const Place& place) {
    return std::tie(place.order, *place.chunk.path, place.chunk.offset);
  });
  Trace trace;
  Outline outline(trace);
  pb::Chunk chunk;
  for (const Place& place : places) {
    if (const auto rows = ReadChunkAgain(place.chunk, Skimmed::kKernelsToo, chunk)) {
      outline.Add(chunk, *rows, place.chunk);
    } else {
      trace.file_problems.push_back(*place.chunk.path + " changed while it was read");
    }
  }
  outline.Finish(axis_);
  LoadEvents(outline, filter, trace);
  outline.AddProblems(trace.file_problems);
  return trace;
}

}  // namespace klt::viewer
