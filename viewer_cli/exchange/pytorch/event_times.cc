#include "viewer_cli/exchange/pytorch/event_times.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace klt::viewer {
namespace {

using json::Json;
using json::Member;
using json::Text;

bool IsBegin(const Json& edge) { return Text(edge, "ph") == "B"; }

std::optional<int64_t> TimeOfEdge(const Json& edge) { return NanosecondsOf(Member(edge, "ts")); }

JoinedSpan SpanBetween(Json begin, const Json& end) {
  if (const Json& more = Member(end, "args"); more.is_object()) {
    if (!Member(begin, "args").is_object()) begin["args"] = Json::object();
    begin["args"].update(more);
  }
  const std::optional<int64_t> start_ns = TimeOfEdge(begin);
  const std::optional<int64_t> end_ns = TimeOfEdge(end);
  return {std::move(begin), start_ns && end_ns ? std::optional(*end_ns - *start_ns) : std::nullopt};
}

std::vector<JoinedSpan> JoinInOrder(const std::vector<Json>& edges) {
  const bool is_balanced = 2 * std::ranges::count_if(edges, IsBegin) == std::ssize(edges);
  std::set<std::string_view> names_of_ends;
  for (const Json& edge : edges) {
    if (!IsBegin(edge)) names_of_ends.insert(Text(edge, "name"));
  }
  std::vector<JoinedSpan> spans;
  std::vector<const Json*> begun;
  for (const Json& edge : edges) {
    if (IsBegin(edge)) {
      begun.push_back(&edge);
      continue;
    }
    const std::string& name = Text(edge, "name");
    auto begin = std::find_if(begun.rbegin(), begun.rend(),
                              [&](const Json* each) { return Text(*each, "name") == name; });
    // An end need not have the name of its begin, but one with another may have lost its own.
    const bool is_renamed = begin == begun.rend() && is_balanced && !begun.empty() &&
                            !names_of_ends.contains(Text(*begun.back(), "name"));
    if (name.empty() || is_renamed) begin = begun.rbegin();
    if (begin == begun.rend()) {
      spans.push_back({edge});
      continue;
    }
    spans.push_back(SpanBetween(**begin, edge));
    begun.erase(std::next(begin).base());
  }
  for (const Json* never_ended : begun) spans.push_back({*never_ended});
  return spans;
}

// Spans that lack an end, run backwards, or reach out of an earlier one.
size_t CountFaults(const std::vector<JoinedSpan>& spans) {
  std::vector<std::pair<int64_t, int64_t>> times;  // Starts, and negated ends.
  for (const JoinedSpan& span : spans) {
    const std::optional<int64_t> start_ns = TimeOfEdge(span.event);
    if (start_ns && span.duration_ns >= 0)
      times.emplace_back(*start_ns, -*start_ns - *span.duration_ns);
  }
  std::ranges::sort(times);
  size_t faults = spans.size() - times.size();
  std::vector<int64_t> open_ends_ns;
  for (const auto& [start_ns, negated_end_ns] : times) {
    while (!open_ends_ns.empty() && open_ends_ns.back() <= start_ns) open_ends_ns.pop_back();
    faults += !open_ends_ns.empty() && open_ends_ns.back() < -negated_end_ns ? 1 : 0;
    open_ends_ns.push_back(-negated_end_ns);
  }
  return faults;
}

}  // namespace

// A double cannot hold Unix time in nanoseconds, so the microseconds are scaled in long double.
std::optional<int64_t> NanosecondsOf(const Json& microseconds) {
  const long double ns = json::NumberOf(microseconds).value_or(NAN) * 1000;
  return std::abs(ns) < 4e18L ? std::optional<int64_t>(std::llround(ns)) : std::nullopt;
}

// Only the file's order tells what belongs together at equal times, so it holds if it makes sense.
std::vector<JoinedSpan> JoinSpans(std::vector<Json> edges) {
  std::vector<JoinedSpan> best = JoinInOrder(edges);
  if (!std::ranges::all_of(edges, [](const Json& edge) { return TimeOfEdge(edge).has_value(); }))
    return best;
  // Each end that directly follows its begin is its own, even if the spans overlap.
  if (2 * best.size() == edges.size() &&
      std::ranges::adjacent_find(edges, {}, IsBegin) == edges.end() &&
      std::ranges::all_of(best, [](const JoinedSpan& span) { return span.duration_ns >= 0; })) {
    return best;
  }
  size_t fewest_faults = CountFaults(best);
  // At equal times, one span may follow another, or a span may have no length.
  for (const bool ends_come_first : {true, false}) {
    if (fewest_faults == 0) break;
    std::ranges::stable_sort(edges, {}, [&](const Json& edge) {
      return std::pair(TimeOfEdge(edge), IsBegin(edge) == ends_come_first);
    });
    std::vector<JoinedSpan> by_time = JoinInOrder(edges);
    if (const size_t faults = CountFaults(by_time); faults < fewest_faults) {
      fewest_faults = faults;
      best = std::move(by_time);
    }
  }
  return best;
}

}  // namespace klt::viewer
