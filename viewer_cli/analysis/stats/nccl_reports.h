// The reports that compare the ranks of a job.
#pragma once

#include <memory>

#include "viewer_cli/analysis/ranks/meetings.h"
#include "viewer_cli/analysis/stats/reports.h"

namespace klt::viewer {

using SharedMeetings = std::shared_ptr<const ranks::Meetings>;

Table NcclSummary(const SharedMeetings& meetings, const ReportOptions& options);
Table NcclTrace(const SharedMeetings& meetings, const ReportOptions& options);
Table RankSummary(const SharedMeetings& meetings, const ReportOptions& options);

// A rank of the largest group of ranks that behave alike.
std::optional<uint32_t> TypicalRank(const ranks::Meetings& meetings);

}  // namespace klt::viewer
