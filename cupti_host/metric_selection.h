// From `--set` and `--metrics` to the metrics that one chip will count.
#pragma once

#include <string>
#include <vector>

#include "cupti_host/metric_catalog.h"
#include "proto/events.h"
#include "proto/metric_sets.h"
#include "proto/record_options.h"

namespace klt {

struct MetricSelection {
  std::vector<MetricInfo> metrics{};  // The duration comes first.
  std::vector<Notice> problems{};     // One for each metric that had to be left out.
};

MetricSelection SelectMetrics(const MetricCatalog& catalog, const CounterOptions& options);

// Those that the chip can read at intervals.
std::vector<MetricInfo> SelectSampledMetrics(const MetricCatalog& catalog, const MetricSet& set);

// The names as CUPTI takes them; they point into `metrics`.
std::vector<const char*> NamePointers(const std::vector<MetricInfo>& metrics);

}  // namespace klt
