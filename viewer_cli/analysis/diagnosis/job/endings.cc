// Where each process stood when its recording ended, which explains a job that hung.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <map>

#include "common/run/ranks.h"
#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/diagnosis/job/facts.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// Longer than the agent can take to write what has run.
constexpr int64_t kStuckNs = 2'000'000'000;
constexpr size_t kMostStuck = 32;
constexpr size_t kMostThreads = 3;

// Both ends of a message, and all ranks of a collective, have the same channel and number.
struct Link {
  std::string_view operation{};
  int64_t from = -1;
  int64_t to = -1;
  int64_t capture = -1;
  uint64_t number = 0;
  std::optional<uint32_t> peer{};
};

std::vector<Link> LinksOf(const Collective& each) {
  std::vector<Link> links;
  const auto add = [&](Link link, std::optional<uint64_t> sequence) {
    if (!sequence) return;
    link.number = each.replay ? *each.replay : *sequence;
    if (each.replay) link.capture = static_cast<int64_t>(*sequence);
    links.push_back(link);
  };
  if (each.received && each.rank) {
    add({.from = each.received->peer, .to = *each.rank, .peer = each.received->peer},
        each.received->sequence);
  }
  if (each.sent && each.rank) {
    add({.from = *each.rank, .to = each.sent->peer, .peer = each.sent->peer}, each.sent->sequence);
  }
  if (!each.received && !each.sent) add({each.operation}, each.sequence);
  return links;
}

Turn TurnOf(const Model& model, const Collective& each, const Link& link, PythonSources& sources) {
  const std::string what = link.peer ? absl::StrCat(std::string(each.operation), " from rank ",
                                                    link.from, " to rank ", link.to)
                                     : std::string(each.operation);
  return {
      .communicator = each.communicator,
      .channel = absl::StrCat(std::string(link.operation), " ", link.from, " ", link.to, " ",
                              link.capture),
      .number = link.number,
      .rank = each.rank,
      .peer = link.peer,
      .ranks = each.ranks,
      .bytes = each.bytes,
      .name = absl::StrCat(what, each.replay ? " in a graph's replay" : "", " number ", link.number,
                           " of communicator ", ranks::CommunicatorName(each.communicator, "")),
      .line = ranks::LineOf(model, model.python().SiteOf(each.python_stack).line(), sources),
      .entered_ns = model.origin_unix_ns + each.entered_ns,
      .has_ended = each.work != kNoEvent};
}

// If a rank hangs and then aborts, it is where it stood for longest that matters.
void DescribeThreads(const Model& model, uint32_t process, PythonSources& sources, Ending& ending) {
  std::map<std::pair<bool, uint32_t>, Slice> last;  // The main thread first.
  for (const Slice& slice : model.slices.WithAllSelected()) {
    const Track& track = model.tracks[slice.track];
    if (track.process != process || model.texts[track.kind] != slice::kThreadState) continue;
    const Thread& thread = model.threads[track.thread];
    Slice& known = last[{thread.id != model.PidOf(thread), track.thread}];
    if (known.time.duration_ns() < kStuckNs / 4 || slice.time.duration_ns() >= kStuckNs / 4)
      known = slice;
  }
  std::vector<std::string> parts;
  for (const auto& [key, slice] : last) {
    const uint32_t frame = PythonLineOf(model, slice);
    if ((key.first && frame == 0) || parts.size() == kMostThreads) continue;
    const Thread& thread = model.threads[key.second];
    const std::string& innermost = model.texts[model.python_frames[slice.python_stack].function];
    parts.push_back(absl::StrCat(
        !key.first ? "its main thread"
                   : "its thread " + (thread.name.empty() ? absl::StrCat(thread.id) : thread.name),
        " was ", model.texts[slice.name], frame != 0 ? " at " + PythonLabel(model, frame) : "",
        frame != slice.python_stack ? ", inside " + innermost : ""));
    if (ending.line.place.empty()) ending.line = ranks::LineOf(model, frame, sources);
  }
  ending.threads = absl::StrJoin(parts, ", and ");
}

}  // namespace

std::vector<Ending> FindEndings(const Model& model, const std::vector<Collective>& collectives) {
  std::vector<std::vector<const Collective*>> by_process(model.processes.size());
  for (const Collective& each : collectives) {
    // Without all of its launches, the replays of a graph cannot be counted.
    const bool is_numbered = each.communicator && each.process_group.empty() &&
                             !(each.replay && model.processes[each.process].info.has_windows);
    if (is_numbered) by_process[each.process].push_back(&each);
  }
  std::vector<int64_t> last_work_ns(model.processes.size());
  for (const GpuWork& item :
       collectives.empty() ? EventList<GpuWork>() : model.work.WithAllSelected()) {
    int64_t& last_ns = last_work_ns[model.KeyOf(item).first];
    if (item.timing != Timing::kUntimed) last_ns = std::max(last_ns, item.time.end_ns);
  }
  PythonSources sources(model);
  std::vector<Ending> endings;
  for (uint32_t i = 0; i < model.processes.size(); ++i) {
    const Process& process = model.processes[i];
    if (process.windows.empty() || (!process.rank && by_process[i].empty())) continue;
    const int64_t end_ns = process.windows.back().end_ns;
    Ending ending{process.rank, JobSizeIn(process.info.environment), process.info.pid,
                  model.origin_unix_ns + end_ns, process.complete || process.is_paused};
    ending.origin_ns = model.origin_unix_ns;
    std::map<std::tuple<uint64_t, std::string_view, int64_t, int64_t, int64_t>,
             std::pair<const Collective*, Link>>
        latest;
    for (const Collective* each : by_process[i]) {
      const bool is_stuck =
          each->work != kNoEvent
              ? model.work[each->work].time.duration_ns() >= kStuckNs
              : std::max(each->entered_ns, last_work_ns[i]) + kStuckNs <= end_ns &&
                    each->entered_ns >= process.windows.back().start_ns;
      for (const Link& link : LinksOf(*each)) {
        auto& known =
            latest[{*each->communicator, link.operation, link.from, link.to, link.capture}];
        if (known.first == nullptr || link.number >= known.second.number) known = {each, link};
        if (!is_stuck) continue;
        if (ending.stuck.size() == kMostStuck && ending.stuck.front().has_ended)
          ending.stuck.erase(ending.stuck.begin());
        if (ending.stuck.size() < kMostStuck)
          ending.stuck.push_back(TurnOf(model, *each, link, sources));
      }
    }
    for (const auto& [key, last] : latest) {
      ending.latest.push_back(TurnOf(model, *last.first, last.second, sources));
    }
    DescribeThreads(model, i, sources, ending);
    endings.push_back(std::move(ending));
  }
  return endings;
}

}  // namespace klt::viewer::diagnosis
