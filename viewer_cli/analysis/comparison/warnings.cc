#include "viewer_cli/analysis/comparison/warnings.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "common/base/text.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/analysis/occupancy/occupancy.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::comparison {
namespace {

constexpr double kClockTolerance = 0.02;
constexpr double kSizeTolerance = 0.02;
constexpr double kHiddenChange = 0.1;
constexpr double kNotableShare = 0.01;
// The clock is cycles over time, and a shorter replay gives too rough a figure.
constexpr double kShortestClockedNs = 20'000;

using Texts = std::set<std::string>;
using Warnings = std::vector<Warning>;

bool Differ(double a, double b, double tolerance) {
  return std::abs(a - b) > tolerance * std::max(a, b);
}

// An import may not know what the other side does, and that is no difference.
void WarnIfUnequal(const Comparison& comparison, const char* code, const char* subject,
                   const std::function<Texts(const Capture&)>& describe, Warnings& warnings) {
  const Texts before = describe(*comparison.before);
  const Texts after = describe(*comparison.after);
  if (before.empty() || after.empty() || before == after) return;
  warnings.push_back({code, absl::StrCat(subject, ": ", absl::StrJoin(before, " and "), " before, ",
                                         absl::StrJoin(after, " and "), " after.")});
}

Texts GpusOf(const Capture& capture) {
  Texts gpus;
  for (const DeviceInfo& device : capture.devices) {
    const std::optional<int64_t> sms = AttributeOf(device, Attribute::kSmCount);
    if (device.name.empty()) continue;
    gpus.insert(sms ? absl::StrCat(device.name, " (", *sms, " SMs)") : device.name);
  }
  return gpus;
}

Texts TopClocksOf(const Capture& capture) {
  Texts clocks;
  for (const DeviceInfo& device : capture.devices) {
    const std::optional<int64_t> sm = AttributeOf(device, Attribute::kSmKilohertz);
    const std::optional<int64_t> memory = AttributeOf(device, Attribute::kMemoryKilohertz);
    if (sm && memory) clocks.insert(absl::StrCat(*sm / 1000, "/", *memory / 1000, " MHz"));
  }
  return clocks;
}

Texts CachesOf(const Capture& capture) {
  Texts caches;
  for (const CacheState cache : capture.caches) {
    caches.insert(cache == CacheState::kWarm ? "warm" : "cold");
  }
  return caches;
}

Texts MethodsOf(const Capture& capture) {
  Texts methods;
  for (const CounterMethod method : capture.methods) {
    // A kernel that cannot be replayed takes later launches within the same mode.
    const auto name =
        MethodName(method == CounterMethod::kLaterLaunches ? CounterMethod::kKernelReplay : method);
    if (name) methods.insert(*name);
  }
  return methods;
}

Texts DriversOf(const Capture& capture) {
  Texts drivers;
  for (const uint32_t version : capture.driver_versions) {
    drivers.insert(absl::StrCat("CUDA ", version / 1000, ".", version % 1000 / 10));
  }
  return drivers;
}

Texts ArgumentsOf(const Capture& capture) {
  if (!capture.arguments) return {};
  return {capture.arguments->empty() ? "none" : "`" + JoinWords(*capture.arguments) + "`"};
}

void WarnOfClock(const Comparison& comparison, const char* name, const char* metric,
                 std::vector<double> KernelRuns::*readings, Warnings& warnings) {
  std::vector<double> befores;
  std::vector<double> afters;
  for (const KernelChange& change : comparison.kernels) {
    const auto has_clock = [&](const KernelRuns* kernel) {
      return kernel->counters.contains(metric) && Median(kernel->replayed_ns) >= kShortestClockedNs;
    };
    const KernelRuns* before = change.match.before;
    const KernelRuns* after = change.match.after;
    if (has_clock(before) && has_clock(after)) {
      befores.push_back(before->counters.at(metric).value / 1e6);
      afters.push_back(after->counters.at(metric).value / 1e6);
    } else if (!(before->*readings).empty() && !(after->*readings).empty()) {
      befores.push_back(*Median(before->*readings));
      afters.push_back(*Median(after->*readings));
    }
  }
  if (befores.empty() || !Differ(*Median(befores), *Median(afters), kClockTolerance)) return;
  warnings.push_back(
      {"clocks", absl::StrCat("The ", name, " clock was ", NumberText(*Median(befores)),
                              " MHz before, and ", NumberText(*Median(afters)), " MHz after.")});
}

// One warning for all kernels of which `describe` has something to say, with the first as example.
void WarnOfKernels(const Comparison& comparison, const char* code, const char* subject,
                   const std::function<std::string(const KernelChange&)>& describe,
                   Warnings& warnings) {
  std::string example;
  size_t count = 0;
  for (const KernelChange& change : comparison.kernels) {
    const std::string text = describe(change);
    if (!text.empty() && count++ == 0) example = Label(*change.match.after) + " " + text;
  }
  if (count == 0) return;
  warnings.push_back(
      {code, absl::StrCat(
                 subject, ": ", example,
                 count > 1 ? ", and likewise " + CountOf(count - 1, "other", "others") : "", ".")});
}

std::string Change(double before, double after, const char* what) {
  if (!Differ(before, after, kSizeTolerance)) return "";
  return absl::StrCat("went from ", NumberText(before), " to ", NumberText(after), " ", what);
}

std::string ThreadsChange(const KernelChange& change) {
  if (change.match.before->config != change.match.after->config) return "";
  const auto threads = [](const KernelRuns* kernel) {
    return SizeOf(kernel->shape.grid) * SizeOf(kernel->shape.block);
  };
  const double before = threads(change.match.before);
  const double after = threads(change.match.after);
  return before > 0 && after > 0 ? Change(before, after, "threads") : "";
}

std::string LaunchesChange(const KernelChange& change) {
  return Change(static_cast<double>(change.match.before->launches),
                static_cast<double>(change.match.after->launches), "launches");
}

std::string MovedClock(const KernelChange& change) {
  for (const KernelRuns* kernel : {change.match.before, change.match.after}) {
    if (kernel->sm_mhz.empty()) continue;
    const auto [low, high] = std::minmax_element(kernel->sm_mhz.begin(), kernel->sm_mhz.end());
    if (!Differ(*low, *high, kClockTolerance)) continue;
    return absl::StrCat("ran between ", NumberText(*low), " and ", NumberText(*high), " MHz ",
                        kernel == change.match.before ? "before" : "after");
  }
  return "";
}

std::string UnlikeCounters(const KernelChange& change) {
  if (change.match.before->is_partial != change.match.after->is_partial)
    return "has partial counters on one side";
  const bool both_have_some =
      !change.match.before->counters.empty() && !change.match.after->counters.empty();
  return both_have_some && !change.has_like_counters() ? "was recorded with different sets" : "";
}

std::string HiddenChange(const KernelChange& change, double all_ns) {
  if (!change.is_judged() || change.match.after->total_ns < kNotableShare * all_ns) return "";
  const double mean_ratio = change.after->TrimmedMeanNs() / change.before->TrimmedMeanNs();
  if (!Differ(mean_ratio, change.ratio(), kHiddenChange) || !Differ(mean_ratio, 1, kHiddenChange)) {
    return "";
  }
  return absl::StrCat("has ", ChangeText(change.ratio()), " in its median but ",
                      ChangeText(mean_ratio), " in its mean");
}

void WarnOfConditions(const Comparison& comparison, Warnings& warnings) {
  const Capture& before = *comparison.before;
  const Capture& after = *comparison.after;
  WarnIfUnequal(comparison, "gpu", "The GPUs differ", GpusOf, warnings);
  WarnIfUnequal(comparison, "clocks", "The top SM and memory clocks differ", TopClocksOf, warnings);
  WarnIfUnequal(comparison, "cache", "The caches differ under replay", CachesOf, warnings);
  WarnIfUnequal(comparison, "method", "The counters were taken in different ways", MethodsOf,
                warnings);
  WarnIfUnequal(comparison, "driver", "The drivers differ", DriversOf, warnings);
  WarnIfUnequal(comparison, "arguments", "The program's arguments differ", ArgumentsOf, warnings);
  if (Differ(before.copied_bytes, after.copied_bytes, kSizeTolerance)) {
    warnings.push_back({"problem_size", "The problem size may differ: copies went from " +
                                            BytesText(before.copied_bytes) + " to " +
                                            BytesText(after.copied_bytes) + "."});
  }
  WarnOfKernels(comparison, "launches", "Totals cover unequal work", LaunchesChange, warnings);
  if (before.methods.empty() != after.methods.empty()) {
    warnings.push_back(
        {"counters", absl::StrCat("Only the ", after.methods.empty() ? "first" : "second",
                                  " trace has counters, so they are not compared.")});
  }
}

}  // namespace

std::vector<Warning> WarningsOf(const Comparison& comparison) {
  Warnings warnings;
  if (comparison.kernels.empty()) return warnings;
  if (comparison.kernels.front().match.by == MatchedBy::kBeingAlone) {
    warnings.push_back(
        {"match", "No names match, but each side has one kernel, so those are compared."});
  }
  if (!comparison.is_within_one_trace()) WarnOfConditions(comparison, warnings);
  for (const Capture* side : {comparison.before, comparison.after}) {
    if (side->estimates.empty()) continue;
    const char* lead = side == comparison.before ? "Before: " : "After: ";
    warnings.push_back(
        {"estimated", absl::StrCat(comparison.is_within_one_trace() ? "" : lead, side->estimates,
                                   " Counts and totals include it, and medians do not.")});
    if (comparison.is_within_one_trace()) break;
  }
  WarnOfClock(comparison, "SM", "sm__cycles_elapsed.avg.per_second", &KernelRuns::sm_mhz, warnings);
  WarnOfClock(comparison, "memory", "dram__cycles_elapsed.avg.per_second", &KernelRuns::memory_mhz,
              warnings);
  WarnOfKernels(comparison, "clocks", "The SM clock moved under replay", MovedClock, warnings);
  if (comparison.is_within_one_trace() && comparison.before->caches.size() > 1) {
    warnings.push_back({"cache", "The trace has replays with warm caches, and others with cold."});
  }
  WarnOfKernels(comparison, "findings", "Findings are not compared", UnlikeCounters, warnings);
  WarnOfKernels(comparison, "problem_size", "The problem size may differ", ThreadsChange, warnings);
  const double all_ns = KernelNs(*comparison.after);
  WarnOfKernels(
      comparison, "uneven",
      "Launches of one kernel changed unevenly, and --nvtx may tell them apart",
      [&](const KernelChange& change) { return HiddenChange(change, all_ns); }, warnings);
  return warnings;
}

}  // namespace klt::viewer::comparison
