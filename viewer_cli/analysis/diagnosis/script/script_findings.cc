#include "viewer_cli/analysis/diagnosis/script/script_findings.h"

#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/diagnosis/script/ranking.h"

namespace klt::viewer::diagnosis {
namespace {

// Each prediction goes through all of a schedule, so a long run is judged by its end.
constexpr size_t kMostJobs = 200'000;
constexpr size_t kFewestJobsOfLane = 20'000;

// The same mistake on all lanes.
struct Merged {
  const Mistake* largest = nullptr;
  size_t lane = 0;  // Of the largest.
  size_t lanes = 0;
  int64_t saved_ns = 0;
  int64_t saved_alone_ns = 0;
  int64_t saved_before_ns = 0;
  std::optional<size_t> place{};  // Among the findings.
};

}  // namespace

void DiagnoseScript(const Model& model, const HostCalls& calls, std::span<const Lane> lanes,
                    int64_t least_ns, Diagnosis& diagnosis) {
  const ScriptFacts facts(model);
  std::vector<std::vector<Mistake>> mistakes(lanes.size());
  ParallelFor(lanes.size(), [&](size_t i) {
    mistakes[i] = FindMistakes(model, calls, facts, lanes[i],
                               std::max(kMostJobs / lanes.size(), kFewestJobsOfLane));
    const int64_t most_ns = MostGainOf(lanes[i], lanes);
    for (Mistake& mistake : mistakes[i]) {
      if (std::ranges::any_of(mistake.suspect.change.edits, &Change::Edit::gpu_ns)) continue;
      mistake.saved_ns = std::min(mistake.saved_ns, most_ns);
      mistake.saved_alone_ns = std::min(mistake.saved_alone_ns, most_ns);
    }
  });
  using Key = std::tuple<std::string_view, uint32_t, uint32_t, size_t>;
  std::map<Key, Merged> merged;
  std::vector<std::vector<Merged*>> by_lane(lanes.size());
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    std::map<Key, size_t> seen;
    for (const Mistake& mistake : mistakes[lane]) {
      const PythonFrame& frame = model.python_frames[mistake.suspect.source];
      Key key{mistake.suspect.title, frame.file, frame.line, 0};
      std::get<3>(key) = seen[key]++;
      Merged& all = *by_lane[lane].emplace_back(&merged[key]);
      ++all.lanes;
      all.saved_ns += mistake.saved_ns / std::ssize(lanes);
      all.saved_alone_ns += mistake.saved_alone_ns / std::ssize(lanes);
      all.saved_before_ns += mistake.saved_before_ns / std::ssize(lanes);
      if (all.largest != nullptr && all.largest->saved_ns >= mistake.saved_ns) continue;
      all.largest = &mistake;
      all.lane = lane;
    }
  }

  // Other ranks wait for the slowest, so the mean may be less than what a lane must save.
  constexpr int64_t kLeastMeanShare = 1000;
  const Breakdown& mean = diagnosis.breakdown;
  PythonSources sources(model);
  for (auto& [key, all] : merged) {
    if (all.saved_ns < std::max(least_ns, mean.working_ns() / kLeastMeanShare)) continue;
    // The schedule is a model, and may be a little longer than the time that it stands for.
    const int64_t most_ns = mean.working_ns() * 99 / 100;
    const int64_t saved_ns = std::min(all.saved_ns, most_ns);
    const int64_t before_ns = std::min(all.saved_before_ns, most_ns - saved_ns);
    const Suspect& suspect = all.largest->suspect;
    const double speedup = Speedup(mean.wall_ns() - before_ns, saved_ns).value_or(1);
    Finding finding{.rule = suspect.rule,
                    .title = suspect.title,
                    .saved_ns = saved_ns,
                    .estimated_speedup = speedup,
                    .program_speedup = speedup,
                    .working_speedup = Speedup(mean.working_ns() - before_ns, saved_ns),
                    .evidence = OnLanes(lanes, lanes[all.lane], all.lanes, suspect.evidence),
                    .advice = suspect.advice,
                    .source = PythonSourceOf(model, suspect.source, sources, diagnosis),
                    .is_predicted = true,
                    .saved_alone_ns = std::min(all.saved_alone_ns, saved_ns)};
    if (const std::optional<Interval>& example = all.largest->example) {
      finding.moment = MomentOf(model.processes[lanes[all.lane].process], *example);
    }
    for (const uint32_t frame : suspect.related) {
      if (auto line = PythonSourceOf(model, frame, sources, diagnosis)) {
        finding.related.push_back(*std::move(line));
      }
    }
    all.place = diagnosis.findings.size();
    diagnosis.findings.push_back(std::move(finding));
  }
  for (const auto& [key, all] : merged) {
    for (const size_t other : all.largest->hidden_by) {
      const std::optional<size_t> place = by_lane[all.lane][other]->place;
      if (all.place && place) diagnosis.findings[*all.place].hidden_by.push_back(*place);
    }
  }
}

}  // namespace klt::viewer::diagnosis
