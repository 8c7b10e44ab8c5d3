// Reads a job one rank at a time, on all cores, so that only a summary of each stays in memory.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/job/job_diagnosis.h"
#include "viewer_cli/analysis/stats/merged_table.h"
#include "viewer_cli/commands/report_request.h"
#include "viewer_cli/trace/job_files.h"

namespace klt::viewer {

// What is to be worked out of each rank.
struct Questions {
  std::vector<ReportRequest> reports{};  // None has Reduction::kNone.
  bool diagnoses = false;
};

struct RankAnswers {
  std::optional<uint32_t> rank{};
  std::vector<Process> processes{};  // Without their devices.
  std::vector<std::string> problems{};
  bool has_events = false;  // That pass the filters.
  std::vector<std::string> default_reports{};
  std::map<std::string, Table> tables{};  // By ReportRequest::Name.
  std::vector<ranks::Member> members{};
  std::optional<diagnosis::RankDiagnosis> diagnosis{};

  auto Fields() {
    return std::tie(rank, processes, problems, has_events, default_reports, tables, members,
                    diagnosis);
  }
};

// Sets the clocks of the job's hosts by the collectives of one rank on each.
void AlignClocks(JobFiles& job);

// Passes the answers of each rank on, in order and one at a time. A rank that lacks what a filter
// names has none. It fails if all do. The ranks are read from their files, unless the whole job is
// `loaded` already.
absl::Status AskRanks(const JobFiles& job, const Filter& filter, const Questions& questions,
                      const std::function<void(RankAnswers)>& take, const Trace* loaded = nullptr);

// The same for a trace with one rank at most.
absl::Status AskTrace(const Trace& trace, const Filter& filter, const Questions& questions,
                      const std::function<void(RankAnswers)>& take);

class JobAnswers {
 public:
  explicit JobAnswers(const Questions& questions);

  void Add(RankAnswers answers);

  // All processes and problems, without events.
  Model& outline() { return outline_; }
  bool has_events() const { return has_events_; }
  // Whether `stats` would show it for some rank by itself.
  bool IsDefault(const Report& report) const {
    return defaults_.contains(std::string(report.name));
  }

  // These are for after the last rank was added. The diagnosis can be taken once.
  Table TableOf(const ReportRequest& request, const ReportOptions& options);
  diagnosis::Diagnosis TakeDiagnosis() { return std::move(diagnosis_).Finish(); }
  const std::shared_ptr<const ranks::Meetings>& meetings();

 private:
  Model outline_;
  bool has_events_ = false;
  std::set<std::string> defaults_;
  std::map<std::string, MergedTable> tables_;
  std::vector<ranks::Member> members_;
  std::shared_ptr<const ranks::Meetings> meetings_;
  diagnosis::JobDiagnosis diagnosis_;
};

}  // namespace klt::viewer
