#include "cupti_agent/counters/passes/unit_passes.h"

#include <algorithm>
#include <utility>

namespace klt::agent {

void Unit::Label(CountersEvent& counters) const {
  counters.correlation = first.correlation;
  counters.launch = first.launch;
  counters.kernel_name = is_group ? "[" + name + "]" : name;
  counters.group_end_correlation = is_group ? last_correlation : 0;
}

UnitPasses::UnitPasses(const RecordOptions& options, PassRunner& runner)
    : options_(options.counters), runner_(runner), uses_ranges_(!options_.step.empty()) {}

bool UnitPasses::OnLaunch(const Submission& launch) {
  const bool is_graph = launch.kind == Submission::Kind::kGraph;
  if (!options_.measures_groups()) {
    if (is_graph) runner_.output().CountLoss(loss::kSkippedGraphLaunches);
    if (launch.kind == Submission::Kind::kPeerKernel) {
      runner_.output().CountLoss(loss::kSkippedPeerKernels);
    }
    if (launch.is_chosen) Begin(launch, std::string(launch.symbol));
  } else if (!uses_ranges_) {
    if (is_graph) Begin(launch, "CUDA graph " + std::to_string(launch.graph));
  } else if (std::exchange(awaits_first_launch_, false)) {
    Begin(launch, "range " + (options_.step.empty() ? "step" : options_.step));
  }
  if (!unit_) return false;
  unit_->signature += launch.key;
  // Threads may pass here in another order than they got their ids in.
  unit_->first.correlation = std::min(unit_->first.correlation, launch.correlation);
  unit_->last_correlation = std::max(unit_->last_correlation, launch.correlation);
  if (uses_ranges_) return false;
  if (runner_.is_open() || runner_.is_in_trial()) return true;
  End(/*is_whole=*/true);
  return false;
}

void UnitPasses::Begin(const Submission& launch, std::string name) {
  const bool is_group = options_.measures_groups();
  if (is_group && groups_++ < options_.launch_skip) return;
  unit_ = {.first = launch, .name = std::move(name), .is_group = is_group};
  BeginUnit(*unit_);
}

void UnitPasses::End(bool is_whole) {
  if (!is_whole) runner_.Abandon();
  if (const std::optional<Unit> unit = std::exchange(unit_, std::nullopt)) EndUnit(*unit, is_whole);
}

void UnitPasses::AfterLaunch(bool succeeded) { End(succeeded); }

void UnitPasses::OnRange(bool begins) {
  uses_ranges_ = true;
  awaits_first_launch_ = begins;
  if (!begins) End(/*is_whole=*/true);
}

void UnitPasses::OnInterruption() {
  awaits_first_launch_ = false;
  End(/*is_whole=*/false);
}

std::optional<Notice> UnitPasses::ExplainNoGroup() const {
  if (!options_.measures_groups() || groups_ > options_.launch_skip) return std::nullopt;
  const std::string reason =
      groups_ > 0 ? "-s skips " + std::to_string(options_.launch_skip) +
                        " repetitions, and there were " + std::to_string(groups_) + ". Lower -s."
      : uses_ranges_ ? "no NVTX range named '" + options_.step +
                           "' began after CUDA had started and launched a kernel. `kernelight "
                           "stats` lists the names."
                     : "the program launched no CUDA graph. Name an NVTX range with --range.";
  return Notice{notice::kNoKernelMatched, "no counters were taken: " + reason};
}

}  // namespace klt::agent
