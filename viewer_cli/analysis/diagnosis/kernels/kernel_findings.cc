#include "viewer_cli/analysis/diagnosis/kernels/kernel_findings.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/diagnosis/findings.h"
#include "viewer_cli/analysis/diagnosis/kernels/judgement.h"
#include "viewer_cli/analysis/diagnosis/kernels/triton_advice.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/model/green_contexts.h"
#include "viewer_cli/model/kernel_kinds.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kLeastSavingNs = 50'000;
constexpr int64_t kLeastShare = 20;         // Of the time of all kernels.
constexpr int64_t kNegligibleShare = 1000;  // Likewise.

// A kernel's launches in the wall time of all lanes.
struct KernelUse {
  const Lane* lane = nullptr;  // One that ran it.
  uint32_t work = 0;           // One launch.
  int64_t launches = 0;
  int64_t total_ns = 0;
  int64_t alone_ns = 0;    // With no other kernel beside it.
  int64_t awaited_ns = 0;  // Of that: what the CPU went on to wait for.
  std::vector<const Counters*> profiles{};
  const Counters* sampled = nullptr;
};

// Whether the CPU waited for the GPU to run dry after each item. If it did not, it was busy, and
// faster kernels would only leave the GPU idle for longer.
std::vector<bool> FindAwaited(const Lane& lane) {
  std::vector<bool> awaited(lane.items.count(), true);
  size_t from = 0;
  for (const Gap& gap : lane.gaps) {
    if (lane.EndsInItem(gap)) {
      const Item next = lane.items[gap.next];
      const bool was_queued = next.has_call() && next.call_time.start_ns < gap.time.start_ns;
      if (was_queued && next.is_kernel()) continue;
    }
    if (lane.is_of_range) {
      // An instance is as long as its last work, whatever the CPU does after it.
      const Interval* stretch = lane.wall.StretchAt(gap.time.start_ns + 1);
      const int64_t start_ns = stretch != nullptr ? stretch->start_ns : gap.time.start_ns;
      while (from < gap.next && lane.items[from].time.start_ns < start_ns) ++from;
    }
    if (lane.has_calls && gap.sync_ns + gap.copy_ns + gap.allocation_ns == 0) {
      std::fill(awaited.begin() + from, awaited.begin() + gap.next, false);
    }
    from = gap.next;
  }
  return awaited;
}

// When two or more kernels ran.
IntervalSet FindOverlaps(const Lane& lane) {
  std::vector<Interval> overlaps;
  int64_t busy_until_ns = INT64_MIN;
  for (const Item& item : lane.items) {
    if (item.activity != Activity::kKernel) continue;
    const Interval time = item.time;
    if (time.start_ns < busy_until_ns) {
      AppendMerged({time.start_ns, std::min(time.end_ns, busy_until_ns)}, overlaps);
    }
    busy_until_ns = std::max(busy_until_ns, time.end_ns);
  }
  return IntervalSet(std::move(overlaps));
}

// By kernel. One that did not run has no lane.
std::vector<KernelUse> FindUses(const Trace& trace, std::span<const Lane> lanes) {
  std::vector<KernelUse> uses(trace.kernels.size());
  for (const Lane& lane : lanes) {
    std::vector<bool> awaited;
    IntervalSet alone;
    InParallel({[&] { awaited = FindAwaited(lane); },
                [&] { alone = Difference(lane.wall, FindOverlaps(lane)); }});
    size_t guess = 0;
    for (const Item& item : lane.items) {
      if (item.activity != Activity::kKernel || trace.kernels[item.detail].whole_graph != 0 ||
          !lane.Counts(item))
        continue;
      KernelUse& use = uses[item.detail];
      use.lane = &lane;
      use.work = item.work;
      ++use.launches;
      use.total_ns += item.time.duration_ns();
      const int64_t alone_ns = alone.LengthIn(item.time, guess);
      use.alone_ns += alone_ns;
      if (awaited[item.id]) use.awaited_ns += alone_ns;
    }
  }
  for (const Counters& launch : trace.counters) {
    KernelUse& use = uses[launch.kernel];
    // A rule would take what a partial launch lacks for zero.
    if (launch.is_group() || IsPartial(launch)) continue;
    if (launch.method != CounterMethod::kSampled) {
      use.profiles.push_back(&launch);
    } else if (sampling::CoverageOf(launch).status() == "measured") {
      use.sampled = &launch;
    }
  }
  return uses;
}

// Of those with the most values, the one whose time is nearest to the kernel's mean.
const Counters* TypicalProfile(const Trace& trace, const KernelUse& use, double mean_ns) {
  const auto merit = [&](const Counters* launch) {
    const double ns = trace.ValueOf(*launch, "gpu__time_duration.sum").value_or(0);
    return std::tuple(!launch->instructions.empty(), launch->values.size(),
                      -std::abs(ns - mean_ns));
  };
  const Counters* best = nullptr;
  for (const Counters* launch : use.profiles) {
    if (best == nullptr || merit(launch) > merit(best)) best = launch;
  }
  return best;
}

// What the name of a library's product says of it counts for more than its counters.
std::optional<std::string> FallbackText(const KernelFacts& facts) {
  if (facts.narrow_alignment != 0) {
    return "A library's slow fallback for sizes that are not a multiple of 8. Pad them.";
  }
  if (facts.precision != Precision::kFp32) return std::nullopt;
  return "A library's FP32 kernel, which does not use the tensor cores. TF32 or BF16 would.";
}

class KernelDoctor {
 public:
  KernelDoctor(const Model& trace, size_t lanes, bool is_selective, Diagnosis& diagnosis)
      : trace_(trace),
        lanes_(static_cast<double>(lanes)),
        is_selective_(is_selective),
        diagnosis_(diagnosis),
        reader_(trace),
        texts_(trace),
        python_sources_(trace) {}

  void Examine(uint32_t kernel, const KernelUse& use, const KernelFacts& facts) {
    const auto variant = triton_.find(kernel);
    if (variant != triton_.end() && variant->second.has_lost()) return;
    const double mean_ns = 1.0 * use.total_ns / use.launches;
    const Counters* profile = TypicalProfile(trace_, use, mean_ns);
    if (profile == nullptr && use.sampled != nullptr && AddIfAtLimit(kernel, use)) return;
    const int64_t least_ns =
        std::max(kLeastSavingNs, diagnosis_.breakdown[Part::kKernels] / kLeastShare);
    // A trace can have hundreds of thousands of shapes.
    if (profile == nullptr && !is_selective_ && use.awaited_ns / lanes_ < 1.0 * least_ns) return;
    const KernelCase k = CaseOf(kernel, *use.lane, profile);
    std::vector<KernelFault> faults = FaultsOf(k, mean_ns);
    std::optional<std::string> verdict = FallbackText(facts);
    if (facts.is_of_library && !is_selective_ && !faults.empty()) {
      if (!verdict) verdict = "A library's kernel, which you cannot edit. -k shows what limits it.";
      faults.clear();
    }
    // Every trace has shapes, so what they alone suggest must be worth the user's time.
    const bool must_matter = !k.has_loads() && !is_selective_;
    const double time_ns = (must_matter ? use.awaited_ns : use.alone_ns) / lanes_;
    for (const KernelFault& fault : faults) {
      const auto saved_ns = static_cast<int64_t>(time_ns * (1 - 1 / fault.speedup));
      if (must_matter && saved_ns < least_ns) continue;
      if (!is_selective_ && saved_ns < diagnosis_.breakdown[Part::kKernels] / kNegligibleShare)
        continue;
      Finding finding = FindingOf(kernel, k, fault, saved_ns);
      finding.moment = MomentOf(trace_.processes[use.lane->process], trace_.work[use.work].time);
      if (!finding.source) {
        const uint32_t stack = PythonStackOf(trace_, trace_.work[use.work]);
        finding.source = PythonSourceOf(trace_, trace_.python().SiteOf(stack).line(),
                                        python_sources_, diagnosis_);
      }
      diagnosis_.findings.push_back(std::move(finding));
      if (profile != nullptr && WorkVaries(*profile)) {
        diagnosis_.findings.back().evidence += " Its work varied between the passes, by " +
                                               PercentText(profile->work_spread.value_or(0)) + ".";
      }
      if (fault.claim.line == std::nullopt && !k.code.why_no_lines.empty()) {
        Note(absl::StrCat(FunctionName(trace_.KernelName(kernel)), ": ", k.code.why_no_lines));
      }
    }
    if (profile == nullptr) return;
    if (!k.has_stalls()) {
      Note("Most kernel rules need more counters than these. Record with --set full.");
    } else if (!faults.empty() && profile->instructions.empty()) {
      Note("For the source line of a kernel's fault, record with --set full.");
    }
    if (!faults.empty()) return;
    Soundness soundness = SoundnessOf(k, mean_ns);
    if (verdict) soundness.text = *std::move(verdict);
    diagnosis_.sound_kernels.push_back({trace_.KernelName(kernel), kernel, k.shape, use.total_ns,
                                        std::move(soundness.limit), std::move(soundness.text)});
  }

  void Note(const std::string& note) { AddNote(note, diagnosis_); }

 private:
  // Samples have too few metrics for the rules. But a unit at its peak is the limit, whatever the
  // launch's shape suggests.
  bool AddIfAtLimit(uint32_t kernel, const KernelUse& use) {
    const std::optional<SampledLoad> load = BusiestSampledUnit(reader_.Read(*use.sampled).values);
    if (!load || load->percent < 100 * kLoadAtLimit) return false;
    diagnosis_.sound_kernels.push_back(
        {trace_.KernelName(kernel), kernel, trace_.kernels[kernel].shape, use.total_ns, load->unit,
         absl::StrCat(
             "At the limit of ", load->unit, ": ", PercentText(load->percent / 100),
             " of the peak, as sampled. Samples cannot tell whether all of that work is needed.")});
    return true;
  }

  KernelCase CaseOf(uint32_t kernel, const Lane& lane, const Counters* profile) {
    const auto& devices =
        trace_.processes[profile != nullptr ? profile->process : lane.process].devices;
    const auto device = devices.find(profile != nullptr ? profile->device : lane.device);
    LaunchShape shape = trace_.kernels[kernel].shape;
    shape.shared_config_bytes =
        0;  // A replay misreports it, and the blocks that fit do not need it.
    DeviceInfo gpu = device != devices.end() ? device->second : DeviceInfo{};
    if (const auto part = green_sms_.find(kernel); part != green_sms_.end()) {
      SetAttribute(gpu, Attribute::kSmCount, part->second);
    }
    return {shape, gpu, profile != nullptr ? reader_.Read(*profile).values : LaunchValues{},
            profile != nullptr ? reader_.code().ProfileOf(*profile) : CodeProfile{}};
  }

  Finding FindingOf(uint32_t kernel, const KernelCase& k, const KernelFault& fault,
                    int64_t saved_ns) {
    const Breakdown& breakdown = diagnosis_.breakdown;
    Finding finding{.rule = fault.rule,
                    .title = fault.title,
                    .kernel = trace_.KernelName(kernel),
                    .kernel_index = kernel,
                    .shape = trace_.kernels[kernel].shape,
                    .saved_ns = saved_ns,
                    .estimated_speedup = fault.speedup,
                    .program_speedup = Speedup(breakdown.wall_ns(), saved_ns).value_or(1),
                    .working_speedup = Speedup(breakdown.working_ns(), saved_ns),
                    .evidence = fault.claim.evidence,
                    .advice = fault.claim.advice,
                    .model = fault.claim.estimate.model,
                    .is_from_shape_alone = !k.has_loads()};
    if (const auto variant = triton_.find(kernel); variant != triton_.end()) {
      finding.advice = TritonAdvice(fault.rule, k);
      const std::string& config = variant->second.config;
      if (!config.empty()) absl::StrAppend(&finding.evidence, " It ran with ", config, ".");
    }
    if (const std::optional<BlamedLine>& line = fault.claim.line) {
      finding.instruction = line->offset;
      const CodeFile& file = k.code.files[line->file];
      const SourceText& text = texts_.Of(file);
      finding.source = {file.path, line->line};
      if (text.state == SourceState::kChanged) {
        Note(text.warning);
      } else {
        const std::string_view words = text.Line(line->line).value_or("");
        finding.source->text = words.substr(std::min(words.find_first_not_of(" \t"), words.size()));
      }
    }
    return finding;
  }

  const Model& trace_;
  const std::map<uint32_t, uint32_t> green_sms_ = SmsInGreenContexts(trace_);
  const std::map<uint32_t, TritonVariant> triton_ = TritonVariantsByKernel(trace_);
  double lanes_;
  bool is_selective_;
  Diagnosis& diagnosis_;
  LaunchReader reader_;
  SourceTexts texts_;
  PythonSources python_sources_;
};

}  // namespace

void DiagnoseKernels(const Model& trace, std::span<const Lane> lanes,
                     const std::vector<bool>& selected, Diagnosis& diagnosis) {
  KernelDoctor doctor(trace, lanes.size(), !selected.empty(), diagnosis);
  int64_t unprofiled_ns = 0;
  const std::vector<KernelUse> uses = FindUses(trace, lanes);
  const std::vector<KernelFacts> facts = FactsByKernel(trace);
  for (uint32_t kernel = 0; kernel < uses.size(); ++kernel) {
    const KernelUse& use = uses[kernel];
    if (use.lane == nullptr || (!selected.empty() && !selected[kernel])) continue;
    const bool is_of_library = use.lane->framework.is_known() && facts[kernel].is_of_library;
    if (use.profiles.empty() && !is_of_library) unprofiled_ns += use.total_ns / std::ssize(lanes);
    doctor.Examine(kernel, use, facts[kernel]);
  }
  const auto any_counters = [&](const auto& holds) {
    return std::any_of(trace.counters.begin(), trace.counters.end(), holds);
  };
  if (any_counters(IsPartial)) {
    doctor.Note("Launches whose counters are partial were judged by their shapes alone.");
  }
  if (any_counters(IsCountedGroup)) {
    doctor.Note(
        "The kernel rules do not use the counters of whole ranges and graphs. `kernelight "
        "counters` shows those.");
  }
  if (any_counters(IsSampled)) {
    doctor.Note(
        "Sampled counters show only which kernels are at a unit's peak. The others were judged by "
        "their launch shapes alone. To look inside them, record with --set full.");
  } else if (2 * unprofiled_ns > diagnosis.breakdown.working_ns()) {
    doctor.Note(
        "Most of the working time is in kernels that have no counters, and were judged by their "
        "launch shapes alone. To look inside them, record with --set full.");
  }
  std::stable_sort(
      diagnosis.sound_kernels.begin(), diagnosis.sound_kernels.end(),
      [](const SoundKernel& a, const SoundKernel& b) { return a.total_ns > b.total_ns; });
}

}  // namespace klt::viewer::diagnosis
