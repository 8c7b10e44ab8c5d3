#include "viewer_cli/report/shown_launches.h"

#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer::report {
namespace {

constexpr size_t kMostFurtherLaunches = 200;  // Beyond the first of each kernel.
// Sampling gives counters to every shape, and a server can launch hundreds of thousands.
constexpr size_t kMostSampledShapes = 1000;

}  // namespace

std::vector<const Counters*> FirstLaunches(const Trace& trace, const KernelIndex& kernels) {
  std::vector<const Counters*> firsts(kernels.entries().size());
  for (const Counters& launch : trace.counters) {
    const Counters*& first = firsts[kernels.NumberOf(launch.kernel)];
    if (first == nullptr || (IsPartial(*first) && !IsPartial(launch))) first = &launch;
  }
  return firsts;
}

ShownLaunches ChooseLaunches(const Trace& trace, const KernelIndex& kernels) {
  ShownLaunches shown{.firsts = FirstLaunches(trace, kernels)};
  size_t sampled = 0;
  for (const Counters*& first : shown.firsts) {
    if (first == nullptr) continue;
    if (IsSampled(*first) && !first->is_group() && ++sampled > kMostSampledShapes) {
      first = nullptr;
    } else {
      shown.launches.push_back(first);
    }
  }
  size_t further = 0;
  for (const Counters* launch : LaunchesByCost(trace)) {
    const Counters* first = shown.firsts[kernels.NumberOf(launch->kernel)];
    if (first != nullptr && launch != first && ++further <= kMostFurtherLaunches) {
      shown.launches.push_back(launch);
    }
  }
  if (further > kMostFurtherLaunches) {
    shown.omissions.push_back(
        CountOf(further - kMostFurtherLaunches, "profiled launch is", "profiled launches are") +
        " left out, each of a kernel that has another shown. -k, --nvtx and --time choose "
        "launches.");
  }
  if (sampled > kMostSampledShapes) {
    shown.omissions.push_back(
        "The pages of " + CountOf(sampled - kMostSampledShapes, "launch shape", "launch shapes") +
        " with little time lack their sampled counters. Each says how to see them.");
  }
  return shown;
}

}  // namespace klt::viewer::report
