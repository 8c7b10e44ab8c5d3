#include "viewer_cli/analysis/sampling/pieces.h"

#include <absl/container/flat_hash_map.h>

#include <string>

#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer::sampling {
namespace {

// A GPU runs at most 128 kernels at once. Far more would make the time quadratic.
constexpr uint64_t kMostTouchesEach = 256;

std::string AddressOf(const Process& process, uint32_t device) {
  const auto found = process.devices.find(device);
  if (found == process.devices.end() || !found->second.topology) return "";
  return found->second.topology->pci_address;
}

// What CUDA_VISIBLE_DEVICES calls it, or else its ordinal.
std::string VisibleName(const Process& process, uint32_t device) {
  constexpr std::string_view kVariable = "CUDA_VISIBLE_DEVICES=";
  for (std::string_view list : process.info.environment) {
    if (!list.starts_with(kVariable)) continue;
    list.remove_prefix(kVariable.size());
    for (uint32_t i = 0; i < device && !list.empty(); ++i) {
      list.remove_prefix(std::min(list.find(','), list.size() - 1) + 1);
    }
    return std::string(list.substr(0, list.find(',')));
  }
  return std::to_string(device);
}

bool IsSampledGpu(const Trace& trace, const SampleSeries& series, uint32_t index, uint32_t device) {
  if (index == series.process) return device == series.device;
  const Process& own = trace.processes[series.process];
  const Process& other = trace.processes[index];
  if (own.info.clock_domain != other.info.clock_domain || own.info.host != other.info.host) {
    return false;
  }
  const std::string own_address = AddressOf(own, series.device);
  const std::string address = AddressOf(other, device);
  if (!own_address.empty() && !address.empty()) return own_address == address;
  return VisibleName(own, series.device) == VisibleName(other, device);
}

bool IsPeerCopyOf(const Trace& trace, const SampleSeries& series, const GpuWork& item) {
  if (item.is_kernel) return false;
  const Transfer& copy = trace.transfers[item.detail];
  return copy.kind == TransferKind::kPeerToPeer &&
         (copy.source_device == series.device || copy.destination_device == series.device);
}

class Placer {
 public:
  explicit Placer(const SampleSeries& series) : series_(series) {
    const std::vector<Interval>& times = series.times;
    for (size_t i = 0; i < times.size(); ++i) {
      if (i > 0 && times[i - 1].end_ns != times[i].start_ns) after_gaps_.push_back(i);
    }
  }

  void Place(Piece& piece) const {
    const std::vector<Interval>& times = series_.times;
    const Interval padded = piece.padded();
    auto first = std::partition_point(
        times.begin(), times.end(), [&](Interval each) { return each.end_ns <= padded.start_ns; });
    auto end = std::partition_point(first, times.end(),
                                    [&](Interval each) { return each.start_ns < padded.end_ns; });
    // A long idle stretch has the DRAM traffic of all its time, and none of the piece's.
    const auto is_idle_neighbour = [&](Interval each) {
      return each.duration_ns() > 2 * series_.interval_ns &&
             OverlapNs(each, piece.time) <= kMarginNs && end - first > 1;
    };
    const auto gap =
        std::upper_bound(after_gaps_.begin(), after_gaps_.end(), first - times.begin());
    piece.is_covered = first != end && first->start_ns <= piece.time.start_ns &&
                       std::prev(end)->end_ns >= piece.time.end_ns &&
                       (gap == after_gaps_.end() || *gap >= end - times.begin());
    if (first != end && is_idle_neighbour(*first)) ++first;
    if (first != end && is_idle_neighbour(*std::prev(end))) --end;
    piece.first_sample = first - times.begin();
    piece.end_sample = end - times.begin();
  }

 private:
  const SampleSeries& series_;
  std::vector<ptrdiff_t> after_gaps_;
};

}  // namespace

Amounts::Amounts(const Trace& trace, const SampleSeries& series) : series_(series) {
  for (const MetricInfo& metric : trace.metric_lists[series.metric_list]) {
    if (metric.name == kActivityMetric) activity_ = width();
    is_amount_.push_back(IsAmount(metric.name) ? 1 : 0);
  }
}

std::vector<ProcessEvents> EventsByProcess(const Trace& trace) {
  std::vector<ProcessEvents> events(trace.processes.size());
  for (const GpuWork& item : trace.work) {
    const Stream& stream = trace.streams[item.stream];
    events[stream.process].work[stream.key.device].push_back(item.id);
  }
  for (const Range& range : trace.ranges) {
    events[trace.threads[range.thread].process].ranges.push_back(range.id);
  }
  return events;
}

Pieces PiecesOf(const Trace& trace, const std::vector<ProcessEvents>& events,
                const SampleSeries& series) {
  std::vector<uint32_t> ids;
  for (uint32_t process = 0; process < events.size(); ++process) {
    for (const auto& [device, work] : events[process].work) {
      if (IsSampledGpu(trace, series, process, device)) {
        ids.insert(ids.end(), work.begin(), work.end());
      } else if (process == series.process) {
        std::ranges::copy_if(work, std::back_inserter(ids), [&](uint32_t id) {
          return IsPeerCopyOf(trace, series, trace.work[id]);
        });
      }
    }
  }
  SortNearlySorted(ids, std::less());
  const Placer placer(series);
  absl::flat_hash_map<std::pair<bool, uint32_t>, uint32_t> kinds;
  Pieces pieces;
  uint64_t touches = 0;
  for (const uint32_t i : ids) {
    const GpuWork& item = trace.work[i];
    if (item.timing != Timing::kTraced) continue;
    const uint32_t detail =
        item.is_kernel ? item.detail : static_cast<uint32_t>(trace.transfers[item.detail].kind);
    const uint32_t kind = kinds.try_emplace({item.is_kernel, detail}, kinds.size()).first->second;
    Piece& piece = pieces.all.emplace_back(Piece{item.time, i, kind});
    placer.Place(piece);
    touches += piece.end_sample - piece.first_sample;
  }
  pieces.kinds = kinds.size();
  if (touches > kMostTouchesEach * (series.times.size() + pieces.all.size())) {
    for (Piece& piece : pieces.all) piece = {piece.time, piece.work, piece.kind};
  }
  return pieces;
}

}  // namespace klt::viewer::sampling
