// From `--set` and `--metrics` to the metrics that one chip will count.
#pragma once

#include <string>
#include <vector>

#include "common/options/metric_sets.h"
#include "common/options/record_options.h"
#include "cupti_host/metric_catalog.h"
#include "proto/events.h"

namespace klt {

struct MetricSelection {
  std::vector<MetricInfo> metrics{};  // The duration comes first.
  std::vector<Notice> problems{};     // One for each metric that had to be left out.
};

MetricSelection SelectMetrics(const MetricCatalog& catalog, const CounterOptions& options);

// Those that the chip can read at intervals.
std::vector<MetricInfo> SelectSampledMetrics(const MetricCatalog& catalog, const MetricSet& set);

// For --sample-counters: the usual metrics and those `asked` for, as far as they fit in one pass.
// The SMs' activity comes first. Throws Failure if the chip cannot sample even that.
MetricSelection SelectForSampling(const CuptiLibrary& cupti, const std::string& chip,
                                  const std::vector<uint8_t>& availability,
                                  const std::vector<std::string>& asked);

// The names as CUPTI takes them; they point into `metrics`.
std::vector<const char*> NamePointers(const std::vector<MetricInfo>& metrics);

}  // namespace klt
