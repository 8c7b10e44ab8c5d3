#include "cupti_agent/counters/counting.h"

#include "cupti_agent/counters/passes/pass_counting.h"
#include "cupti_agent/counters/passes/pass_folder.h"
#include "cupti_agent/counters/replay/replay_counting.h"
#include "cupti_agent/counters/sampling/sampled_counting.h"

namespace klt::agent {

std::unique_ptr<Counting> Counting::For(const RecordOptions& options, const RecordingParts& parts) {
  const CounterOptions& counters = options.counters;
  if (options.sampling.enabled) return std::make_unique<SampledCounting>(parts, options);
  if (!counters.enabled()) return nullptr;
  if (counters.reruns_program() && !PassFolder::Exists()) {
    parts.writer.Report({notice::kCountersFailed,
                         "tracing goes on without counters: only `kernelight record` can run the "
                         "program once for each pass. Use it, or --replay-mode step."});
    return nullptr;
  }
  if (counters.runs_kernels_again() || counters.mode == ReplayMode::kLaunches) {
    return std::make_unique<ReplayCounting>(parts, options);
  }
  return std::make_unique<PassCounting>(parts, options);
}

}  // namespace klt::agent
