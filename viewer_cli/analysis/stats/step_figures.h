// What the steady steps of a loop have in common, and which of them stand out.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/steps.h"

namespace klt::viewer {

struct StepFigures {
  Summary time{};
  double busy_ns = 0;                // The mean.
  double operations = 0;             // The median.
  std::vector<uint32_t> outliers{};  // In order.
  uint32_t typical = 0;              // The step whose time is nearest to the median.
};

StepFigures FiguresOfSteps(const SelectedLoop& selected);

bool IsMain(const Model& trace, const Loop& loop);
std::string LoopLabel(const Model& trace, const Loop& loop);  // "range step" or "from train.py:42".

}  // namespace klt::viewer
