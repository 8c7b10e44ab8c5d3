// The flags of `record` that say which counters to take, and of which launches.
#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/options/flag_values.h"
#include "common/options/metric_sets.h"
#include "common/options/range_pattern.h"
#include "common/options/record_options.h"

namespace klt {
namespace {

using namespace flag_value;
using Options = RecordOptions;
using Value = const std::string&;

void SetMetricSet(RecordOptions& options, const std::string& value) {
  if (FindMetricSet(value) == nullptr) {
    std::vector<std::string> names;
    for (const MetricSet& set : MetricSets()) names.push_back(set.name);
    Reject("there is no metric set '" + value + "'. The sets are: " + Join(names, ", ") + ".");
  }
  options.counters.set = value;
}

void AddSections(Options& options, Value value) {
  std::vector<std::string> known;
  for (const MetricSet& section : MetricSections()) known.push_back(section.name);
  std::vector<std::string>& chosen = options.counters.sections;
  const size_t count_before = chosen.size();
  if (value.starts_with("regex:")) {
    const KernelFilter filter(value, NameBase::kMangled);
    std::copy_if(known.begin(), known.end(), std::back_inserter(chosen),
                 [&](const std::string& name) { return filter.Matches(name); });
  } else {
    for (const std::string_view name : SplitList(value, ", ")) {
      const MetricSet* section = FindMetricSection(name);
      if (section == nullptr) {
        Reject("there is no section '" + std::string(name) + "'. Did you mean " +
               Nearest(name, known) + "? --list-sections shows them.");
      }
      chosen.push_back(section->name);
    }
  }
  if (chosen.size() == count_before) Reject("that names no section. --list-sections shows them.");
}

void AddRangePattern(std::vector<std::string>& patterns, Value value) {
  const RangePattern checked(value);
  patterns.push_back(value);
}

void SetClockControl(Options& options, Value value) {
  if (Choice(value, {"none", "base", "boost", "reset"}) == 0) return;
  options.warnings.emplace_back(
      "--clock-control: Kernelight never changes the clocks. It records them, and says when they "
      "moved.");
}

void AddMetrics(RecordOptions& options, const std::string& value) {
  const std::vector<std::string_view> names = SplitList(value, ", \t\n");
  if (names.empty()) Reject("the list is empty. `kernelight metrics` shows the names.");
  options.counters.metrics.insert(options.counters.metrics.end(), names.begin(), names.end());
}

void SetKernelFilter(RecordOptions& options, const std::string& value) {
  if (value.empty()) Reject("the kernel name is empty.");
  const KernelFilter checked(value);
  options.counters.kernel_filter = value;
}

void SetNameBase(Options& options, Value value) {
  options.counters.name_base =
      static_cast<NameBase>(Choice(value, {"function", "demangled", "mangled"}));
}

void AddDevices(Options& options, Value value) {
  const std::vector<std::string_view> devices = SplitList(value, ", ");
  if (devices.empty()) Reject("the list is empty. Name GPUs by their numbers, as in 0,1.");
  for (const std::string_view device : devices)
    options.counters.devices.insert(Count(std::string(device), 0));
}

void SetBudget(Options& options, Value value) {
  options.counters.budget_ns = DurationNs(value);
  if (options.counters.budget_ns == 0) Reject("no replay fits in that. Give seconds, such as 30.");
}

void SetReplayMode(Options& options, Value value) {
  options.counters.mode = static_cast<ReplayMode>(
      Choice(value, {"auto", "kernel", "launches", "step", "range", "application", "app-range"}));
}

void NameRepeatedRange(CounterOptions& counters, Value value, ReplayMode usual_mode) {
  if (value.empty() || value.starts_with('@')) Reject("the range's name is empty.");
  counters.step = value;
  if (counters.runs_kernels_again()) counters.mode = usual_mode;
}

void SetStep(Options& options, Value value) {
  NameRepeatedRange(options.counters, value, ReplayMode::kStep);
}

void SetRange(Options& options, Value value) {
  NameRepeatedRange(options.counters, value, ReplayMode::kRange);
}

void SetSampleInterval(Options& options, Value value) {
  const int64_t interval_ns = DurationNs(value);
  // Longer intervals overflow the hardware's counters.
  if (interval_ns < 1000 || interval_ns > 10'000'000) {
    Reject("'" + value + "' is not between 1us and 10ms. Give the unit too, as in 10us.");
  }
  options.sampling.enabled = true;
  options.sampling.interval_ns = interval_ns;
}

void SetPrintDetails(Options& options, Value value) {
  Choice(value, {"all"});
  options.launcher.prints_details = true;
}

constexpr auto kCounterFlags = std::to_array<RecordFlag>({
    {"set", 0, "NAME", "Take hardware counters: basic, detailed, full or pmsampling", SetMetricSet},
    {"list-sets", 0, "", "List the sets, and run nothing",
     [](Options& options, Value value) { options.launcher.lists_sets = value == "true"; }},
    {"section", 0, "A,B", "Take what these sections of `details` show, alone or with a set",
     AddSections},
    {"list-sections", 0, "", "List the sections, and run nothing",
     [](Options& options, Value value) { options.launcher.lists_sections = value == "true"; }},
    {"cache-control", 0, "all|none",
     "Flush the caches before each pass, or leave them as the program has them (the default)",
     [](Options& options, Value value) {
       options.counters.flushes_caches = Choice(value, {"none", "all"}) == 1;
     }},
    {"replay-mode", 0, "MODE",
     "Where the passes come from: auto (the default) chooses by what the program does, kernel "
     "repeats a launch, launches takes the kernel's later launches, step the program's loop, "
     "application its runs. range and app-range "
     "measure an NVTX range or graph launch as a whole, over its repetitions or over runs",
     SetReplayMode},
    {"step", 0, "NAME[@DOMAIN]",
     "The NVTX range that is one step of the loop. Without it, the loop is found from its launches",
     SetStep},
    {"range", 0, "NAME[@DOMAIN]",
     "The NVTX range to measure as a whole. Without it, the range modes measure graph launches",
     SetRange},
    {"sample-counters", 0, "",
     "Read counters at intervals while the program runs at full speed; --metrics adds to them",
     [](Options& options, Value value) { options.sampling.enabled = value == "true"; }},
    {"sample-interval", 0, "TIME", "The time between those samples. Default: 200us",
     SetSampleInterval},
    {"clock-control", 0, "none", "", SetClockControl},
    {"metrics", 0, "A,B", "Take these counters, alone or with a set", AddMetrics},
    {"kernel-name", 'k', "NAME",
     "Take counters only of this kernel, named as any table shows it, or of those that "
     "regex:EXPRESSION finds. Add @GRID for one shape",
     SetKernelFilter},
    {"kernel-name-base", 0, "FORM",
     "Match a kernel's name in this form alone: function, demangled or mangled", SetNameBase},
    {"kernel-id", 0, "C:S:NAME:N",
     "Only in this context and stream, of this name, and its N-th launch from 1. Parts may be "
     "empty, as in ::gemm:3",
     [](Options& options, Value value) { options.counters.kernel_id = KernelId::Parse(value); }},
    {"nvtx-include", 0, "RANGES",
     "Only inside these NVTX ranges: A/ is a push/pop range, and A/*/B one inside another",
     [](Options& options, Value value) { AddRangePattern(options.counters.nvtx_includes, value); }},
    {"nvtx-exclude", 0, "RANGES", "Only outside these NVTX ranges",
     [](Options& options, Value value) { AddRangePattern(options.counters.nvtx_excludes, value); }},
    {"nvtx", 0, "", "", [](Options&, Value) {}},  // Nsight Compute needs it for those two.
    {"devices", 0, "A,B", "Take counters only on these GPUs", AddDevices},
    {"launch-skip-before-match", 0, "N", "Let the first N launches pass, matching or not",
     [](Options& options, Value value) { options.counters.skip_before_match = Count(value, 0); }},
    {"launch-skip", 's', "N", "Let the first N matching launches pass without counters",
     [](Options& options, Value value) { options.counters.launch_skip = Count(value, 0); }},
    {"launch-count", 'c', "N", "Take counters of at most N launches",
     [](Options& options, Value value) { options.counters.launch_count = Count(value, 1); }},
    {"every-launch", 0, "", "Replay every matching launch, not just one of each distinct kernel",
     [](Options& options, Value value) { options.counters.every_launch = value == "true"; }},
    {"top", 0, "N", "Take counters of the N costliest kernels in --from, each at a typical launch",
     [](Options& options, Value value) { options.launcher.top = Count(value, 1); }},
    {"from", 0, "TRACE", "An earlier trace of the same run, for --top",
     [](Options& options, Value value) { options.launcher.top_from = value; }},
    {"picked-launch", 0, "KEY", "",
     [](Options& options,
        Value value) { options.counters.picks.push_back(PickedLaunch::Parse(value)); }},
    {"budget", 0, "TIME", "Start no more replays once they have taken this long, and list the rest",
     SetBudget},
    {"import-source", 0, "",
     "Keep the source files of profiled kernels in the trace, for reading it on another machine",
     [](Options& options, Value value) { options.launcher.imports_source = value == "true"; }},
    {"print-details", 0, "all", "Print `kernelight details` when the program has ended",
     SetPrintDetails},
});

}  // namespace

std::span<const RecordFlag> CounterFlags() { return kCounterFlags; }

}  // namespace klt
