#include "viewer_cli/exchange/pytorch/event_times.h"

#include <algorithm>
#include <cmath>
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
    // An end need not have the name of its begin, but one that has another may have lost its own.
    if (name.empty() || (begin == begun.rend() && is_balanced)) begin = begun.rbegin();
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

size_t CountSound(const std::vector<JoinedSpan>& spans) {
  return std::ranges::count_if(spans, [](const JoinedSpan& span) { return span.duration_ns >= 0; });
}

}  // namespace

// A double cannot hold Unix time in nanoseconds, so the microseconds are scaled in long double.
std::optional<int64_t> NanosecondsOf(const Json& microseconds) {
  const long double ns = json::NumberOf(microseconds).value_or(NAN) * 1000;
  return std::abs(ns) < 4e18L ? std::optional<int64_t>(std::llround(ns)) : std::nullopt;
}

// Only the file's order tells what belongs together at equal times, so it holds if it makes sense.
std::vector<JoinedSpan> JoinSpans(std::vector<Json> edges) {
  std::vector<JoinedSpan> as_written = JoinInOrder(edges);
  if (CountSound(as_written) == as_written.size() ||
      !std::ranges::all_of(edges, [](const Json& edge) { return TimeOfEdge(edge).has_value(); }))
    return as_written;
  std::ranges::stable_sort(
      edges, {}, [](const Json& edge) { return std::pair(TimeOfEdge(edge), IsBegin(edge)); });
  std::vector<JoinedSpan> by_time = JoinInOrder(edges);
  return std::move(CountSound(by_time) > CountSound(as_written) ? by_time : as_written);
}

}  // namespace klt::viewer
