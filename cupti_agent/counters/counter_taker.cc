#include "cupti_agent/counters/counter_taker.h"

#include "cupti_agent/counters/pass_collector.h"
#include "cupti_agent/counters/pass_folder.h"
#include "cupti_agent/counters/replay/counter_collector.h"
#include "cupti_agent/counters/sample_collector.h"

namespace klt::agent {

std::unique_ptr<CounterTaker> CounterTaker::For(const RecordOptions& options,
                                                const RecordingParts& parts) {
  const CounterOptions& counters = options.counters;
  if (options.sampling.enabled) return std::make_unique<SampleCollector>(parts, options);
  if (!counters.enabled()) return nullptr;
  if (counters.reruns_program() && !PassFolder::Exists()) {
    parts.writer.Report({notice::kCountersFailed,
                         "tracing goes on without counters: only `kernelight record` can run the "
                         "program once for each pass. Use it, or --replay-mode step."});
    return nullptr;
  }
  if (counters.uses_programs_runs()) return std::make_unique<PassCollector>(parts, options);
  return std::make_unique<CounterCollector>(parts, options);
}

}  // namespace klt::agent
