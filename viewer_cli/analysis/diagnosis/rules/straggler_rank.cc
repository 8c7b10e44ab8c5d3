// Ranks that wait for a slower one. With the work spread evenly, all would save the mean wait.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rank_waits.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {

std::optional<Claim> StragglerRank(const Trace& trace, std::span<const Lane> lanes) {
  std::vector<const Lane*> job;
  int64_t waited_ns = 0;
  for (const size_t i : LanesOfJob(trace, lanes)) {
    job.push_back(&lanes[i]);
    waited_ns += lanes[i].rank_wait_ns;
  }
  if (waited_ns == 0) return std::nullopt;
  const auto [least, most] = std::minmax_element(
      job.begin(), job.end(),
      [](const Lane* a, const Lane* b) { return a->rank_wait_ns < b->rank_wait_ns; });
  const Lane& slow = **least;
  const Lane& fast = **most;
  const char* where = fast.breakdown[Part::kCommunication] > 0 ? " in collectives" : "";

  if (2 * slow.rank_wait_ns > fast.rank_wait_ns) {
    return Claim{
        .saved_ns = waited_ns,
        .evidence = absl::StrCat("The ranks take turns at being late: each waited between ",
                                 DurationText(slow.rank_wait_ns), " (", slow.name, ") and ",
                                 DurationText(fast.rank_wait_ns), " (", fast.name, ")", where,
                                 " for another."),
        .advice =
            "Make the steps equally long on all ranks: batch inputs of like size together, "
            "prefetch them, and run garbage collection and logging in the same step on all."};
  }
  const auto own_gpu_ns = [](const Lane& lane) {
    return lane.breakdown[Part::kKernels] + lane.breakdown[Part::kCopies];
  };
  const bool is_on_gpu = 2 * (own_gpu_ns(slow) - own_gpu_ns(fast)) > fast.rank_wait_ns;
  return Claim{
      .saved_ns = waited_ns,
      .evidence = absl::StrCat(
          "The job waits for ", slow.name, ": ", fast.name, " spent ",
          DurationText(fast.rank_wait_ns), where, " waiting. The kernels and copies of ", slow.name,
          " take ", DurationText(own_gpu_ns(slow)), " against ", DurationText(own_gpu_ns(fast)),
          is_on_gpu ? "." : ", so it loses its time on the CPU."),
      .advice = absl::StrCat(
          is_on_gpu ? "Spread the GPU work evenly. If it is even, check that rank's GPU for "
                      "throttling and for other users."
                    : "Spread the input evenly, and look for work that only that rank does, such "
                      "as logging and checkpoints.",
          " To see it alone, add --pid ", trace.processes[slow.process].info.pid, ".")};
}

}  // namespace klt::viewer::diagnosis
