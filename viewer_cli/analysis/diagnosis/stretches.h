// Arithmetic on sets of stretches of time.
#pragma once

#include <cstdint>

#include "viewer_cli/model/profiler_time.h"

namespace klt::viewer::diagnosis {

IntervalSet Intersection(const IntervalSet& a, const IntervalSet& b);
IntervalSet Difference(const IntervalSet& a, const IntervalSet& b);

// How much of `time` the set covers; 0 if `time` runs backwards.
int64_t LengthIn(const IntervalSet& set, Interval time);
int64_t Length(const IntervalSet& set);

// The stretch that holds the moment, or null.
const Interval* StretchAt(const IntervalSet& set, int64_t time_ns);

}  // namespace klt::viewer::diagnosis
