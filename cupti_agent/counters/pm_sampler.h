#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cupti_host/metric_catalog.h"
#include "cupti_host/metric_selection.h"

namespace klt::agent {

// Reads a GPU's counters at intervals, through CUPTI's PM Sampling API. Everything but the
// destructor and Disable throws Failure.
class PmSampler {
 public:
  // Leaves out the set's sampled metrics that this GPU cannot count.
  static std::unique_ptr<PmSampler> Make(const CuptiLibrary& cupti, uint32_t device,
                                         const std::string& chip, const MetricSet& set);

  PmSampler(const CuptiLibrary& cupti, uint32_t device, const std::string& chip,
            const std::vector<uint8_t>& availability, const MetricSet& set);

  // Takes the GPU's counters.
  void Start(int64_t interval_ns);
  // Gives the samples of `run`, from the first to the last in which an SM was active.
  Samples StopAndTrim(Interval run);
  void Disable() { object_.reset(); }

 private:
  struct Disabler {
    const CuptiLibrary* cupti;
    void operator()(CUpti_PmSampling_Object* object) const;
  };

  Samples Decode(uint32_t most_samples, Interval run);

  const CuptiLibrary& cupti_;
  const uint32_t device_;
  MetricCatalog catalog_;
  const std::vector<MetricInfo> metrics_;
  std::vector<const char*> names_;
  int64_t interval_ns_ = 1;
  int64_t start_ns_ = 0;
  // CUPTI keeps pointers into both images, so they are declared before the object and outlive it.
  const CounterConfig config_;
  std::vector<uint8_t> counter_data_;
  std::unique_ptr<CUpti_PmSampling_Object, Disabler> object_;
};

}  // namespace klt::agent
