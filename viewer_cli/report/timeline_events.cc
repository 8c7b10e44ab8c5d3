#include "viewer_cli/report/timeline_events.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "viewer_cli/report/moment_data.h"
#include "viewer_cli/report/timeline_rows.h"

namespace klt::viewer::report {
namespace {

// By LaneRole.
constexpr std::array kRoleNames = {"events", "ranges", "modules", "idle"};
// For all processes together.
constexpr size_t kRunsThatNameAnEvent = 1000;

struct RunOfBars {
  Bar typical;
  int64_t busy_ns;
};

// Typical is the longest of the kind that takes the most time: one copy must not colour a hundred
// kernels.
RunOfBars SumUp(const Packed<Bar>& bars, size_t first, size_t end) {
  struct OfKind {
    int64_t total_ns = -1;
    int64_t longest_ns = -1;
    size_t longest = 0;
  };
  std::array<OfKind, static_cast<size_t>(BarKind::kUnrecorded) + 1> kinds{};
  int64_t busy_ns = 0;
  for (size_t i = first; i < end; ++i) {
    const int64_t ns = bars[i].time.duration_ns();
    OfKind& kind = kinds[static_cast<size_t>(bars[i].kind)];
    busy_ns += ns;
    kind.total_ns += ns;
    if (ns > kind.longest_ns) kind = {kind.total_ns, ns, i};
  }
  const auto weight = [](const OfKind& kind) { return std::pair(kind.total_ns, kind.longest_ns); };
  return {bars[std::ranges::max_element(kinds, {}, weight)->longest], busy_ns};
}

}  // namespace

EventWriter::EventWriter(const Model& trace, Looks& looks, TimelineStacks& stacks, int64_t step_ns)
    : trace_(trace),
      looks_(looks),
      stacks_(stacks),
      step_ns_(step_ns),
      has_work_(trace.calls.id_limit()) {
  const CallLinks& links = trace.links();
  const auto mark = [&](uint32_t call) {
    if (call != kNoEvent) has_work_[call] = true;
  };
  for (const GpuWork& item : trace.work) {
    if (item.timing != Timing::kUntimed) mark(links.CallOf(item.id));
  }
  for (const Slice& slice : trace.slices) mark(links.Find(trace.KeyOf(slice)));
}

void EventWriter::Choose(uint32_t process) {
  own_bytes_ = &bytes_[ProcessNumber(trace_, process)];
  sightings_.clear();
}

void EventWriter::WriteWhole(uint64_t value) { protozero::add_varint_to_buffer(own_bytes_, value); }

void EventWriter::WriteTime(Interval time) {
  WriteWhole(protozero::encode_zigzag64(time.start_ns - std::exchange(last_end_ns_, time.end_ns)));
  WriteWhole(std::max<int64_t>(time.duration_ns(), 0));
  ++runs_;
}

// A call shares it with the work that it submitted. 0 is none.
int64_t EventWriter::LinkOf(const Bar& bar) const {
  uint32_t call = bar.kind == BarKind::kCall && has_work_[bar.event] ? bar.event : kNoEvent;
  if (IsWork(bar.kind)) call = trace_.links().CallOf(bar.event);
  if (bar.kind == BarKind::kSlice)
    call = trace_.links().Find(trace_.KeyOf(trace_.slices[bar.event]));
  return trace_.calls.Has(call) ? int64_t{call} + 1 : 0;
}

// A run goes by one name. So that a search finds the others, the first runs that hold each name
// list it: their looks plus 1, and then a 0.
void EventWriter::WriteOthers(const Lane& lane, size_t first, size_t end) {
  const size_t most = 1 + kRunsThatNameAnEvent / trace_.processes.size();
  for (size_t i = first; i < end; ++i) {
    looks_.PrefetchAheadOf(lane, i);
    const Bar bar = lane.bars[i];
    Sightings& seen = sightings_[{
        bar.kind, bar.name, bar.kind < BarKind::kTransfer ? trace_.work[bar.event].detail : 0}];
    if (seen.count == most || seen.last_run == runs_) continue;
    seen = {seen.count + 1, runs_};
    WriteWhole(looks_.NumberOf(bar, lane.role) + 1);
  }
  WriteWhole(0);
}

// For each run: its times, and twice its look plus 1 if it has several events. Then either their
// count, their time and their other looks, or the one event's link and stack.
Json EventWriter::Write(const Lane& lane) {
  const uint64_t first_run = runs_;
  last_end_ns_ = 0;
  int64_t last_link = 0;
  ForEachRun(lane.bars, step_ns_, [&](size_t first, size_t end) {
    looks_.PrefetchAheadOf(lane, end);
    WriteTime({lane.bars[first].time.start_ns, lane.bars[end - 1].time.end_ns});
    const auto [typical, busy_ns] = SumUp(lane.bars, first, end);
    WriteWhole(2 * looks_.NumberOf(typical, lane.role) + (end - first > 1 ? 1 : 0));
    if (end - first > 1) {
      WriteWhole(end - first);
      WriteWhole(busy_ns);
      return WriteOthers(lane, first, end);
    }
    const int64_t link = LinkOf(typical);
    WriteWhole(link == 0 ? 0
                         : 1 + protozero::encode_zigzag64(link - std::exchange(last_link, link)));
    WriteWhole(stacks_.Of(typical));
  });
  return Json::Object({{"label", lane.label},
                       {"role", kRoleNames[static_cast<size_t>(lane.role)]},
                       {"count", runs_ - first_run}});
}

// For each run: its times, and its mean as a little-endian float.
Json EventWriter::Write(const CounterLane& lane) {
  const uint64_t first_run = runs_;
  last_end_ns_ = 0;
  ForEachRun(lane.samples, step_ns_, [&](size_t first, size_t end) {
    const auto run = std::span(lane.samples).subspan(first, end - first);
    WriteTime({run.front().time.start_ns, run.back().time.end_ns});
    double area = 0;
    int64_t known_ns = 0;
    for (const CounterSample& sample : run) {
      if (!std::isfinite(sample.value)) continue;
      area += 1.0 * sample.value * sample.time.duration_ns();
      known_ns += sample.time.duration_ns();
    }
    const auto bits =
        std::bit_cast<uint32_t>(known_ns > 0 ? static_cast<float>(area / known_ns) : NAN);
    for (int shift = 0; shift < 32; shift += 8) *own_bytes_ += static_cast<char>(bits >> shift);
  });
  return Json::Object({{"label", lane.label},
                       {"metric", lane.metric},
                       {"unit", lane.unit},
                       {"meaning", lane.meaning},
                       {"count", runs_ - first_run}});
}

// For each: its times, its collective, its wait plus 1 or 0, the collective's size, and the
// processes that came last and first.
Json EventWriter::WriteArrivals(const ranks::Lateness& lateness, size_t member) {
  last_end_ns_ = 0;
  for (const ranks::Arrival& arrival : lateness.arrivals[member]) {
    const ranks::Gathering& gathering = lateness.gatherings[arrival.gathering];
    WriteTime(arrival.time);
    WriteWhole(arrival.gathering);
    WriteWhole(arrival.wait_ns ? std::max<int64_t>(*arrival.wait_ns, 0) + 1 : 0);
    WriteWhole(gathering.members);
    for (const uint32_t other : {gathering.last, gathering.first}) {
      WriteWhole(ProcessNumber(trace_, lateness.places[other].process));
    }
  }
  return lateness.arrivals[member].size();
}

}  // namespace klt::viewer::report
