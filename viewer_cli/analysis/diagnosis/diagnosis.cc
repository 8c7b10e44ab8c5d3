#include "viewer_cli/analysis/diagnosis/diagnosis.h"

#include <absl/strings/str_cat.h>

#include <numeric>

#include "viewer_cli/analysis/diagnosis/attribution.h"
#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/diagnosis/job/facts.h"
#include "viewer_cli/analysis/diagnosis/job/job_diagnosis.h"
#include "viewer_cli/analysis/diagnosis/kernels/kernel_findings.h"
#include "viewer_cli/analysis/diagnosis/script/other_loops.h"
#include "viewer_cli/analysis/diagnosis/script/script_findings.h"
#include "viewer_cli/analysis/diagnosis/steady_steps.h"
#include "viewer_cli/analysis/diagnosis/unrecorded_work.h"
#include "viewer_cli/analysis/diagnosis/wall_time.h"
#include "viewer_cli/analysis/ranks/alike.h"
#include "viewer_cli/model/graph_samples.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kLeastSavingNs = 1'000'000;
constexpr size_t kMostEstimatedNodes = 10'000'000;  // About 1 GB.

std::string WhyNothing(const Trace& trace, const Focus& focus) {
  if (focus.is_one_capture) {
    return "This instance of the range captured its work into a CUDA graph, and nothing ran in it. "
           "Leave the number out of --nvtx, to diagnose the graph's nodes where they ran.";
  }
  const auto any_process = [&](const auto& holds) {
    return std::any_of(trace.processes.begin(), trace.processes.end(), holds);
  };
  if (any_process([](const Process& process) {
        return process.counts.kernels + process.counts.transfers > process.counts.untimed;
      })) {
    return "No GPU work passes these filters. Try without them.";
  }
  if (any_process([](const Process& process) { return process.counts.untimed > 0; })) {
    return "None of the GPU work in this trace has times.";
  }
  if (HasOtherWork(trace)) {
    return "This trace has no kernel, copy or memset. `kernelight stats` shows its other work.";
  }
  if (any_process([](const Process& process) { return process.info.has_windows; })) {
    return "No GPU work was submitted while the capture was on. Check --delay, --duration and "
           "--capture-range.";
  }
  return "This trace has no GPU work: no kernel, copy or memset was recorded.";
}

void NoteUnrecordedWork(const Trace& trace, const std::vector<Lane>& lanes,
                        std::vector<std::string>& notes) {
  uint64_t lost_launches = 0;
  bool has_backlog = false;
  bool lacks_work = false;
  for (const Lane& lane : lanes) {
    lost_launches += lane.lost_launches;
    has_backlog = has_backlog || lane.breakdown[Part::kUnrecorded] > 0;
    lacks_work = lacks_work || LacksGpuWork(trace.processes[lane.process]);
  }
  if (lacks_work) {
    notes.emplace_back(
        "The program has work that could not be recorded, so the GPU may have been busy in what "
        "shows as idle time. `kernelight info` says which work.");
  } else if (lost_launches > 0) {
    notes.push_back(absl::StrCat("The trace lacks the kernels of ",
                                 CountOf(lost_launches, "launch", "launches"),
                                 ". The time in which they may have run does not count as idle."));
  } else if (has_backlog) {
    notes.emplace_back(
        "The trace lacks the work that was queued when the recording began. The time for which "
        "that held up the first recorded work does not count as idle.");
  }
}

std::vector<std::string> Notes(const Model& trace, const std::vector<Lane>& lanes,
                               const Focus& focus) {
  bool has_replayed = false;
  bool has_untimed = false;
  bool has_whole_graphs = false;
  for (const GpuWork& work : trace.work) {
    has_replayed = has_replayed || work.timing == Timing::kReplayed;
    has_untimed = has_untimed || work.timing == Timing::kUntimed;
    has_whole_graphs = has_whole_graphs || trace.IsWholeGraph(work);
  }
  std::vector<std::string> notes;
  if (focus.range && focus.range->has_name) {
    notes.emplace_back(
        "Wall time is that of the NVTX ranges and the work submitted in them, less the time that "
        "the GPU spent on other work.");
  }
  if (!focus.kernels.empty()) {
    notes.emplace_back(
        "Wall time runs from the first launch that -k selects to the end of the last, with all the "
        "work in between. In a loop, it has whole steps.");
  }
  if (std::any_of(lanes.begin(), lanes.end(), [](const Lane& lane) { return !lane.has_calls; })) {
    notes.emplace_back(
        "CUDA calls were not recorded, so the causes of idle time are unknown, and needless_sync "
        "and allocation_in_loop cannot be told. Record with --trace cuda,nvtx.");
  }
  if (has_replayed) {
    notes.emplace_back(
        "Replays for counters are taken out, but they drain the GPU and stop all overlap. For the "
        "program's own idle time, record without counters.");
  }
  if (has_untimed &&
      std::ranges::max_element(lanes, {}, &Lane::lost_launches)->lost_launches == 0) {
    notes.emplace_back("Some GPU work has no times, and shows as idle time.");
  }
  NoteUnrecordedWork(trace, lanes, notes);
  if (has_whole_graphs) {
    notes.emplace_back(
        "CUDA graphs were traced whole, so their copies, communication and gaps count as kernels.");
  }
  return notes;
}

void NoteEstimates(const Model& trace, const GraphEstimates& estimates,
                   const std::vector<Lane>& lanes, std::vector<std::string>& notes) {
  notes.push_back(estimates.Sentence() + " The time of each launch is measured.");
  if (!GraphEstimates(trace).empty()) {
    notes.emplace_back(
        "The run is too long to estimate all of them, so the gains inside graphs count only the "
        "latest. Choose a part with --time.");
  }
  if (std::ranges::any_of(lanes, &Lane::communicates)) {
    notes.emplace_back(
        "Inside graphs, waits for other ranks show only in the launches that were traced by node. "
        "To look for a straggler, record with --cuda-graph-trace node.");
  }
}

// When ranks meet cannot be estimated, so that comes from `measured`.
void KeepForJob(const Model& trace, const Model& measured, const HostCalls& calls,
                const std::vector<Lane>& lanes, bool has_other_ranks, RankDiagnosis& part) {
  const std::vector<Collective> collectives = FindCollectives(measured);
  const bool has_peers = has_other_ranks || lanes.size() > 1;
  if (collectives.empty() && !has_peers) return;
  std::vector<ranks::Place> places;
  places.reserve(lanes.size());
  for (const Lane& lane : lanes) places.push_back({lane.process, lane.device, &lane.wall});
  part.members = ranks::FindMembers(measured, collectives, places);
  part.costs = has_peers ? FindCosts(trace, calls, lanes) : std::vector<Costs>(lanes.size());
  part.cpu_meetings = FindCpuMeetings(trace, lanes);
  if (!trace.window) part.endings = FindEndings(measured, collectives);
}

}  // namespace

Breakdown MeanBreakdown(const std::vector<GpuBreakdown>& gpus) {
  Breakdown mean;
  for (const PartInfo& info : kParts) {
    double sum_ns = 0;
    for (const GpuBreakdown& gpu : gpus) sum_ns += static_cast<double>(gpu.breakdown[info.part]);
    mean[info.part] = static_cast<int64_t>(sum_ns / static_cast<double>(gpus.size()));
  }
  return mean;
}

std::vector<GpuBreakdown> GpusToShow(const Diagnosis& diagnosis) {
  constexpr size_t kWidestName = 18;
  if (diagnosis.gpus.size() == 1) return {};
  if (diagnosis.gpus.size() <= ranks::kMostSingleRanks) return diagnosis.gpus;
  std::vector<std::vector<double>> times;
  for (const GpuBreakdown& gpu : diagnosis.gpus) {
    const Breakdown& own = gpu.breakdown;
    times.push_back({1.0 * own[Part::kKernels], 1.0 * own[Part::kCommunication],
                     1.0 * own.Of(Group::kIdle), 1.0 * own.working_ns()});
  }
  std::vector<GpuBreakdown> shown;
  for (const std::vector<size_t>& group : ranks::GroupAlike(times)) {
    std::vector<GpuBreakdown> gpus;
    std::vector<uint32_t> numbers;
    for (const size_t i : group) {
      gpus.push_back(diagnosis.gpus[i]);
      if (gpus.back().rank) numbers.push_back(*gpus.back().rank);
    }
    std::string name = gpus.size() == 1 ? gpus.front().name : RanksText(numbers);
    if (gpus.size() > 1 && (numbers.size() < gpus.size() || name.size() > kWidestName))
      name = NumberText(1.0 * gpus.size()) + (numbers.empty() ? " GPUs" : " ranks");
    shown.push_back({.name = name, .breakdown = MeanBreakdown(gpus)});
  }
  return shown;
}

double CommonSteps(const std::vector<double>& steps) {
  const auto [fewest, most] = std::ranges::minmax(steps);
  if (fewest == 0 || most > 1.1 * fewest + 1) return 0;
  return std::accumulate(steps.begin(), steps.end(), 0.0) / static_cast<double>(steps.size());
}

Filter Around(Filter filter) {
  filter.kernel.clear();
  filter.range.clear();
  filter.steps.reset();
  return filter;
}

absl::StatusOr<Diagnosis> Diagnose(const Model& trace, const Filter& filter) {
  absl::StatusOr<RankDiagnosis> part = DiagnoseRank(trace, filter, /*has_other_ranks=*/false);
  if (!part.ok()) return part.status();
  JobDiagnosis job;
  job.Add(*std::move(part));
  return std::move(job).Finish();
}

absl::StatusOr<RankDiagnosis> DiagnoseRank(const Model& measured, const Filter& filter,
                                           bool has_other_ranks) {
  const GraphEstimates estimates(measured);
  std::optional<Model> estimated;
  if (!estimates.empty()) estimated = WithEstimatedNodes(measured, estimates, kMostEstimatedNodes);
  const Model& trace = estimated ? *estimated : measured;
  const CallRoles roles(trace);
  const absl::StatusOr<Focus> focus = FindFocus(trace, roles, filter);
  if (!focus.ok()) return focus.status();
  std::vector<Lane> lanes;
  std::unique_ptr<const HostCalls> calls;
  InParallel({[&] { lanes = FindLanes(trace, roles); },
              [&] { calls = std::make_unique<HostCalls>(trace, roles); }, [&] { trace.steps(); }});
  const ProfilerTime profiler(trace);
  const Steps& steps = trace.steps();
  ParallelFor(lanes.size(), [&](size_t i) {
    Lane& lane = lanes[i];
    FindWallTime(trace, *focus, profiler, lane);
    if (lane.wall.length() == 0) return;
    lane.has_managed_memory = UsesManagedMemory(trace, *calls, lane);
    FindUnrecordedWork(trace, roles, *calls, lane);
    const Loop* loop = LoopOf(steps, lane);
    if (loop != nullptr) NarrowToSteps(trace, *loop, *calls, lane);
    AttributeTime(trace, *calls, lane);
    if (loop != nullptr) lane.steps = CountSteps(*focus, *loop, lane);
  });
  std::erase_if(lanes, [](const Lane& lane) { return lane.wall.length() == 0; });
  // A filter may ask for less than a millisecond in all.
  const bool is_narrowed = trace.window || focus->range || !focus->kernels.empty();
  const int64_t least_ns = is_narrowed ? 0 : kLeastSavingNs;
  RankDiagnosis part{.least_ns = least_ns, .puts_kernels_first = !filter.kernel.empty()};
  KeepForJob(trace, measured, *calls, lanes, has_other_ranks, part);
  Diagnosis& diagnosis = part.own;
  if (lanes.empty()) {
    diagnosis.notes = {WhyNothing(trace, *focus)};
    return part;
  }
  std::vector<double> steps_of_lanes;
  for (const Lane& lane : lanes) {
    const Process& process = trace.processes[lane.process];
    diagnosis.gpus.push_back(
        {lane.name, process.info.pid, lane.device, process.rank, lane.breakdown});
    steps_of_lanes.push_back(lane.steps);
  }
  diagnosis.steps = CommonSteps(steps_of_lanes);
  const Breakdown mean = diagnosis.breakdown = MeanBreakdown(diagnosis.gpus);
  Diagnosis faults;
  InParallel({[&] { faults = FindFaults(trace, *calls, lanes, mean, least_ns); },
              [&] {
                diagnosis.notes = Notes(trace, lanes, *focus);
                if (estimated) NoteEstimates(trace, estimates, lanes, diagnosis.notes);
                DiagnoseScript(trace, *calls, lanes, least_ns, diagnosis);
                if (!is_narrowed) DiagnoseOtherLoops(trace, *calls, lanes.front(), diagnosis);
                DiagnoseKernels(trace, lanes, focus->kernels, diagnosis);
              }});
  AddFaults(std::move(faults), diagnosis);
  return part;
}

}  // namespace klt::viewer::diagnosis
