#include "viewer_cli/analysis/counters/group_contents.h"

#include <algorithm>
#include <map>

#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

GroupContents ContentsOf(const GroupWork& work, const Counters& group) {
  GroupContents contents;
  std::map<uint32_t, GroupContents::Member> members;
  std::vector<Interval> times;
  for (const GpuWork& item : work.Of(group)) {
    if (item.timing != Timing::kUntimed) times.push_back(item.time);
    if (!item.is_kernel) continue;
    GroupContents::Member& member = members[item.detail];
    member = {item.detail, member.launches + 1, member.total_ns + item.time.duration_ns()};
    ++contents.launches;
  }
  for (const auto& [kernel, member] : members) contents.kernels.push_back(member);
  std::stable_sort(contents.kernels.begin(), contents.kernels.end(),
                   [](const auto& a, const auto& b) { return a.total_ns > b.total_ns; });
  const IntervalSet busy(std::move(times));
  if (busy.intervals().empty()) return contents;
  contents.busy_ns = busy.length();
  contents.span_ns = busy.intervals().back().end_ns - busy.intervals().front().start_ns;
  return contents;
}

Table ContentsTable(const Trace& trace, const GroupContents& contents) {
  Table table{.name = "group_kernels",
              .columns = {{"Kernel", "member", "member", Kind::kKernel},
                          {"Launches", "launches", "launches", Kind::kNumber},
                          {"Traced time", "total_ns", "total_ns", Kind::kDuration},
                          {"Grid", "grid", "grid", Kind::kText, 1},
                          {"Block", "block", "block", Kind::kText, 2}}};
  for (const auto& [kernel, launches, total_ns] : contents.kernels) {
    const LaunchShape& shape = trace.kernels[kernel].shape;
    table.rows.push_back({trace.KernelName(kernel), Count(launches), total_ns,
                          DimensionsText(shape.grid), DimensionsText(shape.block)});
  }
  return table;
}

}  // namespace klt::viewer
