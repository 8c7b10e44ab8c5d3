#include "viewer_cli/report/timeline_data.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "viewer_cli/analysis/timeline/projections.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/report/moment_data.h"
#include "viewer_cli/report/timeline_events.h"
#include "viewer_cli/report/timeline_rows.h"

namespace klt::viewer::report {
namespace {

Json IntervalsData(const std::vector<Interval>& intervals) {
  return Json::Each(intervals, [](Interval each) {
    return std::vector{each.start_ns, each.end_ns};
  });
}

Timeline TimelineOf(const Subject& subject) {
  TimelineOptions options{.most_range_lanes = kMostRowsOfLane, .has_thread_states = true};
  for (const diagnosis::Finding& finding : subject.diagnosis.findings) {
    if (finding.moment) options.must_show.push_back(finding.moment->time);
  }
  Timeline timeline = BuildTimeline(subject.trace, options);
  ChooseFolds(subject.trace, timeline);
  AddProjections(subject.trace, timeline);
  return timeline;
}

Json LaneGroupsData(const Trace& trace, const Rows& rows, const ranks::Lateness* lateness,
                    EventWriter& events) {
  std::map<std::pair<uint32_t, std::optional<uint32_t>>, size_t> members;
  for (size_t i = 0; lateness != nullptr && i < lateness->places.size(); ++i) {
    members[{lateness->places[i].process, lateness->places[i].device}] = i;
  }
  const auto write = [&](const auto& lane) { return events.Write(lane); };
  return Json::Each(rows.groups, [&](const LaneGroup& group) {
    events.Choose(group.process);
    const auto member = members.find({group.process, group.device});
    return Json::Object(
        {{"heading", group.heading},
         {"process", ProcessNumber(trace, group.process)},
         {"isGpu", group.device.has_value()},
         {"unrecorded", IntervalsData(group.unrecorded)},
         {"rows", Json::Each(group.lanes, write)},
         {"counters", Json::Each(group.counters, write)},
         {"arrivals",
          member != members.end() ? events.WriteArrivals(*lateness, member->second) : Json(0)}});
  });
}

}  // namespace

void AddTimeline(const Subject& subject, const KernelIndex& kernels,
                 const ranks::Lateness* lateness, HtmlFile& file,
                 std::vector<std::string>& omissions) {
  const Model& trace = subject.trace;
  Timeline timeline = TimelineOf(subject);
  const Rows rows = RowsOf(trace, timeline);
  const int64_t step_ns = StepToFit(rows, subject.most_events);
  TimelineStacks stacks(trace);
  Looks looks(trace, timeline, kernels, stacks);
  EventWriter events(trace, looks, stacks, step_ns);
  Json groups;
  Interval busiest;
  InParallel({[&] { groups = LaneGroupsData(trace, rows, lateness, events); },
              [&] { busiest = BusiestStretch(timeline, rows.groups); }});

  std::vector<std::string> notes;
  if (const std::optional<std::string> caveat = ClockCaveat(trace)) notes.push_back(*caveat);
  if (rows.too_deep > 0) {
    notes.push_back(absl::StrCat(CountOf(rows.too_deep, "event is", "events are"),
                                 " not drawn, since a lane has at most ", kMostRowsOfLane,
                                 " rows."));
  }
  if (looks.lacks_arguments()) {
    omissions.push_back(absl::StrCat(
        "Some events lack their arguments, since a report holds ", NumberText(kMostArgumentSets),
        " different sets of them. `kernelight timeline --list` shows them all."));
    notes.push_back(omissions.back());
  }
  std::string summarised;
  if (step_ns > 0) {
    summarised =
        absl::StrCat("The timeline is summarised: it has ", CountOf(rows.events, "event", "events"),
                     ", and a report holds ", NumberText(static_cast<double>(subject.most_events)),
                     ". Neighbours shorter than ", DurationText(step_ns), " are drawn as one.");
    omissions.push_back(summarised + " Narrow it with --time FROM:TO or --nvtx NAME/N.");
  }
  const bool has_ranks = std::ranges::any_of(
      trace.processes, [](const Process& each) { return each.rank.has_value(); });
  const Json data = Json::Object({{"start", timeline.window.start_ns},
                                  {"end", timeline.window.end_ns},
                                  {"events", rows.events},
                                  {"busiest", std::vector{busiest.start_ns, busiest.end_ns}},
                                  {"folds", IntervalsData(timeline.folds.intervals())},
                                  {"folded", FoldedText(timeline)},
                                  {"groups", groups},
                                  {"looks", looks.data()},
                                  {"stacks", stacks.Data()},
                                  {"processWord", has_ranks ? "rank" : "process"},
                                  {"summarised", summarised},
                                  {"command", subject.command},
                                  {"notes", notes}});
  file.AddPart("timeline", data.text());
  for (const auto& [number, bytes] : events.bytes())
    file.AddPart(absl::StrCat("events-", number), bytes);
}

}  // namespace klt::viewer::report
