#include "viewer_cli/trace/event_loader.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include "viewer_cli/trace/chunk_decoder.h"
#include "viewer_cli/trace/counter_passes.h"
#include "viewer_cli/trace/event_runs.h"
#include "viewer_cli/trace/progress.h"
#include "viewer_cli/trace/windows.h"

namespace klt::viewer {
namespace {

// How much of a process is read.
struct Need {
  const Filter* filter = nullptr;  // Null if nothing is.
  Skimmed skimmed = Skimmed::kNothing;
};

std::vector<Need> NeedsOf(Outline& outline, const Filter& filter, const Trace& trace) {
  static const Filter kAll;
  // Samples are of a whole GPU, which other processes of the host may have used too.
  std::set<std::pair<uint64_t, std::string>> sampled_hosts;
  for (const Process& process : trace.processes) {
    if (filter.Keeps(process) && process.counts.samples > 0) {
      sampled_hosts.emplace(process.info.clock_domain, process.info.host);
    }
  }
  // GPU work has the Python stack, the step and the collective of its call, which may come long
  // before it.
  bool looks_back = false;
  for (uint32_t i = 0; i < trace.processes.size(); ++i) {
    const Process& process = trace.processes[i];
    looks_back = looks_back || (filter.Keeps(process) &&
                                (process.rank || !outline.recording(i).python_frames.empty()));
  }
  const bool needs_all_times = looks_back && filter.window && filter.needs_calls;
  std::vector<Need> needs(trace.processes.size());
  for (uint32_t i = 0; i < needs.size(); ++i) {
    const Process& process = trace.processes[i];
    if (sampled_hosts.contains({process.info.clock_domain, process.info.host}) ||
        (filter.Keeps(process) && (needs_all_times || outline.recording(i).needs_all_work))) {
      needs[i].filter = &kAll;
    } else if (filter.Keeps(process)) {
      // A range, a step and a capture window choose GPU work by the call that submitted it.
      const bool needs_calls = filter.needs_calls || filter.HasRange() || process.info.has_windows;
      needs[i] = {&filter, needs_calls ? Skimmed::kNothing : Skimmed::kCallsAndRanges};
    }
  }
  return needs;
}

// Small chunks are joined up to this, since each run costs memory, and time in every merge.
constexpr size_t kFewestRowsOfRun = 8192;

size_t RowsOf(const ChunkEvents& events) {
  return events.work.size() + events.calls.size() + events.syncs.size() + events.ranges.size() +
         events.slices.size();
}

struct Run {
  Packed<GpuWork> work{};
  Packed<Call> calls{};
  Packed<Sync> syncs{};
  Packed<Range> ranges{};
  Packed<Slice> slices{};
};

Run RunOf(ChunkEvents& events) {
  return {SortedRun(events.work), SortedRun(events.calls), SortedRun(events.syncs),
          SortedRun(events.ranges), SortedRun(events.slices)};
}

template <typename Event>
std::vector<Packed<Event>> Take(Packed<Event> Run::*kind, std::deque<Run>& runs) {
  std::vector<Packed<Event>> taken;
  taken.reserve(runs.size());
  for (Run& run : runs) taken.push_back(std::move(run.*kind));
  return taken;
}

// Holds one chunk after another, so that its columns keep their memory.
class ParsedChunk {
 public:
  // Does nothing if it has come to that chunk already.
  void MoveOnTo(size_t number, const ChunkPlace& place, const Need& need) {
    const std::lock_guard lock(mutex_);
    if (next_number_ > number) return;
    next_number_ = number + 1;
    is_sound_ = need.filter != nullptr && ReadChunkAgain(place, need.skimmed, chunk_);
  }

  const pb::Chunk* chunk() const { return is_sound_ ? &chunk_ : nullptr; }

 private:
  std::mutex mutex_;
  size_t next_number_ = 0;
  bool is_sound_ = false;
  pb::Chunk chunk_;
};

// By process, the lowest correlation of the work that touches the time span.
std::vector<uint64_t> FirstCorrelations(const std::deque<Run>& runs, const Filter& filter,
                                        const Trace& trace) {
  std::vector<uint64_t> firsts(trace.processes.size(), UINT64_MAX);
  for (const Run& run : runs) {
    for (const GpuWork& item : run.work) {
      if (item.correlation == 0 || item.timing == Timing::kUntimed || !filter.Keeps(item.time))
        continue;
      uint64_t& first = firsts[trace.KeyOf(item).first];
      first = std::min(first, item.correlation);
    }
  }
  return firsts;
}

// Parsing, sorting and packing run side by side. Decoding takes turns, since it numbers what the
// events name. Each task parses a later task's chunk, so that no turn waits for a large one.
std::deque<Run> ReadRuns(Outline& outline, const Filter& filter, Trace& trace) {
  const std::vector<Need> needs = NeedsOf(outline, filter, trace);
  const std::vector<Outline::ChunkOfProcess>& chunks = outline.chunks();
  for (size_t i = 0; i < needs.size(); ++i) {
    // No figure lacks them, and only its events would tell which of them were counter passes.
    if (needs[i].filter == nullptr) trace.processes[i].counts.untimed = 0;
    if (needs[i].filter == &filter) trace.window = filter.window;
  }
  ChunkDecoder decoder(outline, trace);
  std::deque<Run> runs;
  ChunkEvents joined;
  std::map<std::string, uint64_t> unparsed;  // By path.
  std::vector<uint64_t> last_earlier_calls(chunks.size());
  Turns turns;
  reading_progress.done = 0;
  reading_progress.total = chunks.size();
  std::vector<ParsedChunk> parsed(2 * UsableCores());
  const auto parse = [&](size_t i) {
    parsed[i % parsed.size()].MoveOnTo(i, chunks[i].place, needs[chunks[i].process]);
  };
  ParallelFor(std::min(parsed.size(), chunks.size()), parse);
  ParallelFor(chunks.size(), [&](size_t i) {
    Turns::Ticket ticket(turns, i);
    ChunkEvents events;
    Run* run = nullptr;
    ticket.InTurn([&] {
      ++reading_progress.done;
      parse(i);
      const Filter* own_filter = needs[chunks[i].process].filter;
      if (const pb::Chunk* chunk = parsed[i % parsed.size()].chunk()) {
        last_earlier_calls[i] = decoder.Decode(chunks[i].process, *chunk, *own_filter, joined);
      } else if (own_filter != nullptr) {
        ++unparsed[*chunks[i].place.path];
      }
      if (RowsOf(joined) < kFewestRowsOfRun) return;
      std::swap(events, joined);
      run = &runs.emplace_back();
    });
    if (run != nullptr) *run = RunOf(events);
    if (i + parsed.size() < chunks.size()) parse(i + parsed.size());
  });
  reading_progress.total = 0;
  for (const auto& [path, count] : unparsed) {
    trace.file_problems.push_back(
        absl::StrCat(path, " has ", count, " chunk(s) that do not parse, and were skipped"));
  }
  runs.push_back(RunOf(joined));
  std::vector<GpuWork> profiled = decoder.Finish();
  runs.push_back({.work = SortedRun(profiled)});
  if (!trace.window) return runs;

  // The work in a time span belongs to the ranges around its calls, which may come before the span.
  const std::vector<uint64_t> firsts = FirstCorrelations(runs, filter, trace);
  for (size_t i = 0; i < chunks.size(); ++i) {
    const uint32_t process = chunks[i].process;
    pb::Chunk chunk;
    if (last_earlier_calls[i] < firsts[process] ||
        !ReadChunkAgain(chunks[i].place, Skimmed::kNothing, chunk)) {
      continue;
    }
    ChunkEvents earlier;
    decoder.DecodeEarlierCalls(process, chunk, filter, firsts[process], earlier);
    runs.push_back(RunOf(earlier));
  }
  return runs;
}

}  // namespace

void LoadEvents(Outline& outline, const Filter& filter, Trace& trace) {
  std::deque<Run> runs = ReadRuns(outline, filter, trace);
  // One kind at a time, since each is held twice for a moment.
  trace.work = MergeRuns(Take(&Run::work, runs));
  trace.calls = MergeRuns(Take(&Run::calls, runs));
  trace.syncs = MergeRuns(Take(&Run::syncs, runs));
  // Ranges are stored as they end, so of two with equal times the outer one comes later.
  trace.ranges = MergeRuns(Take(&Run::ranges, runs), Ties::kLaterFirst);
  trace.slices = MergeRuns(Take(&Run::slices, runs));
  TrimToWindows(trace);
  SortByStart(trace.spans);
  LeaveOutCounterPasses(trace);
  LeaveOutSlicesOfCounting(trace);
  std::stable_sort(trace.allocations.begin(), trace.allocations.end(),
                   [](const auto& a, const auto& b) { return a.time_ns < b.time_ns; });
  std::stable_sort(trace.counters.begin(), trace.counters.end(), [](const auto& a, const auto& b) {
    return std::pair(a.process, a.launch) < std::pair(b.process, b.launch);
  });
}

}  // namespace klt::viewer
