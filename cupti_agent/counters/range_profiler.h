#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "cupti_host/metric_catalog.h"
#include "cupti_host/metric_selection.h"

namespace klt::agent {

// CUPTI's Range Profiler on one context, measuring one launch at a time by kernel replay.
// Everything but the destructor throws Failure.
class RangeProfiler {
 public:
  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                const CounterOptions& options);

  CUcontext context() const { return context_; }
  const std::string& chip() const { return catalog_.chip(); }
  const MetricSelection& selection() const { return selection_; }
  uint32_t passes() const { return config_.passes; }

  // The one launch between these is replayed. Stop returns its values, in the order of
  // selection().metrics, or nothing if no kernel ran.
  void Start();
  std::optional<std::vector<double>> Stop();

 private:
  struct Disabler {
    const CuptiLibrary* cupti;
    void operator()(CUpti_RangeProfiler_Object* object) const;
  };

  void Enable();
  void PrepareForOneRange();

  const CuptiLibrary& cupti_;
  CUcontext context_;
  MetricCatalog catalog_;
  const MetricSelection selection_;
  std::vector<const char*> names_;
  // CUPTI keeps pointers into both images, so they are declared before the object and outlive it.
  const CounterConfig config_;
  std::vector<uint8_t> counter_data_;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disabler> object_;
};

}  // namespace klt::agent
