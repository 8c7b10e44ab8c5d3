// The summary of CUDA calls, without the profiler's own time.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/stats/summary_table.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/startup_time.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// A first call is pointed out if it took this long, and this many times the average of the rest.
constexpr double kSlowFirstCallNs = 1e6;
constexpr double kSlowFirstCallFactor = 10;
constexpr size_t kSlowFirstCallsNamed = 3;

struct Calls {
  Group group;
  int64_t profiler_ns = 0;
  int64_t startup_ns = 0;
  // These two leave the start-up out.
  double own_ns = 0;
  absl::flat_hash_map<uint32_t, int64_t> first_ns;  // By process.
  uint32_t last_process = UINT32_MAX;
};

std::string TimeText(int64_t ns) { return DurationText(static_cast<double>(ns)); }

// Imports have no spans of start-up, and loading a library or a kernel has none anywhere.
std::optional<std::string> SlowFirstCalls(const Trace& trace,
                                          const std::map<uint32_t, Calls>& by_name) {
  std::vector<std::pair<double, std::string>> slow;
  for (const auto& [name, calls] : by_name) {
    const auto later = static_cast<double>(calls.group.values.size() - calls.first_ns.size());
    double later_ns = calls.own_ns;
    double first_ns = 0;
    for (const auto& [process, ns] : calls.first_ns) {
      later_ns -= static_cast<double>(ns);
      first_ns = std::max(first_ns, static_cast<double>(ns));
    }
    if (later > 0 &&
        first_ns >= std::max(kSlowFirstCallNs, kSlowFirstCallFactor * later_ns / later)) {
      slow.emplace_back(first_ns, absl::StrCat(trace.texts[name], " ", DurationText(first_ns),
                                               " (later ", DurationText(later_ns / later), ")"));
    }
  }
  if (slow.empty()) return std::nullopt;
  std::sort(slow.rbegin(), slow.rend());
  std::vector<std::string> named;
  for (size_t i = 0; i < std::min(slow.size(), kSlowFirstCallsNamed); ++i) {
    named.push_back(slow[i].second);
  }
  return "A first call far slower than the rest often holds start-up or loading: " +
         Join(named, ", ") + ".";
}

std::optional<std::string> StartupNote(const Trace& trace, const StartupTime& startup,
                                       const std::map<uint32_t, Calls>& by_name) {
  std::vector<std::string> names;
  int64_t inside_ns = 0;
  for (const auto& [name, calls] : by_name) {
    if (calls.startup_ns > 0) names.push_back(trace.texts[name]);
    inside_ns += calls.startup_ns;
  }
  std::vector<std::string> sentences;
  if (inside_ns > 0) {
    sentences.push_back("The first " + Join(names, " and ") +
                        " had to start CUDA. Start-up is that part of Total.");
  }
  // A filter drops calls, but no spans.
  if (!trace.is_filtered && startup.total_ns() > inside_ns) {
    sentences.push_back(absl::StrCat("CUDA's start-up took ", inside_ns > 0 ? "another " : "",
                                     TimeText(startup.total_ns() - inside_ns),
                                     " outside these calls."));
  }
  return sentences.empty() ? std::nullopt : std::optional(Join(sentences, " "));
}

}  // namespace

Table CallSummary(const Model& trace, const ReportOptions& options) {
  const ProfilerTime profiler(trace);
  const StartupTime startup(trace, profiler);
  std::map<uint32_t, Calls> by_name;
  std::vector<Calls*> by_text(trace.texts.size());
  int64_t profiler_ns = 0;
  bool holds_startup = false;
  for (const Call& call : trace.calls) {
    if (by_text[call.name] == nullptr) by_text[call.name] = &by_name[call.name];
    Calls& calls = *by_text[call.name];
    const int64_t in_profiler_ns = profiler.In(call);
    const int64_t ns = call.time.duration_ns() - in_profiler_ns;
    const int64_t startup_ns = std::min(startup.In(call), ns);
    calls.group.values.push_back(ns);
    calls.own_ns += static_cast<double>(ns - startup_ns);
    const uint32_t process = trace.threads[call.thread].process;
    if (std::exchange(calls.last_process, process) != process) {
      calls.first_ns.try_emplace(process, ns - startup_ns);
    }
    calls.startup_ns += startup_ns;
    calls.profiler_ns += in_profiler_ns;
    profiler_ns += in_profiler_ns;
    holds_startup = holds_startup || startup_ns > 0;
  }
  std::vector<std::string> notes;
  if (profiler_ns > 0) {
    notes.push_back(TimeText(profiler_ns) + " that these calls spent in the profiler is left out.");
  }
  for (const auto& note : {StartupNote(trace, startup, by_name), SlowFirstCalls(trace, by_name)}) {
    if (note && !by_name.empty()) notes.push_back(*note);
  }
  std::vector<Group> groups;
  for (auto& [name, calls] : by_name) {
    calls.group.labels = {calls.profiler_ns, calls.startup_ns, trace.texts[name]};
    groups.push_back(std::move(calls.group));
  }
  Table table = SummaryTable(std::move(groups), Kind::kDuration, "Num Calls",
                             {{"", "", "profiler_ns", Kind::kDuration},
                              {holds_startup ? "Start-up" : "", "", "startup_ns", Kind::kDuration},
                              {"Call", "Name", "name", Kind::kName}},
                             options.keeps_values);
  table.notes = std::move(notes);
  return table;
}

}  // namespace klt::viewer
