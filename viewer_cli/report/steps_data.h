#pragma once

#include <optional>

#include "viewer_cli/model/steps.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

// The loop that the job waits for, unless what repeats in it may as well be a layer or a row.
std::optional<SelectedLoop> ShownLoop(const Subject& subject);

Json StepsData(const Model& trace, const SelectedLoop& selected);

}  // namespace klt::viewer::report
