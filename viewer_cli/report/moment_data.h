// A place on the timeline, as every link to one has it.
#pragma once

#include <cstdint>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/report/json.h"

namespace klt::viewer::report {

// The page shows a job some ranks at a time, and knows each by the number that a moment has.
inline uint32_t ProcessNumber(const Trace& trace, uint32_t process) {
  return diagnosis::MomentOf(trace.processes[process], {}).process;
}

inline Json MomentData(const diagnosis::Moment& moment) {
  return Json::Object(
      {{"process", moment.process}, {"start", moment.time.start_ns}, {"end", moment.time.end_ns}});
}

}  // namespace klt::viewer::report
