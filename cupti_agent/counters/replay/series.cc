#include "cupti_agent/counters/replay/series.h"

#include "common/options/metric_sets.h"

namespace klt::agent {

bool ReplaysInSeries(const CounterOptions& options) {
  const MetricSet set = Combine(options);
  return options.mode == ReplayMode::kAuto && !options.flushes_caches && !options.every_launch &&
         !set.reads_instructions() && set.sampled_metrics.empty();
}

Series::Series(const DriverLibrary& driver, const std::vector<Piece>& pieces)
    : driver_(driver), pieces_(pieces) {
  for (const Piece& piece : pieces) {
    if (const auto* launch = std::get_if<Launch>(&piece)) {
      kernels_.push_back(std::make_unique<Relaunch>(driver, *launch));
    } else if (const auto* fill = std::get_if<Fill>(&piece)) {
      memory_.push_back(fill->memory);
    } else {
      const auto& [to, from] = std::get<Copy>(piece);
      memory_.insert(memory_.end(), {to, {from, from + to.bytes()}});
    }
  }
}

void Series::Run() const {
  constexpr const char* kDoing = "repeat a graph's copy or memset";
  auto kernel = kernels_.begin();
  for (const Piece& piece : pieces_) {
    if (const auto* fill = std::get_if<Fill>(&piece)) {
      driver_.Check(driver_.MemsetD8_v2(fill->memory.start, fill->value, fill->memory.bytes()),
                    kDoing);
    } else if (const auto* copy = std::get_if<Copy>(&piece)) {
      driver_.Check(driver_.Memcpy(copy->to.start, copy->from, copy->to.bytes()), kDoing);
    } else {
      driver_.Check((*kernel++)->Submit(), "launch the kernel again");
    }
    driver_.Check(driver_.CtxSynchronize(), "run the kernel");
  }
}

}  // namespace klt::agent
