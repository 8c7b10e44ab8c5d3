#include "cupti_agent/counters/passes/submission.h"

namespace klt::agent {

Submission Submission::OfKernel(const Launch& launch, const LaunchSelector::Decision& decision,
                                uint64_t correlation) {
  uint64_t key = Mix(decision.symbol_hash,
                     uint64_t{decision.code_variant} << 32 | launch.dynamic_shared_bytes);
  for (size_t i = 0; i < 3; ++i) key = Mix(key, uint64_t{launch.grid[i]} << 32 | launch.block[i]);
  return {.context = launch.context,
          .correlation = correlation,
          .key = key,
          .function = Mix(decision.symbol_hash, decision.code_variant),
          .launch = decision.launch,
          .symbol = decision.symbol,
          .kind = decision.waits_for_peers ? Kind::kPeerKernel : Kind::kKernel,
          .is_chosen = decision.choice == LaunchSelector::Choice::kReplay};
}

Submission Submission::OfGraph(const CuptiLibrary& cupti, const GraphLaunch& launch,
                               CUcontext context, uint64_t correlation) {
  Submission submission{.context = context, .correlation = correlation, .kind = Kind::kGraph};
  // A graph that cannot be told from others must match none.
  submission.key = cupti.GetGraphExecId.Tolerate(launch.executable, &submission.graph)
                       ? Mix(0, submission.graph)
                       : Mix(1, correlation);
  return submission;
}

void Submission::KeepOutOfPasses() {
  if (kind != Kind::kKernel) return;
  kind = Kind::kPeerKernel;
  is_chosen = false;
  key = Mix(key, 1);
}

}  // namespace klt::agent
