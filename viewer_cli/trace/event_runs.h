// Puts the events of many chunks in order, on all cores, without ever holding them unpacked.
#pragma once

#include <algorithm>
#include <vector>

#include "viewer_cli/trace/event_list.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {

// Of two events with the same times.
enum class Ties : uint8_t { kEarlierFirst, kLaterFirst };

template <typename Event>
Packed<Event> SortedRun(std::vector<Event>& events) {
  SortByStart(events);
  return Packed<Event>(events);
}

inline constexpr size_t kSampleEvery = 128;
inline constexpr size_t kSamplesOfPiece = 64;

// Starts that cut the runs into pieces which each fit in a core's cache.
template <typename Event>
std::vector<int64_t> CutsOfRuns(const std::vector<Packed<Event>>& runs) {
  std::vector<int64_t> samples;
  for (const Packed<Event>& run : runs) {
    for (size_t i = 0; i < run.size(); i += kSampleEvery) samples.push_back(run[i].time.start_ns);
  }
  std::sort(samples.begin(), samples.end());
  std::vector<int64_t> cuts = {INT64_MIN};
  for (size_t i = kSamplesOfPiece; i < samples.size(); i += kSamplesOfPiece) {
    cuts.push_back(samples[i]);
  }
  cuts.push_back(INT64_MAX);
  return cuts;
}

template <typename Event>
void ReverseTies(std::vector<Event>& events) {
  for (auto first = events.begin(), end = first; first != events.end(); first = end) {
    while (end != events.end() && end->time == first->time) ++end;
    std::reverse(first, end);
  }
}

template <typename Event>
EventList<Event> MergeRuns(std::vector<Packed<Event>> runs, Ties ties = Ties::kEarlierFirst) {
  std::erase_if(runs, [](const Packed<Event>& run) { return run.empty(); });
  std::vector<Interval> starts;  // The first and the last of each run.
  starts.reserve(runs.size());
  for (const auto& run : runs) starts.push_back({run[0].time.start_ns, run.back().time.start_ns});
  const auto count_before = [&](size_t run, int64_t ns) -> size_t {
    if (ns <= starts[run].start_ns) return 0;
    if (ns > starts[run].end_ns) return runs[run].size();
    return FirstWhereNot(0, runs[run].size(),
                         [&](size_t i) { return runs[run][i].time.start_ns < ns; });
  };
  const std::vector<int64_t> cuts = CutsOfRuns(runs);
  Packed<Event> merged;
  Turns turns;
  ParallelFor(cuts.size() - 1, [&](size_t piece) {
    Turns::Ticket ticket(turns, piece);
    std::vector<Event> events;
    events.reserve(2 * kSampleEvery * kSamplesOfPiece);
    size_t earlier = 0;
    for (size_t run = 0; run < runs.size(); ++run) {
      const size_t first = count_before(run, cuts[piece]);
      const size_t end = count_before(run, cuts[piece + 1]);
      earlier += first;
      events.resize(events.size() + end - first);
      runs[run].Read(first, std::span(events).last(end - first));
    }
    SortByStart(events);
    if (ties == Ties::kLaterFirst) ReverseTies(events);
    // Both ends share their block with a neighbouring piece.
    const size_t head = std::min((kBlockRows - earlier % kBlockRows) % kBlockRows, events.size());
    const size_t middle = (events.size() - head) / kBlockRows * kBlockRows;
    auto blocks = Packed<Event>::BlocksOf(std::span(events).subspan(head, middle));
    ticket.InTurn([&] {
      for (size_t i = 0; i < head; ++i) merged.push_back(events[i]);
      for (PackedBlock<Event>& block : blocks) merged.Append(std::move(block));
      for (size_t i = head + middle; i < events.size(); ++i) merged.push_back(events[i]);
    });
  });
  return EventList<Event>(std::move(merged));
}

// For the loader. `edit` gets each event in order, may change it, and says whether it stays.
template <typename Event, typename Edit>
void Revise(EventList<Event>& list, const Edit& edit) {
  constexpr size_t kRunRows = 128 * kBlockRows;
  std::vector<Packed<Event>> runs;
  std::vector<Event> events;
  for (Event event : list) {
    if (edit(event)) events.push_back(event);
    if (events.size() < kRunRows) continue;
    runs.push_back(SortedRun(events));
    events.clear();
  }
  runs.push_back(SortedRun(events));
  list = {};
  list = MergeRuns(std::move(runs));
}

}  // namespace klt::viewer
