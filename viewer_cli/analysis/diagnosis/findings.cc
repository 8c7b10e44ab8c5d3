#include "viewer_cli/analysis/diagnosis/findings.h"

#include <absl/strings/str_cat.h>

#include <array>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer::diagnosis {
namespace {

struct Rule {
  const char* name;
  const char* title;
  std::optional<Claim> (*run)(Case&);
  bool saves_working_time = true;
};

// In the order in which they take idle time: the more specific cause first.
constexpr auto kRules = std::to_array<Rule>({
    {"allocation_in_loop", "Memory is allocated in a loop", AllocationInLoop},
    {"pageable_copy", "Copies use pageable memory", PageableCopy},
    {"small_copies", "Data moves in many small copies", SmallCopies},
    {"gpu_idle", "The GPU waits while the CPU works", GpuIdle},
    {"needless_sync", "The CPU waits for the GPU too often", NeedlessSync},
    {"launch_bound", "Launches cannot keep the GPU busy", LaunchBound},
    {"no_overlap", "Transfers and kernels do not overlap", NoOverlap},
    {"startup_cost", "CUDA is started again and again", RepeatedStartup, false},
    {"startup_cost", "Starting CUDA dwarfs the work", DominantStartup, false},
});
constexpr Rule kStraggler{"straggler_rank", "Ranks wait for a slower one", nullptr};

// A saving matters from a tenth of the working time on. The mean over lanes may be half of that,
// since a fault on one rank holds up all.
constexpr int64_t kLaneShare = 10;
constexpr int64_t kMeanShare = 20;
constexpr int64_t kLeastSavingNs = 1'000'000;
// A saving below this fraction of the start-up hardly matters beside it.
constexpr int64_t kNegligibleShare = 100;

bool Matters(int64_t saved_ns, const Breakdown& breakdown, int64_t share) {
  // A filter may ask for less than a millisecond in all.
  return saved_ns > 0 && saved_ns >= breakdown.working_ns() / share &&
         saved_ns >= std::min(kLeastSavingNs, breakdown.wall_ns() / share);
}

// A rule's claims on all lanes.
struct Claims {
  int64_t saved_ns = 0;
  size_t lanes = 0;
  Claim largest{};
  const Lane* lane = nullptr;  // Of the largest.
  std::optional<Site> site{};
};

std::array<Claims, kRules.size()> RunRules(const Trace& trace, const HostCalls& calls,
                                           std::span<const Lane> lanes) {
  using Outcome = std::pair<std::optional<Claim>, std::optional<Site>>;
  std::vector<std::array<Outcome, kRules.size()>> outcomes(lanes.size());
  ParallelFor(lanes.size(), [&](size_t lane) {
    Case c(trace, calls, lanes[lane]);
    for (size_t i = 0; i < kRules.size(); ++i)
      outcomes[lane][i] = {kRules[i].run(c), c.TakeBlamed()};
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
                                   const Breakdown& mean) {
  const std::optional<double> speedup = Speedup(mean.wall_ns(), saved_ns);
  if (!speedup || !Matters(saved_ns, mean, kMeanShare)) return std::nullopt;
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

// No single run can avoid its first start-up, so that gives way to what can be fixed, and to
// whatever is wrong with a kernel that the user chose to profile.
bool GivesWay(const Finding& startup, const std::vector<Finding>& others) {
  return std::any_of(others.begin(), others.end(), [&](const Finding& other) {
    return (other.kernel && !other.is_from_shape_alone) ||
           other.saved_ns > startup.saved_ns / kNegligibleShare;
  });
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

void AddFaults(std::vector<Finding> faults, std::vector<Finding>& findings) {
  for (Finding& fault : faults) {
    const bool is_first_startup = fault.title == kRules.back().title;
    if (!is_first_startup || !GivesWay(fault, findings)) findings.push_back(std::move(fault));
  }
}

std::vector<Finding> FindFaults(const Trace& trace, const HostCalls& calls,
                                std::span<const Lane> lanes, const Breakdown& mean) {
  std::vector<Finding> findings;
  if (const std::optional<Claim> claim = StragglerRank(trace, lanes)) {
    if (auto finding = MakeFinding(kStraggler, *claim, claim->saved_ns / std::ssize(lanes), mean)) {
      findings.push_back(*std::move(finding));
    }
  }
  const std::array<Claims, kRules.size()> all = RunRules(trace, calls, lanes);
  Symbolizer symbolizer(trace);
  for (size_t i = 0; i < kRules.size(); ++i) {
    const Claims& claims = all[i];
    std::optional<Finding> finding =
        MakeFinding(kRules[i], claims.largest, claims.saved_ns / std::ssize(lanes), mean);
    if (!finding) continue;
    if (lanes.size() > 1) {
      const std::string others =
          claims.lanes > 1 ? absl::StrCat(", and ", NumberText(claims.lanes - 1.0), " more like it")
                           : "";
      finding->evidence = absl::StrCat("On ", claims.lane->name, others, ": ", finding->evidence);
    }
    if (claims.site) finding->source = SourceOf(trace, *claims.site, symbolizer);
    findings.push_back(*std::move(finding));
  }
  return findings;
}

}  // namespace klt::viewer::diagnosis
