// Whether a kernel's median time changed. The interval for the ratio of two medians allows for the
// scatter of launches, for drift within a run, for the timer's step, and for the noise between
// runs, which one run on each side cannot show. Bonferroni's correction makes all intervals hold
// together.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace klt::viewer::comparison {

inline constexpr size_t kFewestLaunches = 3;

// The durations of one kernel in one run. Relative figures are differences of logarithms.
class Sample {
 public:
  // At least one, in the order of their launches.
  explicit Sample(std::vector<double> durations_ns);

  size_t size() const { return sorted_ns_.size(); }
  double median_ns() const { return Quantile(0.5); }
  double Quantile(double share) const;
  // Half the distance between the quartiles, against the median.
  double spread() const;
  // The standard error of the median that its movement during the run implies.
  double drift() const { return drift_; }
  // Without the slowest fiftieth, and at least the slowest one of several.
  double TrimmedMeanNs() const;

 private:
  std::vector<double> sorted_ns_;
  double drift_ = 0;
};

struct Noise {
  double z = 0;               // Standard errors on each side of an interval.
  double between_runs = 0;    // The relative standard deviation of the change of an equal kernel.
  double typical_spread = 0;  // Of all kernels: a few launches can lie close together by chance.
  double tick_ns = 0;
};

// The z at which `intervals` intervals all hold together, 95 times in 100.
double CriticalValue(size_t intervals);

// Of the time after to the time before.
struct RatioInterval {
  double low = 1;
  double high = 1;
};

// Of the true median to the sample's, which has at least kFewestLaunches.
RatioInterval IntervalOf(const Sample& sample, const Noise& noise);

// Nothing if either has too few launches.
std::optional<RatioInterval> IntervalOf(const Sample& before, const Sample& after,
                                        const Noise& noise);

}  // namespace klt::viewer::comparison
