// What each flag of `record` means. record_options.cc reads a command line against this table.
#include <array>

#include "proto/failure.h"
#include "proto/kernel_name.h"
#include "proto/metric_sets.h"
#include "proto/record_options.h"
#include "proto/text.h"

namespace klt {
namespace {

[[noreturn]] void Reject(const std::string& message) {
  throw Failure(notice::kBadOptions, message);
}

uint64_t Count(const std::string& value, uint64_t least) {
  const std::optional<uint64_t> count = ParseCount(value);
  if (!count || *count < least) {
    Reject("'" + value + "' is not a whole number of at least " + std::to_string(least) + ".");
  }
  return *count;
}

void SetOutput(RecordOptions& options, const std::string& value) {
  if (value.empty()) Reject("the file name is empty.");
  options.output = value;
}

void SetMetricSet(RecordOptions& options, const std::string& value) {
  if (FindMetricSet(value) == nullptr) {
    std::vector<std::string> names;
    for (const MetricSet& set : MetricSets()) names.push_back(set.name);
    Reject("there is no metric set '" + value + "'. The sets are: " + Join(names, ", ") + ".");
  }
  options.counters.set = value;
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

using Options = RecordOptions;
using Value = const std::string&;

constexpr auto kFlags = std::to_array<RecordFlag>({
    {"output", 'o', "FILE",
     "The trace to write; .klt is added to a name with no extension. %p is the process id, %h the "
     "host, %q{VAR} a variable, %n or %i the first unused number. Default: report%n.klt",
     SetOutput},
    {"force-overwrite", 'f', "", "Replace FILE if it exists",
     [](Options& options, Value value) { options.force = value == "true"; }},
    {"set", 0, "NAME", "Take a set of hardware counters by replaying kernels: basic", SetMetricSet},
    {"metrics", 0, "A,B", "Take these counters, alone or with a set", AddMetrics},
    {"kernel-name", 'k', "NAME",
     "Take counters only of this kernel function, or of those that regex:EXPRESSION finds",
     SetKernelFilter},
    {"launch-skip", 's', "N", "Let the first N matching launches pass without counters",
     [](Options& options, Value value) { options.counters.launch_skip = Count(value, 0); }},
    {"launch-count", 'c', "N", "Take counters of at most N launches",
     [](Options& options, Value value) { options.counters.launch_count = Count(value, 1); }},
    {"every-launch", 0, "", "Replay every matching launch, not just one of each distinct kernel",
     [](Options& options, Value value) { options.counters.every_launch = value == "true"; }},
    {"host-name", 0, "NAME", "Store this name in the trace instead of the host's own",
     [](Options& options, Value value) { options.host_name = value; }},
    {"quiet", 'q', "", "Print problems only: no progress and no summary",
     [](Options& options, Value value) { options.quiet = value == "true"; }},
});

}  // namespace

std::span<const RecordFlag> RecordFlags() { return kFlags; }

}  // namespace klt
