// CUDA's start-up, where it is paid more than once or dwarfs the work. With several contexts in
// turn, the saving is ending and creating all but the first. With one, it is the whole start-up,
// for each further job that the process would take on.
#include <absl/strings/str_cat.h>

#include <set>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

std::optional<Interval> LongestStartupAfter(const Case& c, int64_t time_ns) {
  std::vector<Interval> all = c.calls.StartupsOf(c.lane.process);
  for (const HostCall& call : c.calls.OfProcess(c.lane.process)) {
    if (call.role == Role::kStartup || call.role == Role::kEndContext) all.push_back(call.time);
  }
  std::erase_if(all, [&](Interval time) { return time.start_ns < time_ns; });
  if (all.empty()) return std::nullopt;
  return std::ranges::max(all, {}, &Interval::duration_ns);
}

}  // namespace

std::optional<Claim> RepeatedStartup(Case& c) {
  if (c.lane.restart_ns == 0) return std::nullopt;
  std::set<uint32_t> contexts;
  for (const Item& item : c.lane.items)
    contexts.insert(c.trace.streams[c.trace.work[item.work].stream].key.context);
  if (contexts.size() < 2) return std::nullopt;
  return Claim{
      .saved_ns = c.lane.restart_ns,
      .evidence = absl::StrCat("The program used ", CountOf(contexts.size(), "context", "contexts"),
                               " on one GPU. Ending and creating them, after the first, took ",
                               DurationText(c.lane.restart_ns), "."),
      .advice =
          "Keep one context for the life of the process: do not call "
          "cudaDeviceReset or cuCtxDestroy between jobs.",
      .example = LongestStartupAfter(c, c.lane.items[0].time.end_ns)};
}

std::optional<Claim> DominantStartup(Case& c) {
  constexpr int64_t kLeastRatioToWork = 10;
  const Breakdown& breakdown = c.lane.breakdown;
  const int64_t startup_ns = breakdown[Part::kStartup];
  if (2 * startup_ns < breakdown.wall_ns() ||
      startup_ns < kLeastRatioToWork * breakdown.working_ns()) {
    return std::nullopt;
  }
  return Claim{
      .saved_ns = startup_ns,
      .evidence =
          absl::StrCat("Starting CUDA took ", DurationText(startup_ns), ", ",
                       ShareText(startup_ns, breakdown.wall_ns()), " of the wall time, for ",
                       DurationText(breakdown.working_ns()), " of work."),
      .advice =
          "A process pays this once, so let one process run many jobs; the estimate is for "
          "each job after the first. To shorten it, keep the driver loaded "
          "(nvidia-persistenced) and name only the GPUs that you use in CUDA_VISIBLE_DEVICES.",
      .example = LongestStartupAfter(c, INT64_MIN)};
}

}  // namespace klt::viewer::diagnosis
