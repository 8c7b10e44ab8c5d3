// Samples for drawing.
#pragma once

#include <cstddef>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer::sampling {

struct CoarseSamples {
  std::vector<MetricInfo> metrics{};
  std::vector<Interval> times{};
  std::vector<float> values{};  // Sample by sample.
  int64_t step_ns = 0;          // How long the usual one is.
};

// Those that touch `time`, with neighbours joined until about `most` are left. Amounts become
// rates, such as dram__bytes_read.sum.per_second, since samples differ in length.
CoarseSamples Coarsen(const Trace& trace, const SampleSeries& series, Interval time, size_t most);

}  // namespace klt::viewer::sampling
