// What CUPTI is asked to count for a list of metrics, and how their values follow from that.
//
// Most metrics are counted as they are. L2's hit rates are not: CUPTI divides the hits of one pass
// by the lookups of another, which passes 100% when the traffic differs between the two. Nor is
// the throughput of Hopper's SMs, for which CUPTI spends passes on parts that cannot be the
// highest.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cupti_host/metric_catalog.h"
#include "proto/events.h"

namespace klt {

class CounterPlan {
 public:
  CounterPlan(const MetricCatalog& catalog, const std::vector<MetricInfo>& metrics);

  // For MetricCatalog's Configure and Evaluate. They point into this object.
  std::vector<const char*> names() const;
  // From a value for each of names() to one for each of the metrics.
  std::vector<double> ValuesFrom(std::span<const double> counted) const;

 private:
  // Places in names_. With `misses`, `value` holds the hits.
  struct Formula {
    size_t value = 0;
    std::optional<size_t> misses{};
    double scale = 1;
    std::vector<size_t> rivals{};  // The highest of these and `value` counts.
  };

  size_t PlaceOf(const std::string& name);

  std::vector<std::string> names_;
  std::vector<Formula> formulas_;
};

// Those of a kernel replay. Uses up the catalogue's one Configure.
uint32_t CountPasses(MetricCatalog& catalog, const std::vector<MetricInfo>& metrics);

}  // namespace klt
