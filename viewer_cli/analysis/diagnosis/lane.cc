#include "viewer_cli/analysis/diagnosis/lane.h"

#include <absl/strings/str_cat.h>

#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "viewer_cli/model/collectives.h"
#include "viewer_cli/model/slices.h"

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

// Judged by the last of their work.
bool ShareAThread(const Lane& a, const Lane& b) {
  constexpr uint32_t kMostItems = 4096;
  const auto threads_of = [&](const Lane& lane) {
    std::set<uint32_t> threads;
    const uint32_t count = lane.items.id_limit();
    for (uint32_t id = count - std::min(count, kMostItems); id < count; ++id) {
      if (const Item item = lane.items[id]; item.has_call()) threads.insert(item.thread);
    }
    return threads;
  };
  const std::set<uint32_t> of_a = threads_of(a);
  return std::ranges::any_of(threads_of(b), [&](uint32_t thread) { return of_a.contains(thread); });
}

// From the first launch to the last, of a lane that has items.
IntervalSet SpanOfLaunches(const Lane& lane) {
  const Interval first = lane.items[0].call_time;
  const Interval last = lane.items[lane.items.id_limit() - 1].call_time;
  return Intersection(lane.wall,
                      IntervalSet({{first.start_ns, std::max(first.end_ns, last.end_ns)}}));
}

}  // namespace

IntervalSet TimeOfSlices(const Trace& trace, const Lane& lane, TrackUse use) {
  std::vector<Interval> times;
  for (const Slice& slice : lane.slices) {
    if (trace.tracks[slice.track].use == use) times.push_back(slice.time);
  }
  return IntervalSet(std::move(times));
}

int64_t MostGainOf(const Lane& lane, std::span<const Lane> lanes) {
  int64_t most_ns = INT64_MAX;
  for (const Lane& other : lanes) {
    if (other.process != lane.process || &other == &lane || !ShareAThread(lane, other)) continue;
    const IntervalSet span = SpanOfLaunches(other);
    if (span.length() == 0) continue;
    const double apart = 1.0 * Difference(span, SpanOfLaunches(lane)).length() / span.length();
    const int64_t kernels_beside_ns =
        other.breakdown[Part::kKernels] - std::llround(apart * other.breakdown.working_ns());
    if (kernels_beside_ns > 0)
      most_ns = std::min(most_ns, lane.breakdown.working_ns() - kernels_beside_ns);
  }
  return std::max<int64_t>(most_ns, 0);
}

bool UsesManagedMemory(const Trace& trace, const HostCalls& calls, const Lane& lane) {
  const auto allocates_it = [&](const HostCall& call) {
    return call.role == Role::kAllocate &&
           trace.texts[trace.calls[call.call].name].find("Managed") != std::string::npos;
  };
  const auto is_managed = [&](const Allocation& each) {
    return each.process == lane.process &&
           (each.kind == MemoryKind::kManaged || each.kind == MemoryKind::kManagedStatic);
  };
  const Packed<HostCall>& own = calls.OfProcess(lane.process);
  return std::any_of(own.begin(), own.end(), allocates_it) ||
         std::ranges::any_of(trace.allocations, is_managed) ||
         std::ranges::any_of(lane.slices,
                             [&](const Slice& slice) { return IsMigration(trace, slice); });
}

std::vector<Lane> FindLanes(const Model& trace, const CallRoles& roles) {
  const std::vector<bool> communicates = FindCommunicationKernels(trace);
  struct Found {
    Lane lane;
    Packed<Item> items;
  };
  std::map<std::tuple<uint32_t, uint32_t, uint32_t>, Found> found;
  const auto key_of = [&](uint32_t process, uint32_t device) {
    return std::tuple(trace.processes[process].rank.value_or(UINT32_MAX), process, device);
  };
  std::vector<Found*> by_stream(trace.streams.size());
  const CallLinks& links = trace.links();
  for (const GpuWork& work : trace.work) {
    if (work.timing == Timing::kUntimed) continue;
    Found*& own = by_stream[work.stream];
    if (own == nullptr) {
      const Stream& stream = trace.streams[work.stream];
      own = &found[key_of(stream.process, stream.key.device)];
      own->lane.process = stream.process;
      own->lane.device = stream.key.device;
      own->lane.has_calls = trace.processes[stream.process].counts.calls > 0;
    }
    Item item{.time = work.time,
              .call_time = {work.time.start_ns, work.time.start_ns},
              .work = work.id,
              .detail = work.detail,
              .is_of_graph = work.graph_node != 0 || trace.IsWholeGraph(work)};
    if (!work.is_kernel) {
      item.activity = ActivityOf(trace.transfers[work.detail].kind);
    } else if (communicates[work.detail]) {
      item.activity = Activity::kCommunication;
      own->lane.communicates = true;
    }
    if (const uint32_t id = links.CallOf(work.id); trace.calls.Has(id)) {
      const Call call = trace.calls[id];
      item.call_time = call.time;
      item.call = id;
      item.thread = call.thread;
      item.has_copy_call = roles.Of(call) == Role::kCopy;
      item.is_of_graph = item.is_of_graph || roles.LaunchesGraph(call);
    }
    own->items.push_back(item);
  }
  for (const Slice& slice : trace.slices) {
    const Track& track = trace.tracks[slice.track];
    if (!track.device) continue;
    const auto own = found.find(key_of(track.process, *track.device));
    if (own != found.end()) own->second.lane.slices.push_back(slice);
  }
  const Framework framework = FindFramework(trace);
  std::vector<Lane> lanes;
  lanes.reserve(found.size());
  for (auto& [key, own] : found) {
    Lane& lane = lanes.emplace_back(std::move(own.lane));
    lane.framework = framework;
    lane.items = EventList<Item>(std::move(own.items));
    lane.copies = lane.items.Where([](const Item& item) { return !item.is_kernel(); });
  }
  Name(trace, lanes);
  return lanes;
}

}  // namespace klt::viewer::diagnosis
