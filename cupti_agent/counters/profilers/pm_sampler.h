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
  // Samples as CUPTI holds them. Reusing one saves allocating its image.
  struct Batch {
    std::vector<uint8_t> image{};
    std::vector<Interval> times{};  // On the clock that the tracer gave CUPTI, to within 1 us.
  };

  // Leaves out the set's sampled metrics that this GPU cannot count.
  static std::unique_ptr<PmSampler> Make(const CuptiLibrary& cupti, uint32_t device,
                                         const std::string& chip, const MetricSet& set);

  PmSampler(const CuptiLibrary& cupti, uint32_t device, const std::string& chip,
            const std::vector<uint8_t>& availability, const MetricSet& set);

  const std::vector<MetricInfo>& metrics() const { return metrics_; }

  // Takes the GPU's counters. Samples wait in a buffer of `buffer_bytes` until they are decoded.
  void Start(int64_t interval_ns, int64_t buffer_bytes);
  void Stop();
  void Disable() { object_.reset(); }

  // The time that this takes grows with `most_samples`.
  void MakeRoom(Batch& batch, uint32_t most_samples);
  // Takes all the samples that wait. Returns false if the buffer or the batch was too small: the
  // rest are then lost, and no more will come until the sampler is disabled and started again.
  bool Decode(Batch& batch);
  // One thread at a time may call this while another calls the others.
  std::vector<double> Evaluate(const Batch& batch, size_t sample);

  // For one run of a kernel. StopAndTrim gives the samples from the first to the last in which an
  // SM was active.
  void StartForRun(int64_t interval_ns);
  Samples StopAndTrim(Interval run);

 private:
  struct Disabler {
    const CuptiLibrary* cupti;
    void operator()(CUpti_PmSampling_Object* object) const;
  };

  const CuptiLibrary& cupti_;
  const uint32_t device_;
  MetricCatalog catalog_;
  const std::vector<MetricInfo> metrics_;
  std::vector<const char*> names_;
  int64_t interval_ns_ = 1;
  int64_t start_ns_ = 0;
  // CUPTI keeps pointers into both images, so they are declared before the object and outlive it.
  const CounterConfig config_;
  Batch run_;
  std::unique_ptr<CUpti_PmSampling_Object, Disabler> object_;
};

}  // namespace klt::agent
