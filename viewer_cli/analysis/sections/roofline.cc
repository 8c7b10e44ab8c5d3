#include "viewer_cli/analysis/sections/arithmetic.h"
#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {
namespace {

struct Bandwidth {
  std::string name;
  std::string key;
  NamedAmount achieved;
  Amount peak;
};

// L1's bytes are those of global and local loads, without shared memory, and L2's are those that it
// sends. Chips after Hopper can count neither.
std::vector<Bandwidth> Bandwidths(const LaunchValues& values) {
  const auto level = [&](const char* name, const char* key, const std::string& stem,
                         const std::string& unit) {
    return Bandwidth{
        name, key, values.Find(stem + ".sum.per_second"),
        values[stem + ".sum.peak_sustained"] * values[unit + "__cycles_elapsed.avg.per_second"]};
  };
  return {level("L1", "l1", "derived__l1tex__lsu_writeback_bytes_mem_lgds", "l1tex"),
          level("L2", "l2", "derived__lts__lts2xbar_bytes", "lts"),
          level("DRAM", "dram", "dram__bytes", "dram")};
}

// Nsight Compute has no names for these.
Figure Own(const std::string& label, const std::string& key, const char* unit, Amount amount,
           const char* meaning) {
  return {{"kernelight__" + key, unit, amount}, label, meaning};
}

FigureGroup RateGroup(const Arithmetic& kind) {
  return {.title = kind.name,
          .figures = {
              Own("Achieved", kind.key + "_ops.per_second", "op/s", kind.achieved,
                  "A multiply-add counts as two operations."),
              Own("Peak", kind.key + "_ops.peak_per_second", "op/s", kind.peak,
                  "At the clock that was measured."),
              Own("Share of the peak", kind.key + "_ops.pct", "%", kind.achieved / kind.peak * 100,
                  "Above 70% is good for a kernel that arithmetic limits.")}};
}

}  // namespace

Section RooflineSection(const LaunchValues& values) {
  const std::vector<Arithmetic> kinds = KindsOfArithmetic(values);
  Section section;
  const Arithmetic* chief = &kinds.front();
  for (const Arithmetic& kind : kinds) {
    if (IsIncidental(kind, values)) continue;
    if (kind.share_of_peak() > chief->share_of_peak()) chief = &kind;
    if (&kind == &kinds.front() || kind.achieved.is_positive())
      section.groups.push_back(RateGroup(kind));
  }
  Roofline chart{chief->name, chief->achieved.value, chief->peak.value};
  for (const Bandwidth& level : Bandwidths(values)) {
    const Amount intensity = chief->achieved / level.achieved.amount;
    section.groups.push_back(
        {.title = chief->name + " against " + level.name,
         .figures = {
             {level.achieved, "Bandwidth",
              "What the kernel moved through this level. Near the peak, the level is the limit."},
             Own("Peak", level.key + "_bytes.peak_per_second", "byte/s", level.peak,
                 "At the clock that was measured."),
             Own("Arithmetic intensity", level.key + "_intensity", "op/byte", intensity,
                 "Operations for each byte moved. Good when above the ridge; reuse raises it."),
             Own("Ridge", level.key + "_ridge", "op/byte", chief->peak / level.peak,
                 "The intensity under which this level cannot feed the arithmetic.")}});
    if (level.peak.is_positive()) {
      chart.levels.push_back({level.name, level.peak.value,
                              intensity.is_positive() ? intensity.optional() : std::nullopt});
    }
  }
  // Without the other kinds' counts, FP32 may be a trifle beside the kernel's real arithmetic.
  const bool knows_all = kinds[1].achieved.presence != Presence::kNotCollected;
  if (!knows_all && chief == &kinds.front())
    section.notes.emplace_back("Only FP32 was counted: not FP64, FP16 or tensor operations.");
  if (HasUncountedTensorWork(values)) {
    section.notes.emplace_back("The tensor pipe is busy with work that is not in these figures.");
  } else if (chief->share_of_peak() > 0 && !chart.levels.empty()) {
    section.roofline = chart;
  }
  if (chief->may_be_sparse_peak) {
    section.notes.emplace_back(
        "The tensor peak is CUPTI's, and may hold only for sparse matrices.");
  }
  return section;
}

}  // namespace klt::viewer
