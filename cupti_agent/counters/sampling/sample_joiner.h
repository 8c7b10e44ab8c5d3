#pragma once

#include <utility>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

// Puts samples into runs without gaps, as the trace stores them. An idle GPU would cost as much
// room as a busy one, so idle neighbours become one sample.
class SampleJoiner {
 public:
  // The first metric is the SMs' activity.
  SampleJoiner(const std::vector<MetricInfo>& metrics, bool joins_idle)
      : metrics_(metrics), joins_idle_(joins_idle) {}

  // In order.
  void Add(Interval time, const std::vector<double>& values);
  std::vector<Samples> Take() { return std::exchange(runs_, {}); }

 private:
  bool IsIdle(const std::vector<double>& values) const;

  const std::vector<MetricInfo>& metrics_;
  const bool joins_idle_;
  std::vector<Samples> runs_;
  int64_t end_ns_ = 0;
  int idle_in_a_row_ = 0;
};

}  // namespace klt::agent
