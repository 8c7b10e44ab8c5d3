#include "viewer_cli/analysis/diagnosis/job/job_diagnosis.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <iterator>
#include <map>

#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/diagnosis/job/merged_findings.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

template <typename Item>
std::vector<Item> Gather(std::vector<RankDiagnosis>& parts,
                         std::vector<Item> RankDiagnosis::*list) {
  std::vector<Item> all;
  for (RankDiagnosis& part : parts) std::ranges::move(part.*list, std::back_inserter(all));
  return all;
}

// No more than tells each from the others.
void NameGpus(std::vector<GpuBreakdown>& gpus) {
  std::map<std::optional<uint32_t>, std::map<uint32_t, size_t>> by_rank;  // And by pid.
  for (const GpuBreakdown& gpu : gpus) ++by_rank[gpu.rank][gpu.pid];
  for (GpuBreakdown& gpu : gpus) {
    std::map<uint32_t, size_t>& processes = by_rank[gpu.rank];
    gpu.name = gpu.rank && processes.size() == 1 ? absl::StrCat("rank ", *gpu.rank)
                                                 : absl::StrCat("process ", gpu.pid);
    if (processes[gpu.pid] > 1) absl::StrAppend(&gpu.name, " GPU ", gpu.device);
  }
}

int64_t CpuTime(const GpuBreakdown& gpu) {
  return gpu.breakdown[Part::kCpu] + gpu.breakdown[Part::kUnknown];
}

// By member: the CPU's time that made the other ranks wait.
void AddStraggling(const Job& job, const std::vector<Waits>& circle, std::vector<int64_t>& all_ns) {
  const Waits& fastest = *std::ranges::max_element(circle, {}, &Waits::ns);
  for (const Waits& each : circle) {
    all_ns[each.member] =
        std::clamp<int64_t>(CpuTime(job.gpus[each.member]) - CpuTime(job.gpus[fastest.member]), 0,
                            fastest.ns - each.ns);
  }
}

// A rank by itself takes a wait for others, and what they wait for, to be idle time like any other.
void ReviseIdleTime(std::span<const GpuBreakdown> gpus, std::span<const int64_t> straggling_ns,
                    RankDiagnosis& part) {
  int64_t waiting_ns = 0;
  int64_t late_ns = 0;
  for (size_t i = 0; i < gpus.size(); ++i) {
    waiting_ns += gpus[i].breakdown[Part::kOtherRank] / std::ssize(gpus);
    late_ns += straggling_ns[i] / std::ssize(gpus);
  }
  const auto idle = std::ranges::find(part.own.findings, "gpu_idle", &Finding::rule);
  if (idle == part.own.findings.end() || waiting_ns + late_ns == 0) return;
  const int64_t whole_ns = idle->saved_ns;
  for (const auto& [ns, words] : {std::pair(waiting_ns, " Waits for other ranks make up "),
                                  {late_ns, " straggler_rank counts "}}) {
    if (ns <= whole_ns / 10) continue;
    absl::StrAppend(&idle->evidence, words, DurationText(1.0 * std::min(ns, whole_ns)), " of it.");
    idle->saved_ns -= ns;
  }
  SetSpeedups(part.own.breakdown, /*saves_working_time=*/true, *idle);
  const int64_t least_ns = std::max(part.least_ns, part.own.breakdown.working_ns() / 10);
  DropFindings([&](const Finding& each) { return &each == &*idle && each.saved_ns < least_ns; },
               part.own.findings);
}

// The findings with the share of the working time that each must save, as its inverse.
using JobFindings = std::vector<std::pair<Finding, int64_t>>;

// Each cycle of a profiler is a circle of its own, whose saving is only a part of the job's.
Finding Joined(const std::vector<Finding>& alike) {
  Finding joined = *std::ranges::max_element(alike, {}, &Finding::saved_ns);
  joined.saved_ns = 0;
  for (const Finding& each : alike) joined.saved_ns += each.saved_ns;
  if (alike.size() > 1) {
    absl::StrAppend(&joined.evidence, " These figures are of one of ", alike.size(),
                    " profiler cycles or groups of ranks that have this finding.");
  }
  return joined;
}

JobFindings JudgeRanks(const Job& job, const std::vector<std::vector<Waits>>& circles,
                       std::vector<std::string>& notes) {
  std::map<std::pair<std::vector<uint32_t>, std::string>, std::vector<Finding>> stragglers;
  for (const std::vector<Waits>& circle : circles) {
    std::vector<std::string> own_notes;
    if (auto finding = StragglerRank(job, circle, own_notes)) {
      // Where no rank is named, the advice says which process is to blame, if any.
      stragglers[{finding->ranks, finding->ranks.empty() ? finding->advice : ""}].push_back(
          *finding);
    }
    if (notes.empty()) notes = std::move(own_notes);
  }
  JobFindings findings;
  for (const auto& [blamed, alike] : stragglers) findings.emplace_back(Joined(alike), 20);
  if (auto finding = ExposedCommunication(job)) findings.emplace_back(*std::move(finding), 10);
  for (Finding& finding : SlowCommunicators(job)) findings.emplace_back(std::move(finding), 50);
  for (std::string& note : job.meetings.Notes()) notes.push_back(std::move(note));
  return findings;
}

// The lanes of all parts have their place in `whole`.
JobFindings CompareRanks(std::vector<RankDiagnosis>& parts, const LastEnds& last_ends,
                         Diagnosis& whole, std::vector<std::string>& notes) {
  const ranks::Meetings meetings(Gather(parts, &RankDiagnosis::members));
  const std::vector<Costs> costs = Gather(parts, &RankDiagnosis::costs);
  if (costs.size() != whole.gpus.size()) return {};
  const Job job{meetings, SumUpTraffic(meetings), whole.gpus, costs};
  std::vector<std::vector<Waits>> circles = WaitsInCollectives(job);
  if (job.traffic.empty()) {
    circles = {WaitsOnCpus(job, Gather(parts, &RankDiagnosis::cpu_meetings), last_ends)};
    if (circles.front().empty()) return {};
  }
  std::vector<int64_t> straggling_ns(costs.size());
  for (const std::vector<Waits>& circle : circles) AddStraggling(job, circle, straggling_ns);
  size_t first = 0;
  for (RankDiagnosis& part : parts) {
    const size_t lanes = part.own.gpus.size();
    ReviseIdleTime(std::span(whole.gpus).subspan(first, lanes),
                   std::span(straggling_ns).subspan(first, lanes), part);
    first += lanes;
  }
  return JudgeRanks(job, circles, notes);
}

// A merged finding saves the mean over all ranks. If it is the reason why the others wait, they all
// save what its own ranks do. A process without a rank saves nothing.
void CreditCause(const Finding& straggler, Diagnosis& whole) {
  const int64_t of_ranks = std::ranges::count_if(
      whole.gpus, [](const GpuBreakdown& gpu) { return gpu.rank.has_value(); });
  for (Finding& each : whole.findings) {
    if (each.ranks.empty() || each.ranks != straggler.ranks || !each.source || !straggler.source ||
        each.source->file != straggler.source->file ||
        each.source->line != straggler.source->line) {
      continue;
    }
    const int64_t own_ns = each.saved_ns * of_ranks / std::ssize(each.ranks);
    each.saved_ns = std::max(each.saved_ns, std::min(own_ns, straggler.saved_ns));
    SetSpeedups(whole.breakdown, each.working_speedup.has_value(), each);
  }
}

Diagnosis Join(std::vector<RankDiagnosis>& parts, const LastEnds& last_ends) {
  Diagnosis whole;
  std::vector<double> steps;
  for (const RankDiagnosis& part : parts) {
    whole.gpus.insert(whole.gpus.end(), part.own.gpus.begin(), part.own.gpus.end());
    steps.insert(steps.end(), part.own.gpus.size(), part.own.steps);
  }
  if (parts.size() > 1) NameGpus(whole.gpus);
  std::vector<std::string> notes;
  JobFindings of_job = CompareRanks(parts, last_ends, whole, notes);
  whole.breakdown = MeanBreakdown(whole.gpus);
  whole.steps = parts.size() > 1 ? CommonSteps(steps) : steps.front();
  if (parts.size() > 1) {
    MergeFindings(parts, whole);
  } else {
    Diagnosis& own = parts.front().own;
    whole.findings = std::move(own.findings);
    whole.sound_kernels = std::move(own.sound_kernels);
    whole.notes = std::move(own.notes);
  }
  const int64_t working_ns = whole.breakdown.working_ns();
  for (auto& [finding, share] : of_job) {
    finding.saved_ns = std::min(finding.saved_ns / std::ssize(whole.gpus), working_ns * 99 / 100);
    SetSpeedups(whole.breakdown, /*saves_working_time=*/true, finding);
    if (finding.rule == "straggler_rank") CreditCause(finding, whole);
    if (finding.saved_ns >= std::max({parts.front().least_ns, working_ns / share, int64_t{1}}))
      whole.findings.push_back(std::move(finding));
  }
  DropFindings([&](const Finding& each) { return GivesWay(each, whole.findings); }, whole.findings);
  if (whole.gpus.size() > 1) {
    whole.notes.insert(
        whole.notes.begin(),
        absl::StrCat("Times are means over ", NumberText(1.0 * whole.gpus.size()),
                     " GPUs or processes. ", whole.gpus.front().rank ? "--rank" : "--pid",
                     " and --device select one."));
  }
  whole.notes.insert(whole.notes.end(), notes.begin(), notes.end());
  return whole;
}

}  // namespace

std::vector<uint32_t> Job::RanksOf(std::span<const size_t> some) const {
  std::vector<uint32_t> numbers;
  for (const size_t i : some) {
    if (members()[i].rank) numbers.push_back(*members()[i].rank);
  }
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<SourceLine> SourceOf(const ranks::Line& line) {
  if (line.place.empty()) return std::nullopt;
  return SourceLine{line.file, line.number, line.text};
}

void JobDiagnosis::Add(RankDiagnosis part) {
  for (size_t i = 0; i < part.members.size(); ++i) {
    last_ends_.Add(part.members[i], part.cpu_meetings[i]);
  }
  parts_.push_back(std::move(part));
}

Diagnosis JobDiagnosis::Finish() && {
  std::ranges::stable_sort(
      parts_, {}, [](const RankDiagnosis& part) { return part.rank.value_or(UINT32_MAX); });
  std::optional<Finding> hang = HungCollective(Gather(parts_, &RankDiagnosis::endings));
  const bool puts_kernels_first = parts_.front().puts_kernels_first;
  Diagnosis whole{.notes = parts_.front().own.notes};
  std::erase_if(parts_, [](const RankDiagnosis& part) { return part.own.gpus.empty(); });
  if (!parts_.empty()) whole = Join(parts_, last_ends_);
  if (hang) whole.findings.push_back(*std::move(hang));
  Order(puts_kernels_first, whole.findings);
  return whole;
}

}  // namespace klt::viewer::diagnosis
