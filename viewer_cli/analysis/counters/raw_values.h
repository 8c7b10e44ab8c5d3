// Every value of one profiled launch, by the name of its metric.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/analysis/sections/profiled_launch.h"

namespace klt::viewer {

struct RawValue {
  std::string name;
  std::string unit;
  double value;  // NaN if it is missing.
  bool is_counted = false;
};

// What was counted, in the order of recording, and then what is derived.
std::vector<RawValue> RawValuesOf(const Trace& trace, const Counters& launch, LaunchReader& reader);

}  // namespace klt::viewer
