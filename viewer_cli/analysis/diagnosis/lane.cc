#include "viewer_cli/analysis/diagnosis/lane.h"

#include <absl/strings/str_cat.h>

#include <map>
#include <tuple>

#include "common/base/kernel_name.h"
#include "viewer_cli/model/submissions.h"

namespace klt::viewer::diagnosis {
namespace {

Activity ActivityOf(TransferKind kind) {
  switch (kind) {
    case TransferKind::kHostToDevice:
    case TransferKind::kHostToArray:
      return Activity::kUpload;
    case TransferKind::kDeviceToHost:
    case TransferKind::kArrayToHost:
      return Activity::kDownload;
    case TransferKind::kMemset:
      return Activity::kMemset;
    default:
      return Activity::kOtherCopy;
  }
}

void Name(const Trace& trace, std::vector<Lane>& lanes) {
  std::map<uint32_t, size_t> lanes_of_process;
  std::map<uint32_t, size_t> processes_of_rank;
  for (const Lane& lane : lanes) {
    const std::optional<uint32_t> rank = trace.processes[lane.process].rank;
    if (++lanes_of_process[lane.process] == 1 && rank) ++processes_of_rank[*rank];
  }
  for (Lane& lane : lanes) {
    const Process& process = trace.processes[lane.process];
    const std::string gpu = absl::StrCat("GPU ", lane.device);
    if (lanes_of_process.size() == 1) {
      lane.name = gpu;
      continue;
    }
    lane.name = process.rank && processes_of_rank[*process.rank] == 1
                    ? absl::StrCat("rank ", *process.rank)
                    : absl::StrCat("process ", process.info.pid);
    if (lanes_of_process[lane.process] > 1) absl::StrAppend(&lane.name, " ", gpu);
  }
}

}  // namespace

IntervalSet TimeOfSlices(const Trace& trace, const Lane& lane, TrackUse use) {
  std::vector<Interval> times;
  for (const Slice* slice : lane.slices) {
    if (trace.tracks[slice->track].use == use) times.push_back(slice->time);
  }
  return IntervalSet(std::move(times));
}

std::vector<Lane> FindLanes(const Trace& trace) {
  std::vector<const Call*> calls(trace.work.size());
  Submissions(trace).ForEachTimed(
      [&](const Submission& each) { calls[each.work - trace.work.data()] = each.call; });
  std::vector<bool> communicates;
  communicates.reserve(trace.kernels.size());
  for (const Kernel& kernel : trace.kernels) {
    communicates.push_back(WaitsForPeers(trace.texts[kernel.name]));
  }

  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Lane> found;
  for (size_t i = 0; i < trace.work.size(); ++i) {
    const GpuWork& work = trace.work[i];
    if (work.timing == Timing::kUntimed) continue;
    const Stream& stream = trace.streams[work.stream];
    Lane& lane = found[{trace.processes[stream.process].rank.value_or(UINT32_MAX), stream.process,
                        stream.key.device}];
    lane.process = stream.process;
    lane.device = stream.key.device;
    lane.has_calls = trace.processes[stream.process].counts.calls > 0;
    const Activity activity = !work.is_kernel ? ActivityOf(trace.transfers[work.detail].kind)
                              : communicates[work.detail] ? Activity::kCommunication
                                                          : Activity::kKernel;
    lane.items.push_back({&work, calls[i], activity});
  }
  for (const Slice& slice : trace.slices) {
    const Track& track = trace.tracks[slice.track];
    if (!track.device) continue;
    const auto lane = found.find(
        {trace.processes[track.process].rank.value_or(UINT32_MAX), track.process, *track.device});
    if (lane != found.end()) lane->second.slices.push_back(&slice);
  }
  std::vector<Lane> lanes;
  lanes.reserve(found.size());
  for (auto& [key, lane] : found) lanes.push_back(std::move(lane));
  Name(trace, lanes);
  return lanes;
}

}  // namespace klt::viewer::diagnosis
