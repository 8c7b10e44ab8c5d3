// What the commands that read traces share: their flags, loading, warnings and output formats.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <ostream>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/commands/command.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/render/terminal.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/filter.h"
#include "viewer_cli/trace/job_files.h"

namespace klt::viewer {

// Both write one line to stderr.
void Say(std::string_view message);
void Warn(std::string_view message);

struct Output {
  std::string format = "table";

  Flag FormatFlag();
  absl::Status Check() const;
  bool is_table() const { return format == "table"; }
  // Several tables in CSV are separated by an empty line.
  Outcome Print(const std::vector<Table>& tables) const;
  void Write(const std::vector<Table>& tables, const Terminal& terminal, std::ostream& out) const;
};

struct Diagnosed {
  Model trace;
  diagnosis::Diagnosis diagnosis;
};

struct Questions;
struct RankAnswers;
class JobAnswers;

// A trace that has been loaded, a job whose ranks have not, or the names of summaries of ranks.
using Opened = std::variant<Trace, JobFiles, std::vector<std::string>>;

struct Reading : Output {
  std::vector<std::string> files;
  std::string kernel;
  std::string range;
  std::string window;
  std::string steps;
  std::string pid;
  std::string rank;
  std::string device;
  std::vector<std::string> python_folders;  // Where the Python files are now.
  // Gets the selected trace while that is being diagnosed, which leaves cores idle.
  std::function<void(const Model&)> beside_diagnosis = [](const Model&) {};
  bool needs_calls = true;
  bool needs_steps = false;  // Even if that takes all of a trace that --time would narrow.
  bool needs_sampled_counters = true;

  Flag FilesFlag();
  std::vector<Flag> ProcessFlags();
  // `own` first, then the files, the format and every filter.
  std::vector<Flag> FlagsWith(std::vector<Flag> own);

  absl::StatusOr<Filter> ParseFilter() const;
  // Warns of whatever the trace lacks, and says why if it is empty.
  absl::StatusOr<Model> Load() const;
  // The two halves of that. A job is left as it is only if no filter names one of its processes.
  absl::StatusOr<Opened> Open() const;
  absl::StatusOr<Model> Load(Opened opened) const;
  // In place of the second half: passes on the answers of one rank after another, or joins them and
  // warns as Load does.
  absl::Status Ask(Opened opened, const Questions& questions,
                   const std::function<void(RankAnswers)>& take) const;
  absl::StatusOr<JobAnswers> Ask(Opened opened, const Questions& questions) const;
  // The same with its diagnosis, which also sees the work that -k, --nvtx and --steps leave
  // out. `may_lack_kernel` passes over a -k that matches nothing.
  absl::StatusOr<Diagnosed> LoadAndDiagnose(bool may_lack_kernel = false) const;
  // Holds no more than one rank of a job on each core.
  absl::StatusOr<diagnosis::Diagnosis> Diagnose() const;
  // Fails, with the reason, if there is nothing to draw.
  absl::StatusOr<Model> LoadEvents() const;
  // Without events, for a file of any size.
  absl::StatusOr<Trace> LoadOutline() const;
  // Fails, with the reason, if the trace has no counters.
  absl::StatusOr<Model> LoadCounters() const;
};

}  // namespace klt::viewer
