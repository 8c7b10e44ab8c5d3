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
    spans.emplace_back(SpanBetween(**begin, edge)).is_adjacent = *begin + 1 == &edge;
    begun.erase(std::next(begin).base());
  }
  for (const Json* never_ended : begun) spans.push_back({*never_ended});
  return spans;
}

// Spans that lack an end, run backwards, or reach out of an earlier one. Two whose ends directly
// follow their begins were meant to overlap.
size_t CountFaults(const std::vector<JoinedSpan>& spans) {
  struct Timed {
    int64_t start_ns;
    int64_t end_ns;
    bool is_adjacent;
  };
  std::vector<Timed> timed;
  for (const JoinedSpan& span : spans) {
    const std::optional<int64_t> start_ns = TimeOfEdge(span.event);
    if (start_ns && span.duration_ns >= 0)
      timed.push_back({*start_ns, *start_ns + *span.duration_ns, span.is_adjacent});
  }
  std::ranges::sort(timed, {},
                    [](const Timed& each) { return std::pair(each.start_ns, -each.end_ns); });
  size_t faults = spans.size() - timed.size();
  std::vector<Timed> open;
  for (const Timed& span : timed) {
    while (!open.empty() && open.back().end_ns <= span.start_ns) open.pop_back();
    const bool reaches_out = !open.empty() && open.back().end_ns < span.end_ns;
    faults += reaches_out && !(span.is_adjacent && open.back().is_adjacent) ? 1 : 0;
    open.push_back(span);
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
