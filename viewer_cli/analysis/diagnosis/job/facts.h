// Takes from a rank's trace what part.h keeps of it.
#pragma once

#include <span>
#include <vector>

#include "viewer_cli/analysis/diagnosis/host_calls.h"
#include "viewer_cli/analysis/diagnosis/job/part.h"
#include "viewer_cli/analysis/diagnosis/lane.h"

namespace klt::viewer::diagnosis {

// Each of these gives one for each lane.
std::vector<Costs> FindCosts(const Model& model, const HostCalls& calls,
                             std::span<const Lane> lanes);
std::vector<CpuMeetings> FindCpuMeetings(const Model& model, std::span<const Lane> lanes);

// One for each process that has a rank or a collective.
std::vector<Ending> FindEndings(const Model& model, const std::vector<Collective>& collectives);

}  // namespace klt::viewer::diagnosis
