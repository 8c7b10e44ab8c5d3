#pragma once

#include <functional>

#include "viewer_cli/exchange/export_axis.h"

namespace klt::viewer {

// Visits a series on the export's axis, in short runs of samples that follow each other.
void ForEachSampleRun(const Trace& trace, const ExportAxis& axis, const SampleSeries& series,
                      const std::function<void(const Samples&)>& visit);

}  // namespace klt::viewer
