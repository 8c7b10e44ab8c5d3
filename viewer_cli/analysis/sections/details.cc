#include "viewer_cli/analysis/sections/details.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <set>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/counters/group_contents.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/analysis/source/source_texts.h"
#include "viewer_cli/model/range_owners.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/symbols/launching_frame.h"

namespace klt::viewer {

struct SectionInput {
  const ProfiledLaunch& launch;
  const CodeProfile& code;
  SourceTexts& sources;
  const std::vector<MetricInfo>& metrics;
};

namespace {

template <Section (*fill)(const LaunchValues&)>
Section FromValues(const SectionInput& input) {
  return fill(input.launch.values);
}

Section Instructions(const SectionInput& input) {
  return InstructionSection(input.launch.values, input.code);
}
Section SourceCounters(const SectionInput& input) {
  return SourceCountersSection(input.launch.values, input.code, input.sources);
}
Section PmSampling(const SectionInput& input) {
  const Counters& launch = *input.launch.counters;
  return IsSampled(launch) ? PooledSamplingSection(launch, input.metrics)
                           : PmSamplingSection(launch);
}
Section Nvlink(const SectionInput& input) {
  return NvlinkSection(input.launch.values, *input.launch.device);
}
Section Numa(const SectionInput& input) { return NumaSection(*input.launch.device); }

constexpr auto kDetailed = "--set detailed";
constexpr auto kFull = "--set full";

constexpr auto kSections = std::to_array<SectionKind>({
    {"SpeedOfLight", "Speed of light", FromValues<SpeedOfLightSection>, kDetailed},
    {"SpeedOfLight_RooflineChart", "Roofline", FromValues<RooflineSection>, kDetailed},
    {"PmSampling", "PM sampling", PmSampling, "--section PmSampling"},
    {"ComputeWorkloadAnalysis", "Compute workload", FromValues<ComputeWorkloadSection>, kDetailed},
    {"MemoryWorkloadAnalysis", "Memory workload", FromValues<MemoryWorkloadSection>, kDetailed},
    {"SchedulerStats", "Schedulers", FromValues<SchedulerSection>, kDetailed},
    {"WarpStateStats", "Warp states", FromValues<WarpStateSection>, kDetailed},
    {"InstructionStats", "Instructions", Instructions, kFull},
    {"LaunchStats", "Launch", FromValues<LaunchSection>, kDetailed},
    {"Occupancy", "Occupancy", FromValues<OccupancySection>, kDetailed},
    {"WorkloadDistribution", "Workload distribution", FromValues<DistributionSection>, kDetailed},
    {"SourceCounters", "Source counters", SourceCounters, kFull},
    {"Nvlink", "NVLink", Nvlink, "--section Nvlink"},
    {"NumaAffinity", "NUMA affinity", Numa, "--section NumaAffinity"},
});

std::string Folded(std::string_view name) {
  std::string folded;
  for (const unsigned char letter : name) {
    if (std::isalnum(letter) != 0) folded += static_cast<char>(std::tolower(letter));
  }
  return folded;
}

const SectionKind* FindSection(std::string_view name) {
  // Nsight Compute has several rooflines, and parts such as Nvlink_Tables.
  const std::string wanted = Folded(name).find("roofline") != std::string::npos
                                 ? "roofline"
                                 : Folded(name.substr(0, name.find('_')));
  const SectionKind* best = nullptr;
  size_t earliest = std::string::npos;
  for (const SectionKind& kind : kSections) {
    const size_t place = std::min(Folded(kind.name).find(wanted), Folded(kind.title).find(wanted));
    if (place < earliest && !wanted.empty()) {
      earliest = place;
      best = &kind;
    }
  }
  return best;
}

TextList CallersOf(const Trace& trace, const Call& call, const std::string& kernel,
                   Symbolizer& symbolizer) {
  TextList callers;
  for (const SourceFrame& frame : LaunchingFrames(trace, call, kernel, symbolizer)) {
    const std::string& path = frame.line != 0 ? frame.file : trace.modules[frame.code.module].path;
    const std::string file = path.substr(path.rfind('/') + 1);
    const std::string place = frame.line != 0
                                  ? absl::StrCat(file, ":", frame.line)
                                  : absl::StrCat(file, "+0x", absl::Hex(frame.code.address));
    callers.push_back(
        frame.symbol.empty() ? place : absl::StrCat(FunctionName(frame.symbol), " (", place, ")"));
    if (frame.symbol == "main") break;
  }
  std::reverse(callers.begin(), callers.end());
  return callers;
}

bool WasAskedFor(const SectionKind& kind, const Process& process) {
  const MetricSet* needs = FindMetricSection(kind.name);
  const bool is_sampled = needs != nullptr && !needs->sampled_metrics.empty();
  const char* set_that_has_it = is_sampled ? "--set=pmsampling" : "--set=full";
  for (const std::string& word : SplitWords(process.info.options).value_or(TextList{})) {
    if (word == set_that_has_it || Folded(word) == Folded(kind.flag)) return true;
    if (!word.starts_with("--section=")) continue;
    for (const auto name : SplitList(std::string_view(word).substr(word.find('=') + 1), ",")) {
      if (FindSection(name) == &kind) return true;
    }
  }
  return false;
}

std::string AbsenceOf(const Section& section, const SectionKind& kind, bool was_asked_for) {
  size_t figures = 0;
  size_t lacking = 0;
  for (const FigureGroup& group : section.groups) {
    for (const Figure& figure : group.figures) {
      ++figures;
      if (figure.amount.presence == Presence::kNotCollected) ++lacking;
    }
  }
  if (lacking == 0 && !section.lacks_more) return "";
  const bool lacks_all = lacking == figures && section.tables.empty() && section.notes.empty();
  if (was_asked_for) {
    return std::string(lacks_all ? "This" : "Some of this") +
           " was asked for, and could not be collected. `kernelight info` lists the reasons.";
  }
  const std::string advice = absl::StrCat("Record with ", kind.flag);
  if (lacks_all) return "Not collected. " + advice + ".";
  return advice + " for " +
         (section.lacks_more ? "the rest." : CountOf(lacking, "more value.", "more values."));
}

void AddOccupancy(const ProfiledLaunch& launch, ShownSection& section) {
  if (!launch.occupancy.ok()) {
    section.notes.push_back("No theoretical occupancy: " +
                            std::string(launch.occupancy.status().message()));
    return;
  }
  for (const Resource resource :
       {Resource::kBlockSize, Resource::kRegisters, Resource::kSharedBytes}) {
    if (const auto curve = CurveOver(resource, launch.shape, *launch.device, launch.barriers))
      section.curves.push_back(*curve);
  }
  if (launch.occupancy->is_shared_config_assumed) {
    section.notes.emplace_back(
        "The shared memory carve-out is known only from a launch that was not replayed. The "
        "largest is assumed.");
  }
}

// A comment on a section that names no kernel is on that section of every kernel.
std::vector<Comment> CommentsOn(const Trace& trace, const std::string& kernel,
                                std::string_view section) {
  std::vector<Comment> comments;
  for (const Comment& comment : trace.comments) {
    if (comment.section == section &&
        (comment.kernel == kernel || (comment.kernel.empty() && !section.empty()))) {
      comments.push_back(comment);
    }
  }
  return comments;
}

// A group has no launch shape and no code. Samples fill few sections, and the rest is left out
// unless it is asked for by name.
bool Applies(const SectionKind& kind, const Counters& launch, bool is_named) {
  const bool is_of_shape =
      kind.fill == FromValues<LaunchSection> || kind.fill == FromValues<OccupancySection>;
  if (launch.is_group() && (is_of_shape || kind.fill == SourceCounters)) return false;
  return !IsSampled(launch) || is_named || is_of_shape || kind.fill == PmSampling;
}

void AddContents(const Trace& trace, const GroupWork& work, LaunchDetails& details) {
  const GroupContents contents = ContentsOf(work, *details.counters);
  if (contents.launches == 0) return;
  details.contents = ContentsTable(trace, contents);
  std::string sentence =
      absl::StrCat("In its traced repetition, ", CountOf(contents.launches, "kernel", "kernels"),
                   " kept the GPU busy for ", DurationText(contents.busy_ns), " of ",
                   DurationText(contents.span_ns), ".");
  if (const std::optional<double> ns = trace.ValueOf(*details.counters, kDurationMetric)) {
    absl::StrAppend(&sentence, " Its rates are over the ", DurationText(*ns),
                    " that a pass took, gaps included.");
  }
  details.conditions.insert(details.conditions.begin(), sentence);
}

LaunchDetails DetailsOf(const Trace& trace, const SectionInput& input,
                        const std::vector<const SectionKind*>& sections) {
  const Counters& launch = *input.launch.counters;
  const Process& process = trace.processes[launch.process];
  const std::string& kernel = trace.KernelName(launch.kernel);
  LaunchDetails details{.counters = &launch,
                        .kernel = kernel,
                        .launch = launch.launch,
                        .pid = process.info.pid,
                        .device = launch.device,
                        .gpu = input.launch.device->name,
                        .shape = input.launch.shape,
                        .passes = launch.passes,
                        .summary = Summarise(input.launch.values, launch),
                        .conditions = ConditionsOf(launch),
                        .comments = CommentsOn(trace, kernel, "")};
  for (const SectionKind* kind : sections) {
    if (!Applies(*kind, launch, /*is_named=*/sections.size() < kSections.size())) continue;
    ShownSection section{kind->fill(input), kind};
    // Groups have no counts of operations by type.
    if (launch.is_group() && kind->fill == FromValues<RooflineSection> && !section.roofline)
      continue;
    section.absence = AbsenceOf(section, *kind, WasAskedFor(*kind, process));
    section.comments = CommentsOn(trace, kernel, kind->name);
    if (kind->fill == FromValues<OccupancySection>) AddOccupancy(input.launch, section);
    details.sections.push_back(std::move(section));
  }
  return details;
}

}  // namespace

absl::StatusOr<std::vector<const SectionKind*>> SelectSections(
    const std::vector<std::string>& names) {
  std::set<const SectionKind*> chosen;
  TextList known;
  for (const SectionKind& kind : kSections) {
    known.emplace_back(kind.name);
    if (names.empty()) chosen.insert(&kind);
  }
  for (const std::string& name : names) {
    const SectionKind* kind = FindSection(name);
    if (kind == nullptr) {
      return absl::InvalidArgumentError("--section: there is no section '" + name +
                                        "'. The sections are " + Join(known, ", ") + ".");
    }
    chosen.insert(kind);
  }
  return std::vector(chosen.begin(), chosen.end());
}

void ForEachLaunchDetails(const Model& trace, const std::vector<const Counters*>& launches,
                          const std::vector<const SectionKind*>& sections,
                          const std::function<void(const LaunchDetails&)>& visit,
                          const std::vector<std::string>& source_folders) {
  const auto shows = [&](auto fill) {
    return std::any_of(sections.begin(), sections.end(),
                       [&](const SectionKind* kind) { return kind->fill == fill; });
  };
  LaunchReader reader(trace, shows(Instructions) ? Disassembly::kIfAvailable : Disassembly::kNone);
  SourceTexts sources(trace, source_folders);
  Symbolizer symbolizer(trace);
  const GroupWork group_work(trace);
  const std::map<uint32_t, TritonVariant> variants = TritonVariantsByKernel(trace);
  for (const Counters* launch : launches) {
    const CodeProfile code = shows(Instructions) || shows(SourceCounters)
                                 ? reader.code().ProfileOf(*launch)
                                 : CodeProfile{};
    LaunchDetails details = DetailsOf(
        trace, {reader.Read(*launch), code, sources, trace.metric_lists[launch->metric_list]},
        sections);
    AddContents(trace, group_work, details);
    const uint32_t call =
        launch->is_group() ? kNoEvent : trace.links().Find(launch->launch_id().first);
    if (call != kNoEvent) {
      for (const uint32_t range : trace.owners().PathOf(trace, call)) {
        details.ranges.push_back(RangeName(trace, trace.ranges[range]));
      }
      details.callers = CallersOf(trace, trace.calls[call], details.kernel, symbolizer);
    }
    if (const auto variant = variants.find(launch->kernel); variant != variants.end()) {
      details.conditions.push_back("Triton, " + variant->second.Label() + ".");
    }
    visit(details);
  }
}

}  // namespace klt::viewer
