#include "viewer_cli/analysis/diagnosis/findings.h"

#include <absl/strings/str_cat.h>

#include <array>
#include <numeric>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer::diagnosis {
namespace {

struct Rule {
  const char* name;
  const char* title;
  std::optional<Claim> (*run)(Case&);
  bool judges_scripts = false;  // The others leave them to the rules in script/.
  bool saves_working_time = true;
  bool speeds_up_kernels = false;
};

// In the order in which they take idle time: the more specific cause first.
constexpr auto kRules = std::to_array<Rule>({
    {.name = "page_migration",
     .title = "Managed memory moves page by page",
     .run = PageMigration,
     .judges_scripts = true,
     .speeds_up_kernels = true},
    {"host_function", "Host functions hold up a stream", HostFunction, true},
    {"repeated_transfers", "The same data is copied again and again", RepeatedTransfers, true},
    {"allocation_in_loop", "Memory is allocated in a loop", AllocationInLoop},
    {"pageable_copy", "Copies use pageable memory", PageableCopy},
    {"small_copies", "Data moves in many small copies", SmallCopies},
    {"gpu_idle", "The GPU waits while the CPU works", GpuIdle},
    {"needless_sync", "The CPU waits for the GPU too often", NeedlessSync},
    {"launch_bound", "Launches cannot keep the GPU busy", LaunchBound},
    {"no_overlap", "Transfers and kernels do not overlap", NoOverlap, true},
    {"startup_cost", "CUDA is started again and again", RepeatedStartup, true, false},
    {"startup_cost", "Starting CUDA dwarfs the work", DominantStartup, false, false},
});

// A saving matters from a tenth of the working time on. The mean over lanes may be half of that,
// since a fault on one rank holds up all.
constexpr int64_t kLaneShare = 10;
constexpr int64_t kMeanShare = 20;
// A saving below this fraction of the start-up hardly matters beside it.
constexpr int64_t kNegligibleShare = 100;

bool Matters(int64_t saved_ns, const Breakdown& breakdown, int64_t share) {
  return saved_ns > 0 && saved_ns >= breakdown.working_ns() / share;
}

// A rule's claims on all lanes.
struct Claims {
  int64_t saved_ns = 0;
  size_t lanes = 0;
  Claim largest{};
  const Lane* lane = nullptr;  // Of the largest.
  std::optional<Site> site{};
};

std::array<Claims, kRules.size()> RunRules(const Model& trace, const HostCalls& calls,
                                           std::span<const Lane> lanes) {
  using Outcome = std::pair<std::optional<Claim>, std::optional<Site>>;
  std::vector<std::array<Outcome, kRules.size()>> outcomes(lanes.size());
  ParallelFor(lanes.size(), [&](size_t lane) {
    Case c(trace, calls, lanes[lane]);
    const int64_t most_ns = MostGainOf(c.lane, lanes);
    for (size_t i = 0; i < kRules.size(); ++i) {
      if (c.lane.shows_script() && !kRules[i].judges_scripts) continue;
      auto& [claim, site] = outcomes[lane][i] = {kRules[i].run(c), c.TakeBlamed()};
      if (claim && kRules[i].saves_working_time && !kRules[i].speeds_up_kernels)
        claim->saved_ns = std::min(claim->saved_ns, most_ns);
    }
  });
  std::array<Claims, kRules.size()> all{};
  for (const Lane& lane : lanes) {
    for (size_t i = 0; i < kRules.size(); ++i) {
      const auto& [claim, site] = outcomes[&lane - lanes.data()][i];
      if (!claim || !Matters(claim->saved_ns, lane.breakdown, kLaneShare)) continue;
      Claims& claims = all[i];
      claims.saved_ns += claim->saved_ns;
      ++claims.lanes;
      if (claim->saved_ns <= claims.largest.saved_ns) continue;
      claims.largest = *claim;
      claims.lane = &lane;
      claims.site = site;
    }
  }
  return all;
}

std::optional<Finding> MakeFinding(const Rule& rule, const Claim& claim, int64_t saved_ns,
                                   const Breakdown& mean, int64_t least_ns) {
  const std::optional<double> speedup = Speedup(mean.wall_ns(), saved_ns);
  if (!speedup || saved_ns < least_ns || !Matters(saved_ns, mean, kMeanShare)) return std::nullopt;
  return Finding{.rule = rule.name,
                 .title = rule.title,
                 .saved_ns = saved_ns,
                 .estimated_speedup = *speedup,
                 .program_speedup = *speedup,
                 .working_speedup =
                     rule.saves_working_time ? Speedup(mean.working_ns(), saved_ns) : std::nullopt,
                 .evidence = claim.evidence,
                 .advice = claim.advice};
}

std::optional<SourceLine> SourceOf(const Trace& trace, const Site& site, Symbolizer& symbolizer) {
  const SourceFrame* frame =
      LaunchingLine(trace, trace.calls[site.call], trace.texts[site.kernel_name], symbolizer);
  return frame != nullptr ? std::optional(SourceLine{frame->file, frame->line}) : std::nullopt;
}

}  // namespace

std::optional<double> Speedup(int64_t time_ns, int64_t saved_ns) {
  if (saved_ns >= time_ns) return std::nullopt;
  return static_cast<double>(time_ns) / static_cast<double>(time_ns - saved_ns);
}

// No single run can avoid its first start-up, so that gives way to what can be fixed, and to
// whatever is wrong with a kernel that the user chose to profile.
bool GivesWay(const Finding& startup, const std::vector<Finding>& others) {
  return startup.title == kRules.back().title &&
         std::any_of(others.begin(), others.end(), [&](const Finding& other) {
           return &other != &startup && ((other.kernel && !other.is_from_shape_alone) ||
                                         other.saved_ns > startup.saved_ns / kNegligibleShare);
         });
}

void AddFaults(Diagnosis faults, Diagnosis& diagnosis) {
  for (Finding& fault : faults.findings) diagnosis.findings.push_back(std::move(fault));
  for (const std::string& note : faults.notes) AddNote(note, diagnosis);
}

Diagnosis FindFaults(const Model& trace, const HostCalls& calls, std::span<const Lane> lanes,
                     const Breakdown& mean, int64_t least_ns) {
  Diagnosis faults;
  const std::array<Claims, kRules.size()> all = RunRules(trace, calls, lanes);
  Symbolizer symbolizer(trace);
  PythonSources sources(trace);
  for (size_t i = 0; i < kRules.size(); ++i) {
    const Claims& claims = all[i];
    std::optional<Finding> finding =
        MakeFinding(kRules[i], claims.largest, claims.saved_ns / std::ssize(lanes), mean, least_ns);
    if (!finding) continue;
    finding->evidence = OnLanes(lanes, *claims.lane, claims.lanes, finding->evidence);
    if (const std::optional<Interval>& example = claims.largest.example; example || claims.site) {
      finding->moment = MomentOf(trace.processes[claims.lane->process],
                                 example ? *example : claims.site->example);
    }
    if (claims.site && claims.site->call != kNoEvent) {
      const uint32_t frame =
          trace.python().SiteOf(trace.calls[claims.site->call].python_stack).line();
      finding->source = frame != 0 ? PythonSourceOf(trace, frame, sources, faults)
                                   : SourceOf(trace, *claims.site, symbolizer);
    }
    faults.findings.push_back(*std::move(finding));
  }
  return faults;
}

void Order(bool puts_kernels_first, std::vector<Finding>& findings) {
  // What was measured comes before what may be so.
  const auto rank = [&](size_t i) {
    const Finding& finding = findings[i];
    return std::tuple(finding.rule == kHungCollective, puts_kernels_first && finding.kernel,
                      !finding.is_from_shape_alone, finding.saved_ns, finding.estimated_speedup);
  };
  std::vector<size_t> waiting(findings.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  std::ranges::stable_sort(waiting, [&](size_t a, size_t b) { return rank(a) > rank(b); });
  std::vector<size_t> places(findings.size(), SIZE_MAX);
  const auto is_placed = [&](size_t i) { return places[i] != SIZE_MAX; };
  // Two findings may hide each other.
  const auto can_come = [&](size_t i) {
    return std::ranges::all_of(findings[i].hidden_by, [&](size_t other) {
      return is_placed(other) || std::ranges::count(findings[other].hidden_by, i) > 0;
    });
  };
  for (auto first = waiting.begin(); first != waiting.end(); ++first) {
    const auto next = std::find_if(first, waiting.end(), can_come);
    if (next != waiting.end()) std::rotate(first, next, next + 1);
    places[*first] = first - waiting.begin();
  }
  std::vector<Finding> ordered;
  for (const size_t i : waiting) {
    Finding& finding = ordered.emplace_back(std::move(findings[i]));
    for (size_t& other : finding.hidden_by) other = places[other];
    std::ranges::sort(finding.hidden_by);
  }
  findings = std::move(ordered);
}

void AddNote(const std::string& note, Diagnosis& diagnosis) {
  if (std::ranges::count(diagnosis.notes, note) == 0) diagnosis.notes.push_back(note);
}

std::optional<SourceLine> PythonSourceOf(const Model& model, uint32_t frame, PythonSources& sources,
                                         Diagnosis& diagnosis) {
  if (frame == 0) return std::nullopt;
  PythonLineText line = sources.LineOf(frame);
  if (!line.problem.empty()) {
    AddNote(absl::StrCat("Some lines are shown without their text: ", line.problem, "."),
            diagnosis);
  }
  const PythonFrame& facts = model.python_frames[frame];
  return SourceLine{model.texts[facts.file], facts.line, std::move(line.text)};
}

std::string OnLanes(std::span<const Lane> lanes, const Lane& lane, size_t count,
                    const std::string& evidence) {
  if (lanes.size() == 1) return evidence;
  const std::string others =
      count > 1 ? absl::StrCat(", and ", NumberText(count - 1.0), " more like it") : "";
  return absl::StrCat("On ", lane.name, others, ": ", evidence);
}

}  // namespace klt::viewer::diagnosis
