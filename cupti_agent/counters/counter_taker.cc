#include "cupti_agent/counters/counter_taker.h"

#include "cupti_agent/counters/counter_collector.h"

namespace klt::agent {

std::unique_ptr<CounterTaker> CounterTaker::For(const RecordOptions& options,
                                                const RecordingParts& parts) {
  if (!options.counters.enabled()) return nullptr;
  return std::make_unique<CounterCollector>(parts, options);
}

}  // namespace klt::agent
