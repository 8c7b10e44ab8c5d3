#include "viewer_cli/analysis/sections/summary.h"

#include <array>
#include <cmath>

#include "viewer_cli/analysis/counters/verdict.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

std::string Percent(std::optional<double> value) {
  return NumberText(std::round(value.value_or(0))) + "%";
}

// Other chips have parts that are not collected, so the first is named only if it explains the
// whole.
void AddBusiestPart(const FigureGroup& parts, double whole, LaunchSummary& summary) {
  const Figure& first = parts.figures.front();
  if (first.amount.is_present() && first.amount.value >= kShareThatExplains * whole) {
    summary.cause = first.label;
    summary.text += " Busiest part: " + first.label + ", at " + Percent(first.amount.value) + ".";
  }
}

void AddLongestStall(const LaunchValues& values, LaunchSummary& summary) {
  const Amount total = values["smsp__average_warp_latency_per_inst_issued.ratio"];
  for (const Figure& stall : StallReasons(values).figures) {
    const Amount share = stall.amount / total * 100;
    if (!share.is_positive() || stall.metric.find("selected") != std::string::npos) continue;
    summary.cause = stall.label;
    summary.text += " Longest stall: " + stall.label + ", " + Percent(share.value) +
                    " of a warp's time. " + stall.meaning;
    return;
  }
}

void Explain(const std::string& verdict, const KernelLoad& load, const LaunchValues& values,
             LaunchSummary& summary) {
  const std::string loads = "compute is at " + Percent(load.compute) +
                            " of its peak, and memory at " + Percent(load.memory) + ".";
  if (verdict == "too small") {
    const std::string grid =
        load.blocks_per_sm < 1.0
            ? " The grid has blocks for " + NumberText(values["launch__grid_size"].value) + " of " +
                  NumberText(values["launch__sm_count"].value) + " SMs."
            : " The grid has " + Percent(load.share_of_thread_slots.value_or(0) * 100) +
                  " of the threads that the GPU can hold.";
    summary.text = "Too small for this GPU: " + loads + grid +
                   " Give a launch more work, or fuse it with others.";
  } else if (verdict == "latency") {
    summary.text = "Bound by latency: " + loads;
    AddLongestStall(values, summary);
  } else if (verdict.starts_with("memory")) {
    summary.text = "Bound by " + verdict + ": " + loads;
    AddBusiestPart(MemoryBreakdown(values), load.memory.value_or(0), summary);
  } else if (verdict == "tensor") {
    summary.cause = "Tensor pipe";
    summary.text = "Bound by compute (tensor cores): " + loads;
  } else {
    summary.text = "Bound by compute: " + loads;
    AddBusiestPart(ComputeBreakdown(values), load.compute.value_or(0), summary);
  }
}

void AddL2Fit(const LaunchValues& values, LaunchSummary& summary) {
  const Amount bytes = values["dram__bytes_read.sum"] + values["dram__bytes_write.sum"];
  const Amount size = values["device__attribute_l2_cache_size"];
  const Amount hits = values["lts__t_sector_hit_rate.pct"];
  if (!(bytes + size + hits).is_present()) return;
  const std::string l2 =
      " in L2 (" + BytesText(size.value) + "): DRAM moved " + BytesText(bytes.value) + ".";
  switch (FitInL2(bytes.value, size.value, hits.value)) {
    case L2Fit::kFitted:
      summary.fitted_in_l2 = "yes";
      summary.cache_text = "The data fitted" + l2 +
                           " Caches were warm; with cold ones, as Nsight Compute has by default, "
                           "it would move more.";
      break;
    case L2Fit::kPartly:
      summary.fitted_in_l2 = "partly";
      summary.cache_text = "Only part of the data stayed" + l2;
      break;
    case L2Fit::kExceeded:
      summary.fitted_in_l2 = "no";
      summary.cache_text = "The data did not fit" + l2;
  }
}

// After a flush, all that the kernel reads comes from DRAM, and what it writes may stay in L2.
void AddColdL2Fit(const LaunchValues& values, LaunchSummary& summary) {
  summary.cache_text = "Caches were flushed before each pass.";
  const Amount bytes = values["dram__bytes_read.sum"] + values["dram__bytes_write.sum"];
  const Amount size = values["device__attribute_l2_cache_size"];
  if (!(bytes + size).is_present()) return;
  const bool fits = FitInL2(bytes.value, size.value, 0) != L2Fit::kExceeded;
  summary.fitted_in_l2 = fits ? "yes" : "no";
  summary.cache_text += " DRAM moved " + BytesText(bytes.value) + ", which " +
                        (fits ? "fits in" : "is too much to stay in") + " L2 (" +
                        BytesText(size.value) + ")" +
                        (fits ? ": in the program, the kernel may find its data there." : ".");
}

std::string WhyNoFigures(const Counters& pooled) {
  const std::string_view status = sampling::CoverageOf(pooled).status();
  if (status == "unsampled") return "No figures: the samples of its time are missing.";
  if (status == "overlapping") {
    return "No figures: it ran beside other work, and samples are of the whole GPU. `kernelight "
           "counters` shows the group that it ran in.";
  }
  return "No figures: it is too short for the interval, and shares its samples with other work. "
         "See its range, or record with a shorter --sample-interval or with --replay-mode step.";
}

LaunchSummary SummariseSampled(const LaunchValues& values, const Counters& pooled) {
  if (pooled.pooled_launches == 0) return {.text = WhyNoFigures(pooled)};
  const std::optional<SampledLoad> load = BusiestSampledUnit(values);
  if (!load) return {.text = "No verdict from the metrics that were sampled."};
  const std::string busiest =
      std::string(load->unit) + ", at " + Percent(load->percent) + " of the peak.";
  if (load->percent < kBusyPercent) {
    return {.text = "No verdict: the busiest sampled unit is " + busiest +
                    " Samples do not cover all units; --set basic does."};
  }
  return {
      .verdict = load->verdict,
      .text = (sampling::CoverageOf(pooled).is_estimate ? "By estimate, bound by " : "Bound by ") +
              busiest};
}

}  // namespace

KernelLoad LoadOf(const LaunchValues& values) {
  const Amount blocks_per_sm = values["launch__grid_size"] / values["launch__sm_count"];
  return {.compute = values["sm__throughput@elapsed"].optional(),
          .memory = values["gpu__compute_memory_throughput@elapsed"].optional(),
          .l1 = values["l1tex__throughput@elapsed"].optional(),
          .l2 = values["lts__throughput@elapsed"].optional(),
          .dram = values["gpu__dram_throughput@elapsed"].optional(),
          .tensor = values["sm__pipe_tensor_cycles_active@elapsed"].optional(),
          .duration_ns = values["gpu__time_duration.sum"].optional(),
          .blocks_per_sm = blocks_per_sm.optional(),
          .share_of_thread_slots = (blocks_per_sm * values["launch__block_size"] /
                                    values["device__attribute_max_threads_per_multiprocessor"])
                                       .optional()};
}

LaunchSummary Summarise(const LaunchValues& values, CacheState cache) {
  const KernelLoad load = LoadOf(values);
  LaunchSummary summary{.verdict = Verdict(load)};
  if (summary.verdict) {
    Explain(*summary.verdict, load, values, summary);
  } else {
    summary.text = "No verdict without compute and memory throughput, which --set basic collects.";
  }
  if (cache == CacheState::kWarm) AddL2Fit(values, summary);
  if (cache == CacheState::kCold) AddColdL2Fit(values, summary);
  return summary;
}

LaunchSummary Summarise(const LaunchValues& values, const Counters& launch) {
  if (launch.method == CounterMethod::kSampled) return SummariseSampled(values, launch);
  // What a group moves says nothing of whether one kernel's data fits in L2.
  LaunchSummary summary =
      Summarise(values, launch.is_group() ? CacheState::kUnknown : launch.cache);
  if (RanOutOfLaunches(launch)) {
    summary.text = "No verdict: each pass needs a launch, and the program made too few.";
  } else if (IsPartial(launch) && !summary.verdict) {
    summary.text = "No verdict: the passes that it needs were never taken.";
  } else if (launch.is_group() && summary.verdict == "latency") {
    const KernelLoad load = LoadOf(values);
    summary = {.verdict = "latency or gaps",
               .text = "Bound by latency, or by the gaps between its kernels: compute is at " +
                       Percent(load.compute) + " of its peak, and memory at " +
                       Percent(load.memory) + "."};
  }
  return summary;
}

std::optional<SampledLoad> BusiestSampledUnit(const LaunchValues& values) {
  constexpr auto kUnits = std::to_array<std::array<const char*, 3>>({
      {"dram__throughput@elapsed", "memory (DRAM)", "DRAM"},
      {"sm__pipe_tensor_cycles_active@elapsed", "tensor", "the tensor cores"},
      {"lts__t_sectors@elapsed", "memory (L2)", "L2"},
      {"l1tex__data_pipe_lsu_wavefronts@elapsed", "memory (L1)", "L1 and shared memory"},
      {"sm__inst_executed@elapsed", "compute", "instruction issue"},
  });
  std::optional<SampledLoad> busiest;
  for (const auto& [metric, verdict, unit] : kUnits) {
    const Amount load = values[metric];
    if (load.is_present() && (!busiest || load.value > busiest->percent)) {
      busiest = {verdict, unit, load.value};
    }
  }
  return busiest;
}

}  // namespace klt::viewer
