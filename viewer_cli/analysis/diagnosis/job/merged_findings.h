#pragma once

#include <functional>
#include <span>

#include "viewer_cli/analysis/diagnosis/job/part.h"

namespace klt::viewer::diagnosis {

// Gives `whole` the findings, sound kernels and notes of its parts, each once and with the mean of
// its savings. `whole` has its GPUs and its breakdown.
void MergeFindings(std::span<const RankDiagnosis> parts, Diagnosis& whole);

// From the saving.
void SetSpeedups(const Breakdown& mean, bool saves_working_time, Finding& finding);

// Keeps Finding::hidden_by right.
void DropFindings(const std::function<bool(const Finding&)>& is_dropped,
                  std::vector<Finding>& findings);

}  // namespace klt::viewer::diagnosis
