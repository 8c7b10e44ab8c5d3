#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "cupti_agent/counters/profilers/profiler_session.h"
#include "cupti_host/counter_plan.h"
#include "cupti_host/metric_catalog.h"
#include "cupti_host/metric_selection.h"

namespace klt::agent {

// CUPTI's Range Profiler on one context, or a ProfilerSession where that is needed. Everything but
// the destructor, Disable and AbandonPass throws Failure.
class RangeProfiler {
 public:
  // The passes that some launches in a row have had. Several of these may take turns.
  struct Progress {
    size_t ranges = 1;      // One for each kernel,
    bool is_group = false;  // or one for all the work of a pass, which then is not serialised.
    bool prefers_sessions = false;
    // Shared, since CUPTI keeps a pointer into the last one that it was given.
    std::shared_ptr<std::vector<uint8_t>> counter_data{};
    std::vector<bool> taken{};  // By pass; empty before the first.
    size_t dropped_ranges = 0;

    uint32_t passes_taken() const { return std::count(taken.begin(), taken.end(), true); }
    bool is_complete() const { return !taken.empty() && passes_taken() == taken.size(); }
  };

  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                const CounterOptions& options);
  // For other metrics on the same context. It need not ask the GPU what it can count.
  RangeProfiler(const RangeProfiler& like, const CounterOptions& options);

  CUcontext context() const { return context_; }
  const std::string& chip() const { return catalog_.chip(); }
  const MetricSelection& selection() const { return selection_; }
  uint32_t passes() const { return config_.passes; }

  // CUPTI replays the one launch between these. Stop returns its values, in the order of
  // selection().metrics, or nothing if no kernel ran.
  void StartReplay();
  std::optional<std::vector<double>> StopReplay();

  // The launches between these run once, and kernel records must be off. StopPass returns whether
  // no pass is left. Those that take turns should all give the largest of their `ranges`.
  void StartPass(Progress& progress, size_t most_ranges = 1);
  bool StopPass(Progress& progress);
  // In place of StopPass: the pass leaves no mark.
  void AbandonPass(Progress& progress);

  size_t CountRanges(const Progress& progress) const;
  // False if other kernels ran than were announced.
  bool HoldsItsRanges(const Progress& progress) const;
  // Nothing unless HoldsItsRanges. A metric that lacks a pass is NaN.
  std::optional<std::vector<double>> Evaluate(const Progress& progress, size_t range = 0) const;

  // The size of the counter data. Takes the GPU's counters.
  size_t BytesFor(size_t ranges);

  // Takes the GPU's counters, and lets another collector have them. A start takes them too.
  void Enable();
  void Disable();
  bool is_enabled() const { return object_ != nullptr || session_ != nullptr; }
  // For another context of the same device.
  void MoveTo(CUcontext context);

 private:
  struct Disabler {
    const CuptiLibrary* cupti;
    void operator()(CUpti_RangeProfiler_Object* object) const;
  };

  RangeProfiler(const CuptiLibrary& cupti, CUcontext context, const std::string& chip,
                std::vector<uint8_t> availability, const CounterOptions& options);

  std::shared_ptr<std::vector<uint8_t>> NewCounterData(size_t ranges);
  bool CanGoOnWith(const Progress& progress, CUpti_ProfilerReplayMode mode, size_t most_ranges);
  void Start(Progress& progress, CUpti_ProfilerReplayMode mode, size_t most_ranges);
  void StartSession(Progress& progress, CUpti_ProfilerReplayMode mode);
  EndedPass StopObject(const Progress& progress);
  EndedPass FinishOnObject(const Progress& progress);
  EndedPass Stop(Progress& progress);

  const CuptiLibrary& cupti_;
  CUcontext context_;
  MetricCatalog catalog_;
  const MetricSelection selection_;
  const CounterPlan plan_;
  std::vector<const char*> names_;
  std::optional<size_t> objects_pass_;  // The one that it takes next; any, while it is new.
  size_t objects_ranges_ = 0;
  CUpti_ProfilerReplayMode objects_mode_ = CUPTI_UserReplay;
  size_t open_pass_ = 0;
  bool has_changed_image_ = false;
  std::optional<uint32_t> patched_passes_;
  Progress replay_;
  // CUPTI keeps pointers into both images, so they are declared before the object and outlive it.
  const CounterConfig config_;
  std::shared_ptr<std::vector<uint8_t>> last_counter_data_;
  std::unique_ptr<CUpti_RangeProfiler_Object, Disabler> object_;
  std::unique_ptr<ProfilerSession> session_;  // During a pass, in place of the object.
};

}  // namespace klt::agent
