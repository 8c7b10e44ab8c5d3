#include "viewer_cli/commands/reading.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "common/base/failure.h"
#include "common/base/kernel_filter.h"
#include "common/base/text.h"
#include "viewer_cli/analysis/sampling/sampled_counters.h"
#include "viewer_cli/analysis/session/absence.h"
#include "viewer_cli/analysis/session/session_info.h"
#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/commands/job_reading.h"
#include "viewer_cli/commands/summary_file.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/selection.h"
#include "viewer_cli/render/tables.h"
#include "viewer_cli/trace/load.h"
#include "viewer_cli/trace/process_copies.h"

namespace klt::viewer {
namespace {

// With the name of a table, or with none for the first, this is the Python package's format.
constexpr std::string_view kLinesFormat = "lines/";
constexpr const char* kSeeInfo = "`kernelight info` shows what the trace holds, and when.";

std::optional<int64_t> ParseTime(std::string_view text, int64_t if_empty) {
  if (Trim(text).empty()) return if_empty;
  absl::Duration time;
  const std::string plain = absl::StrReplaceAll(std::string(text), {{"µ", "u"}, {" ", ""}});
  if (!absl::ParseDuration(plain, &time) || absl::AbsDuration(time) > absl::Hours(1'000'000)) {
    return std::nullopt;
  }
  return absl::ToInt64Nanoseconds(time);
}

std::optional<Interval> ParseWindow(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<int64_t> start = ParseTime(text.substr(0, colon), 0);
  const std::optional<int64_t> end = ParseTime(text.substr(colon + 1), INT64_MAX);
  if (!start || !end || *start >= *end) return std::nullopt;
  return Interval{*start, *end};
}

// As a slice in Python, or one number.
std::optional<StepSpan> ParseSteps(std::string_view text) {
  const auto number = [](std::string_view part, uint64_t if_empty) {
    return Trim(part).empty() ? if_empty : ParseCount(Trim(part));
  };
  const size_t colon = text.find(':');
  const std::optional<uint64_t> first = number(text.substr(0, colon), 0);
  if (!first || Trim(text).empty()) return std::nullopt;
  const std::optional<uint64_t> end =
      colon == std::string_view::npos ? *first + 1 : number(text.substr(colon + 1), UINT64_MAX);
  return end > first ? std::optional(StepSpan{*first, *end}) : std::nullopt;
}

absl::Status ParseId(const std::string& flag, const std::string& text,
                     std::optional<uint32_t>& id) {
  if (text.empty()) return absl::OkStatus();
  const std::optional<uint64_t> number = ParseCount(text);
  if (!number || *number > UINT32_MAX) {
    return absl::InvalidArgumentError(flag + ": '" + text +
                                      "' is not a number. `kernelight info` lists them.");
  }
  id = static_cast<uint32_t>(*number);
  return absl::OkStatus();
}

// A name is not found for a better reason than a slip if the recording could not have it.
absl::Status CheckFilter(const Filter& filter, const Trace& trace) {
  if (absl::Status status = CheckPlaces(filter, trace); !status.ok()) return status;
  for (const auto& [name, flag, content] : {std::tuple(filter.range, "--nvtx", Content::kRanges),
                                            std::tuple(filter.kernel, "-k", Content::kGpuWork)}) {
    // A graph's nodes know the ranges of their capture by themselves.
    if (name.empty() || (content == Content::kRanges && trace.scopes.size() > 1)) continue;
    std::optional<std::string> reason = WhyLeftOut(trace, content);
    if (!HasRecordedEvents(trace) && !reason) reason = WhyEmpty(trace);
    if (reason) return absl::NotFoundError(std::string(flag) + " cannot work: " + *reason);
  }
  if (!filter.range.empty() && !WhyLeftOut(trace, Content::kGpuWork)) {
    if (const std::optional<std::string> reason = WhyLeftOut(trace, Content::kCalls)) {
      Warn("--nvtx finds a range's GPU work by its calls, and " + *reason);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> TracesIn(const std::vector<std::string>& paths) {
  std::vector<std::string> all;
  for (const std::string& path : paths) {
    absl::StatusOr<std::vector<std::string>> files = FilesIn({path}, ".klt");
    if (files.ok() && files->empty()) files = FilesIn({path}, kSummaryEnding);
    if (!files.ok()) return files;
    if (files->empty()) {
      return absl::NotFoundError(
          "the folder " + path +
          " has no trace (.klt). For those of other tools, run `kernelight import` on it first.");
    }
    all.insert(all.end(), files->begin(), files->end());
  }
  return all;
}

// Steps and ranges have their bounds and numbers in the whole trace.
Filter ToLoad(const Reading& reading, Filter filter) {
  if (filter.HasRange() || reading.needs_steps) filter.window.reset();
  return filter;
}

absl::StatusOr<Model> LoadWhole(const Reading& reading, const Filter& filter, Opened opened) {
  if (const JobFiles* job = std::get_if<JobFiles>(&opened))
    opened = job->LoadAll(ToLoad(reading, filter));
  Trace* trace = std::get_if<Trace>(&opened);
  if (trace == nullptr) {
    return absl::FailedPreconditionError(
        "summaries hold only what `diagnose` and the summing reports of `stats` need. Name the "
        "traces (.klt) instead.");
  }
  if (absl::Status status = CheckFilter(filter, *trace); !status.ok()) return status;
  AddPythonFiles(reading.python_folders, *trace);
  return Model(std::move(*trace));
}

absl::StatusOr<Model> LoadQuietly(const Reading& reading, absl::StatusOr<Opened> opened) {
  if (!opened.ok()) return opened.status();
  const absl::StatusOr<Filter> filter = reading.ParseFilter();
  absl::StatusOr<Model> whole = LoadWhole(reading, *filter, *std::move(opened));
  if (!whole.ok()) return whole;
  return reading.needs_calls && reading.needs_sampled_counters
             ? SelectWithSampledCounters(*std::move(whole), *filter)
             : Select(*std::move(whole), *filter);
}

std::string WhyNoEvents(const Trace& trace, const Reading& reading) {
  const bool has_filter =
      trace.is_filtered || !reading.pid.empty() || !reading.rank.empty() || !reading.device.empty();
  return has_filter && HasRecordedEvents(trace)
             ? absl::StrCat("no events pass these filters. ", kSeeInfo)
             : "the trace has no events: " + WhyEmpty(trace);
}

void WarnOfProblems(const Trace& trace) {
  for (const std::string& line : Shortcomings(trace)) Warn(line);
  for (const Notice& notice : RelevantNotices(trace)) Warn("while recording: " + notice.message);
}

// As `diagnose` has it.
absl::StatusOr<diagnosis::Diagnosis> DiagnoseByRank(const JobFiles& job, const Trace& whole,
                                                    const Filter& filter) {
  const Questions questions{.diagnoses = true};
  JobAnswers answers(questions);
  absl::Status status = AskRanks(
      job, filter, questions, [&](RankAnswers own) { answers.Add(std::move(own)); }, &whole);
  if (!status.ok()) return status;
  return answers.TakeDiagnosis();
}

absl::StatusOr<Diagnosed> DiagnoseOpened(const Reading& reading, Opened opened,
                                         bool may_lack_kernel) {
  absl::StatusOr<Filter> filter = reading.ParseFilter();
  std::optional<JobFiles> job;
  if (const JobFiles* files = std::get_if<JobFiles>(&opened)) job = *files;
  absl::StatusOr<Model> whole = LoadWhole(reading, *filter, std::move(opened));
  if (!whole.ok()) return whole.status();
  const Trace all_ranks = job ? Trace(*whole) : Trace();
  if (may_lack_kernel && !FindKernels(*whole, reading.kernel).ok()) filter->kernel.clear();
  std::optional<absl::StatusOr<Model>> narrowed;
  if (!filter->kernel.empty() || filter->HasRange())
    narrowed = SelectWithSampledCounters(*whole, *filter);
  if (narrowed && !narrowed->ok()) return narrowed->status();
  absl::StatusOr<Model> around =
      SelectWithSampledCounters(*std::move(whole), diagnosis::Around(*filter));
  if (!around.ok()) return around.status();
  Model& trace = narrowed ? **narrowed : *around;
  WarnOfProblems(trace);
  if (!HasEvents(trace)) Warn(WhyNoEvents(trace, reading));
  absl::StatusOr<diagnosis::Diagnosis> diagnosis;
  InParallel({[&] {
                diagnosis = job ? DiagnoseByRank(*job, all_ranks, *filter)
                                : diagnosis::Diagnose(*around, *filter);
              },
              [&] { reading.beside_diagnosis(trace); }});
  if (!diagnosis.ok()) return diagnosis.status();
  return Diagnosed{std::move(trace), *std::move(diagnosis)};
}

}  // namespace

void Say(std::string_view message) { std::cerr << "kernelight: " << Printable(message) << '\n'; }

void Warn(std::string_view message) { Say("warning: " + std::string(message)); }

Flag Output::FormatFlag() {
  return {"--format", "FORMAT", "table (the default), csv or json", &format};
}

absl::Status Output::Check() const {
  if (is_table() || format == "csv" || format == "json" || format.starts_with(kLinesFormat)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("--format: '" + format + "' is not table, csv or json.");
}

Outcome Output::Print(const std::vector<Table>& tables) const {
  if (absl::Status status = Check(); !status.ok()) return status;
  Write(tables, Terminal::Of(STDOUT_FILENO), std::cout);
  return 0;
}

void Output::Write(const std::vector<Table>& tables, const Terminal& terminal,
                   std::ostream& out) const {
  if (format == "json") return WriteJson(tables, out);
  if (format.starts_with(kLinesFormat)) {
    const std::string name = format.substr(kLinesFormat.size());
    const auto table =
        name.empty() ? tables.begin() : std::ranges::find(tables, name, &Table::name);
    return WriteJsonLines(table != tables.end() ? *table : Table(), out);
  }
  for (const Table& table : tables) {
    if (&table != &tables.front()) out << '\n';
    is_table() ? WriteText(table, terminal, out) : WriteCsv(table, out);
  }
}

Flag Reading::FilesFlag() {
  return {"FILE", "", "Traces, or folders of them; all are read as one", &files};
}

std::vector<Flag> Reading::ProcessFlags() {
  return {{"--pid", "N", "Only this process", &pid},
          {"--rank", "N", "Only this rank of a job", &rank},
          {"--device", "N", "Only this GPU", &device}};
}

std::vector<Flag> Reading::FlagsWith(std::vector<Flag> own) {
  own.insert(own.begin(), FilesFlag());
  own.insert(
      own.end(),
      {FormatFlag(),
       {"-k,--kernel-name", "NAME",
        "Only this kernel, named as any table shows it, or those that regex:EXPRESSION finds. Add "
        "@GRID for one shape",
        &kernel},
       {"--nvtx", "NAME[/N]",
        "Only what happened while this NVTX range was open, or its N-th instance from 0 in each "
        "process, and the GPU work submitted then",
        &range},
       {"--steps", "A:B",
        "Only the steps from A up to but not B, counted from 0 as in `stats -r step_sum`, or one "
        "step",
        &steps},
       {"--time", "FROM:TO",
        "Only events that touch this time span, such as 1.5ms:2ms or 3s:", &window}});
  for (const Flag& flag : ProcessFlags()) own.push_back(flag);
  return own;
}

absl::StatusOr<Filter> Reading::ParseFilter() const {
  if (files.empty()) return absl::InvalidArgumentError("name a trace file (.klt) to read.");
  Filter filter{.kernel = kernel, .range = range};
  filter.needs_calls = needs_calls;
  absl::Status status = Check();
  status.Update(ParseId("--pid", pid, filter.pid));
  status.Update(ParseId("--rank", rank, filter.rank));
  status.Update(ParseId("--device", device, filter.device));
  if (!status.ok()) return status;
  filter.window = ParseWindow(window);
  if (!window.empty() && !filter.window) {
    return absl::InvalidArgumentError(
        "--time: '" + window +
        "' is not a time span. Write FROM:TO with units (ns, us, ms, s), such as 1.5ms:2ms; either "
        "side may be left out.");
  }
  filter.steps = ParseSteps(steps);
  if (!steps.empty() && !filter.steps) {
    return absl::InvalidArgumentError(
        "--steps: '" + steps +
        "' is not a span of steps. Write A:B with A below B, such as 10:20, or one number; either "
        "side may be left out.");
  }
  try {
    const KernelFilter checked(kernel);
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(failure.what());
  }
  return filter;
}

absl::StatusOr<Opened> Reading::Open() const {
  const absl::StatusOr<Filter> filter = ParseFilter();
  if (!filter.ok()) return filter.status();
  const absl::StatusOr<std::vector<std::string>> paths = TracesIn(files);
  if (!paths.ok()) return paths.status();
  const auto is_summary = [](const std::string& path) { return path.ends_with(kSummaryEnding); };
  if (std::ranges::any_of(*paths, is_summary)) {
    if (!std::ranges::all_of(*paths, is_summary)) {
      return absl::InvalidArgumentError(
          "summaries and traces cannot be read together. Run `kernelight summarize` on the traces "
          "too.");
    }
    if (filter->KeepsAll()) return *paths;
    return absl::InvalidArgumentError(
        "summaries cannot be filtered. Give the filter to `kernelight summarize`.");
  }
  const Filter loaded = ToLoad(*this, *filter);
  auto opened = LoadTraceOrIndexJob(*paths, loaded);
  if (!opened.ok()) return opened.status();
  JobFiles* job = std::get_if<JobFiles>(&*opened);
  if (job == nullptr) return std::get<Trace>(*std::move(opened));
  AlignClocks(*job);
  if (filter->pid || filter->rank) return job->LoadAll(loaded);
  return std::move(*job);
}

absl::Status Reading::Ask(Opened opened, const Questions& questions,
                          const std::function<void(RankAnswers)>& take) const {
  const Filter filter = *ParseFilter();
  if (const JobFiles* job = std::get_if<JobFiles>(&opened))
    return AskRanks(*job, filter, questions, take);
  if (const Trace* trace = std::get_if<Trace>(&opened))
    return AskTrace(*trace, filter, questions, take);
  std::vector<absl::Status> damaged;
  // Hosts that share a disk may each have summarised all of it.
  std::set<uint64_t> seen;
  std::vector<uint32_t> repeated;
  bool repeats_others = false;
  ProcessCopies copies;
  for (const std::string& path : std::get<std::vector<std::string>>(opened)) {
    bool overlaps = false;
    absl::Status distinct;
    absl::Status status = ReadSummaries(path, [&](RankAnswers answers) {
      const size_t earlier = seen.size();
      for (const Process& process : answers.processes) {
        if (!seen.insert(process.recording_id).second) continue;
        distinct.Update(copies.Add(process.info, process.rank, process.unix_life, path));
      }
      if (seen.size() - earlier == answers.processes.size()) return take(std::move(answers));
      overlaps = overlaps || seen.size() > earlier;
      if (answers.rank) repeated.push_back(*answers.rank);
      repeats_others = repeats_others || !answers.rank;
    });
    if (!distinct.ok()) return distinct;
    if (overlaps) {
      return absl::FailedPreconditionError(
          path +
          " adds some processes of another summary to its own, so they would count twice. "
          "Summarise their traces together, or leave one out.");
    }
    if (!status.ok() && !absl::IsDataLoss(status)) return status;
    if (!status.ok()) damaged.push_back(status);
  }
  if (seen.empty() && !damaged.empty()) return damaged.front();
  if (!repeated.empty())
    Warn("several summaries have " + RanksText(repeated) + ". Only the first of each counts.");
  if (repeats_others)
    Warn("several summaries have the same process without a rank. Only the first counts.");
  for (const absl::Status& each : damaged) Warn("left out: " + std::string(each.message()));
  return absl::OkStatus();
}

absl::StatusOr<JobAnswers> Reading::Ask(Opened opened, const Questions& questions) const {
  JobAnswers answers(questions);
  absl::Status status =
      Ask(std::move(opened), questions, [&](RankAnswers own) { answers.Add(std::move(own)); });
  if (!status.ok()) return status;
  Model& outline = answers.outline();
  outline.is_filtered = !ParseFilter()->KeepsAll();
  WarnOfProblems(outline);
  if (!answers.has_events() && needs_calls) Warn(WhyNoEvents(outline, *this));
  return answers;
}

absl::StatusOr<diagnosis::Diagnosis> Reading::Diagnose() const {
  absl::StatusOr<Opened> opened = Open();
  if (!opened.ok()) return opened.status();
  if (std::holds_alternative<Trace>(*opened)) {
    absl::StatusOr<Diagnosed> read = DiagnoseOpened(*this, *std::move(opened), false);
    if (!read.ok()) return read.status();
    return std::move(read->diagnosis);
  }
  absl::StatusOr<JobAnswers> answers = Ask(*std::move(opened), {.diagnoses = true});
  if (!answers.ok()) return answers.status();
  return answers->TakeDiagnosis();
}

absl::StatusOr<Model> Reading::Load() const {
  absl::StatusOr<Opened> opened = Open();
  if (!opened.ok()) return opened.status();
  return Load(*std::move(opened));
}

absl::StatusOr<Model> Reading::Load(Opened opened) const {
  absl::StatusOr<Model> trace = LoadQuietly(*this, std::move(opened));
  if (!trace.ok()) return trace;
  WarnOfProblems(*trace);
  const bool may_have_only_calls = !needs_calls && HasRecordedEvents(*trace);
  if (!HasEvents(*trace) && !may_have_only_calls) {
    Warn(WhyNoEvents(*trace, *this));
  } else if (!needs_calls && trace->is_filtered && trace->work.empty()) {
    Warn(absl::StrCat("no GPU work passes these filters. ", kSeeInfo));
  }
  return trace;
}

absl::StatusOr<Diagnosed> Reading::LoadAndDiagnose(bool may_lack_kernel) const {
  absl::StatusOr<Opened> opened = Open();
  if (!opened.ok()) return opened.status();
  return DiagnoseOpened(*this, *std::move(opened), may_lack_kernel);
}

absl::StatusOr<Model> Reading::LoadEvents() const {
  absl::StatusOr<Model> trace = LoadQuietly(*this, Open());
  if (!trace.ok()) return trace;
  WarnOfProblems(*trace);
  if (trace->work.empty() && trace->calls.empty() && trace->ranges.empty()) {
    return absl::NotFoundError(WhyNoEvents(*trace, *this));
  }
  return trace;
}

absl::StatusOr<Trace> Reading::LoadOutline() const {
  const absl::StatusOr<Filter> filter = ParseFilter();
  if (!filter.ok()) return filter.status();
  const absl::StatusOr<std::vector<std::string>> paths = TracesIn(files);
  if (!paths.ok()) return paths.status();
  absl::StatusOr<Trace> outline = viewer::LoadOutline(*paths);
  if (!outline.ok()) return outline.status();
  if (absl::Status status = CheckPlaces(*filter, *outline); !status.ok()) return status;
  for (const std::string& problem : outline->file_problems) Warn(problem);
  if (!HasRecordedEvents(*outline)) Warn(WhyNoEvents(*outline, *this));
  return outline;
}

absl::StatusOr<Model> Reading::LoadCounters() const {
  absl::StatusOr<Model> trace = LoadQuietly(*this, Open());
  if (!trace.ok()) return trace;
  if (!trace->counters.empty()) {
    WarnOfProblems(*trace);
    return trace;
  }
  for (const std::string& line : Shortcomings(*trace)) Warn(line);
  if (std::any_of(trace->processes.begin(), trace->processes.end(), [](const Process& process) {
        return process.counts.counters + process.counts.samples > 0;
      })) {
    return absl::NotFoundError(
        ParseFilter()->KeepsAll()
            ? "no kernel was traced on a GPU whose counters were sampled."
            : "no launch with counters passes these filters. Try without them. -k selects a range "
              "or graph that was counted as a whole only by its own name.");
  }
  if (!HasEvents(*trace)) return absl::NotFoundError(WhyNoEvents(*trace, *this));
  const std::vector<Notice> notices = RelevantNotices(*trace);
  return absl::NotFoundError("this trace has no counters. " +
                             (notices.empty()
                                  ? "Record with `kernelight record --set basic` to take them."
                                  : "While recording: " + notices.front().message));
}

}  // namespace klt::viewer
