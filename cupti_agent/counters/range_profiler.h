#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cupti_host/metric_catalog.h"
#include "cupti_host/metric_selection.h"

namespace klt::agent {

// CUPTI's Range Profiler on one context, measuring one launch at a time. Everything but the
// destructor and Disable throws Failure.
class RangeProfiler {
 public:
  // The passes that one kernel has had. Kernels may take turns.
  struct Progress {
    // Shared, since CUPTI keeps a pointer into the last one that it was given.
    std::shared_ptr<std::vector<uint8_t>> counter_data{};
    size_t next_pass = 0;
    size_t dropped_ranges = 0;
  };

  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                const CounterOptions& options);

  CUcontext context() const { return context_; }
  const std::string& chip() const { return catalog_.chip(); }
  const MetricSelection& selection() const { return selection_; }
  uint32_t passes() const { return config_.passes; }

  // CUPTI replays the one launch between these. Stop returns its values, in the order of
  // selection().metrics, or nothing if no kernel ran.
  void StartReplay();
  std::optional<std::vector<double>> StopReplay();

  // The one launch between these runs once, and kernel records must be off. StopPass returns
  // whether that was the last pass.
  void StartPass(Progress& progress);
  bool StopPass(Progress& progress);
  std::optional<std::vector<double>> Evaluate(const Progress& progress);

  // Takes the GPU's counters, and lets another collector have them. A start takes them too.
  void Enable();
  void Disable() { object_.reset(); }

 private:
  struct Disabler {
    const CuptiLibrary* cupti;
    void operator()(CUpti_RangeProfiler_Object* object) const;
  };

  std::shared_ptr<std::vector<uint8_t>> NewCounterData();
  void Start(Progress& progress, CUpti_ProfilerReplayMode mode);
  bool Stop(Progress& progress);

  const CuptiLibrary& cupti_;
  CUcontext context_;
  MetricCatalog catalog_;
  const MetricSelection selection_;
  std::vector<const char*> names_;
  size_t counter_data_bytes_ = 0;
  size_t objects_pass_ = 0;  // The one that it would take next.
  Progress replay_;
  // CUPTI keeps pointers into both images, so they are declared before the object and outlive it.
  const CounterConfig config_;
  std::shared_ptr<std::vector<uint8_t>> last_counter_data_;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disabler> object_;
};

}  // namespace klt::agent
