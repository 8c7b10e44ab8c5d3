#include "viewer_cli/trace/counted_work.h"

#include <algorithm>
#include <tuple>

namespace klt::viewer {
namespace {

std::tuple<uint32_t, uint32_t, uint64_t> OrderOf(const Trace& trace, const GpuWork* item) {
  const Stream& stream = trace.streams[item->stream];
  return {stream.process, stream.key.device, item->correlation};
}

}  // namespace

GroupWork::GroupWork(const Trace& trace) : trace_(trace) {
  if (std::none_of(trace.counters.begin(), trace.counters.end(), IsCountedGroup)) return;
  sorted_.reserve(trace.work.size());
  for (const GpuWork& item : trace.work) sorted_.push_back(&item);
  std::stable_sort(sorted_.begin(), sorted_.end(), [&](const GpuWork* a, const GpuWork* b) {
    return OrderOf(trace, a) < OrderOf(trace, b);
  });
}

std::span<const GpuWork* const> GroupWork::Of(const Counters& group) const {
  if (!IsCountedGroup(group)) return {};
  const auto first = std::partition_point(sorted_.begin(), sorted_.end(), [&](const GpuWork* item) {
    return OrderOf(trace_, item) < std::tuple(group.process, group.device, group.correlation);
  });
  return {first, std::partition_point(first, sorted_.end(), [&](const GpuWork* item) {
            return OrderOf(trace_, item) <=
                   std::tuple(group.process, group.device, group.group_end_correlation);
          })};
}

}  // namespace klt::viewer
