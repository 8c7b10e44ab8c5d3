// What a filter keeps of a trace. Nothing is deleted: a selection shares the trace's events.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/trace/filter.h"

namespace klt::viewer {

// Fails, with those that exist, if the filter names a process, a rank or a GPU that the trace
// lacks. An outline is enough.
absl::Status CheckPlaces(const Filter& filter, const Trace& trace);

// What --nvtx and --steps ask for: stretches of each process's time, in which they keep what any
// thread did, and the graph nodes that were captured in the range.
struct NamedRange {
  std::vector<IntervalSet> times{};  // By process.
  std::vector<bool> scopes{};        // By scope.
  bool was_captured = false;         // Some scope is in it.
  bool has_name = false;
  std::vector<IntervalSet> steps{};  // By process, with --steps. `times` lie within them.
};

// Both fail with what exists. The first is for a filter that HasRange, and the second says by
// kernel whether it matches.
absl::StatusOr<NamedRange> FindRange(const Model& model, const Filter& filter);
absl::StatusOr<std::vector<bool>> FindKernels(const Trace& trace, const std::string& pattern);

EventList<GpuWork> WorkIn(const NamedRange& range, const Model& model);

// Also selects the calls of the selected work that come before the time span.
Model WithCallsOfWork(Model model);

// The filter's places must have been checked. Counters follow the kernel: one whose profiled
// launches all fail the filter keeps them. A group stays if all of its work does, or if -k names
// it. Samples stay from the first event that is kept to the last.
absl::StatusOr<Model> Select(Model model, const Filter& filter);

}  // namespace klt::viewer
