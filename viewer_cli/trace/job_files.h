// Where the chunks of each rank of a job lie, so that one rank can be loaded at a time.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/trace/chunk_reader.h"
#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/time_axis.h"

namespace klt::viewer {

// The paths, with each folder replaced by the files in it and below it whose names end so.
absl::StatusOr<std::vector<std::string>> FilesIn(const std::vector<std::string>& paths,
                                                 std::string_view ending);

class JobFiles {
 public:
  // The processes of one run that have the same rank, or all those that have none.
  struct Part {
    std::optional<uint32_t> rank{};
    std::string clock{};  // As ClockName has it.
    std::vector<size_t> recordings{};
  };

  enum class Visit { kAll, kUntilSecondRank };
  // Skims each chunk once. `visit` gets them in order, and the files that it does not need are
  // skimmed on all cores. One that is no trace is only a problem, if the others hold ranks.
  static absl::StatusOr<JobFiles> Index(const std::vector<std::string>& paths, Visit which,
                                        const SkimmedVisitor& visit);

  bool is_job() const { return has_several_ranks_; }
  // By rank, and then the part without one.
  const std::vector<Part>& parts() const { return parts_; }
  const std::vector<std::string>& problems() const { return problems_; }
  void CorrectClock(const std::string& clock, int64_t ns) { axis_.Correct(clock, ns); }

  // The ids of the part's recordings. If it has samples, which are of a whole GPU, those of the
  // other processes of its host follow.
  std::vector<uint64_t> RecordingsFor(const Part& part) const;
  // Both are on the axis of the whole job, and thread-safe. Only the whole has the job's problems.
  Trace Load(const Part& part, const Filter& filter) const;
  Trace LoadAll(const Filter& filter) const;

 private:
  struct Place {
    ChunkPlace chunk{};
    size_t order = 0;  // Of its file.
  };
  struct Recording {
    uint64_t id = 0;
    uint64_t run = 0;
    std::optional<uint32_t> rank{};
    ProcessInfo info{};
    bool is_described = false;
    FirstClock first_clock{};
    int64_t end_ns = 0;
    bool has_samples = false;
    std::vector<Place> places{};
  };

  Recording& RecordingWith(uint64_t id);
  void NoteRank(std::optional<uint32_t> rank);
  void Add(const pb::Chunk& chunk, const Place& place);
  void Merge(const JobFiles& file);
  void Divide();
  absl::Status CheckForCopies(const std::vector<std::string>& paths);
  Trace LoadPlaces(std::vector<Place> places, const Filter& filter) const;

  std::vector<Recording> recordings_;
  absl::flat_hash_map<uint64_t, size_t> by_id_;
  std::vector<Place> attachments_;
  std::optional<uint32_t> first_rank_;
  bool has_several_ranks_ = false;
  std::vector<Part> parts_;
  std::vector<std::string> problems_;
  TimeAxis axis_;
};

}  // namespace klt::viewer
