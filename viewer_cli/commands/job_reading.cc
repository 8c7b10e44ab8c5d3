#include "viewer_cli/commands/job_reading.h"

#include <algorithm>
#include <iterator>

#include "viewer_cli/analysis/sampling/sampled_counters.h"
#include "viewer_cli/model/selection.h"
#include "viewer_cli/trace/all_cores.h"
#include "viewer_cli/trace/progress.h"
#include "viewer_cli/trace/trace_parts.h"

namespace klt::viewer {
namespace {

using Reduction = Report::Reduction;

bool Asks(const Questions& questions, Reduction reduction) {
  return std::ranges::any_of(questions.reports, [&](const ReportRequest& request) {
    return request.report->reduction == reduction;
  });
}

void AnswerReports(const Model& trace, const Filter& filter, const Questions& questions,
                   RankAnswers& answers) {
  for (const Report* report : DefaultReports(trace, /*for_terminal=*/true)) {
    answers.default_reports.emplace_back(report->name);
  }
  for (const ReportRequest& request : questions.reports) {
    if (request.report->reduction == Reduction::kMeetings) continue;
    answers.tables[request.Name()] =
        request.Analyze(trace, {.has_kernel_filter = !filter.kernel.empty(), .keeps_values = true});
  }
  if (Asks(questions, Reduction::kMeetings)) answers.members = ranks::FindMembers(trace);
}

absl::Status Answer(const Model& whole, const Filter& filter, const Questions& questions,
                    RankAnswers& answers) {
  if (absl::Status status = CheckPlaces(filter, whole); !status.ok()) return status;
  const absl::StatusOr<Model> selected = Select(whole, filter);
  if (!selected.ok()) return selected.status();
  answers.has_events = HasEvents(*selected);
  if (!questions.reports.empty()) AnswerReports(*selected, filter, questions, answers);
  if (!questions.diagnoses) return absl::OkStatus();
  const absl::StatusOr<Model> around = SelectWithSampledCounters(whole, diagnosis::Around(filter));
  if (!around.ok()) return around.status();
  auto part = diagnosis::DiagnoseRank(*around, filter, /*has_other_ranks=*/true);
  if (!part.ok()) return part.status();
  part->rank = answers.rank;
  answers.diagnosis = *std::move(part);
  return absl::OkStatus();
}

RankAnswers Begin(const Trace& trace, const Filter& filter, std::optional<uint32_t> rank) {
  RankAnswers answers{.rank = rank, .problems = trace.file_problems};
  for (const Process& process : trace.processes) {
    if (filter.Keeps(process)) answers.processes.emplace_back(process).devices.clear();
  }
  return answers;
}

// Keeps one rank, or the processes that have none.
Filter OnlyOf(std::optional<uint32_t> rank, Filter filter) {
  filter.rank = rank;
  filter.drops_ranks = !rank;
  return filter;
}

}  // namespace

void AlignClocks(JobFiles& job) {
  std::map<std::string, const JobFiles::Part*> by_clock;
  std::vector<const JobFiles::Part*> firsts;
  for (const JobFiles::Part& part : job.parts()) {
    if (part.rank && !part.clock.empty() && by_clock.try_emplace(part.clock, &part).second)
      firsts.push_back(&part);
  }
  if (firsts.size() < 2) return;
  std::vector<std::vector<ranks::Member>> found(firsts.size());
  const auto find = [&](size_t i) {
    const Filter filter{.rank = firsts[i]->rank};
    found[i] = ranks::FindMembers(Model(job.Load(*firsts[i], filter)));
  };
  find(0);
  if (std::ranges::all_of(found[0], [](const auto& each) { return each.exchanges.empty(); }))
    return;
  ParallelForOnAllCores(firsts.size() - 1, [&](size_t i) { find(i + 1); });
  std::vector<ranks::Member> members;
  for (std::vector<ranks::Member>& own : found) std::ranges::move(own, std::back_inserter(members));
  const ranks::Meetings meetings(std::move(members));
  for (const auto& [clock, ns] : meetings.corrections()) job.CorrectClock(clock, ns);
}

absl::Status AskRanks(const JobFiles& job, const Filter& filter, const Questions& questions,
                      const std::function<void(RankAnswers)>& take, const Trace* loaded) {
  const auto in_memory = loaded != nullptr ? std::make_optional<TraceParts>(*loaded) : std::nullopt;
  std::optional<absl::Status> outcome;
  Turns turns;
  const std::vector<JobFiles::Part>& parts = job.parts();
  reading_progress.ranks = parts.size();
  ParallelForOnAllCores(parts.size(), [&](size_t i) {
    Turns::Ticket ticket(turns, i);
    // A part with samples is loaded with the other processes of its host.
    const Filter own = OnlyOf(parts[i].rank, filter);
    // Collectives are matched, and steps are numbered, in all of a rank's time.
    Filter all_times = own;
    all_times.window.reset();
    std::optional<Model> whole(in_memory ? in_memory->Of(job.RecordingsFor(parts[i]))
                                         : job.Load(parts[i], all_times));
    RankAnswers answers = Begin(*whole, own, own.rank);
    if (i == 0)
      answers.problems.insert(answers.problems.begin(), job.problems().begin(),
                              job.problems().end());
    const absl::Status status = Answer(*whole, own, questions, answers);
    whole.reset();
    ticket.InTurn([&] {
      if (!outcome || status.ok()) outcome = status;
      take(std::move(answers));
      ++reading_progress.ranks_done;
    });
  });
  reading_progress.ranks = reading_progress.ranks_done = 0;
  return outcome.value_or(absl::OkStatus());
}

absl::Status AskTrace(const Trace& trace, const Filter& filter, const Questions& questions,
                      const std::function<void(RankAnswers)>& take) {
  std::optional<uint32_t> rank;
  bool has_others = false;
  for (const Process& process : trace.processes) {
    if (!filter.Keeps(process)) continue;
    if (process.rank) rank = process.rank;
    has_others = has_others || !process.rank;
  }
  const auto ask = [&](const Filter& own, std::optional<uint32_t> own_rank) {
    RankAnswers answers = Begin(trace, own, own_rank);
    if (own.drops_ranks) answers.problems.clear();  // The rank has told of them.
    absl::Status status = Answer(Model(trace), own, questions, answers);
    take(std::move(answers));
    return status;
  };
  if (!rank || !has_others) return ask(filter, rank);
  const absl::Status of_rank = ask(OnlyOf(rank, filter), rank);
  const absl::Status of_others = ask(OnlyOf(std::nullopt, filter), std::nullopt);
  return of_others.ok() ? of_others : of_rank;
}

JobAnswers::JobAnswers(const Questions& questions) {
  for (const ReportRequest& request : questions.reports) {
    tables_.try_emplace(request.Name(), request.report->reduction);
  }
}

void JobAnswers::Add(RankAnswers answers) {
  std::ranges::move(answers.processes, std::back_inserter(outline_.processes));
  std::ranges::move(answers.problems, std::back_inserter(outline_.file_problems));
  has_events_ = has_events_ || answers.has_events;
  defaults_.insert(answers.default_reports.begin(), answers.default_reports.end());
  for (auto& [name, merged] : tables_) {
    if (const auto own = answers.tables.find(name); own != answers.tables.end())
      merged.Add(answers.rank, own->second);
  }
  if (!tables_.empty()) std::ranges::move(answers.members, std::back_inserter(members_));
  if (answers.diagnosis) diagnosis_.Add(*std::move(answers.diagnosis));
}

const std::shared_ptr<const ranks::Meetings>& JobAnswers::meetings() {
  if (meetings_ != nullptr) return meetings_;
  std::ranges::stable_sort(
      members_, {}, [](const ranks::Member& member) { return member.rank.value_or(UINT32_MAX); });
  return meetings_ = std::make_shared<ranks::Meetings>(std::move(members_));
}

Table JobAnswers::TableOf(const ReportRequest& request, const ReportOptions& options) {
  const Report& report = *request.report;
  return report.Complete(report.reduction == Reduction::kMeetings
                             ? report.compare_ranks(meetings(), options)
                             : MergedTable(tables_.at(request.Name())).Finish(options),
                         outline_);
}

}  // namespace klt::viewer
