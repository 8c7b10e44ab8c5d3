// The time axis of an export. Other tools cannot take the profiler's own time out of calls and
// ranges, so it is cut out of the axis. What came before a cut moves later: after start-up, a
// traced job keeps its true times.
#pragma once

#include <cstdint>

#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

class ExportAxis {
 public:
  explicit ExportAxis(const Trace& trace) : trace_(trace), profiler_(trace) {}

  // On the trace's axis.
  const std::vector<Interval>& CutsOf(uint32_t process) const {
    return profiler_.PausesOf(process).intervals();
  }

  int64_t Time(uint32_t process, int64_t time_ns) const {
    const IntervalSet& pauses = profiler_.PausesOf(process);
    return time_ns + (pauses.LengthBefore(INT64_MAX / 2) - pauses.LengthBefore(time_ns));
  }
  Interval Time(uint32_t process, Interval time) const {
    return {Time(process, time.start_ns), Time(process, time.end_ns)};
  }
  Interval Time(const GpuWork& item) const {
    return Shortened(trace_.streams[item.stream].process, item.time, 0);
  }
  // Of a call or a range: as long as the reports say.
  template <typename Event>
  Interval Time(const Event& event) const {
    return Shortened(trace_.threads[event.thread].process, event.time, profiler_.In(event));
  }

 private:
  Interval Shortened(uint32_t process, Interval time, int64_t by_ns) const {
    const int64_t start_ns = Time(process, time.start_ns);
    return {start_ns, start_ns + (time.duration_ns() - by_ns)};
  }

  const Trace& trace_;
  const ProfilerTime profiler_;
};

}  // namespace klt::viewer
