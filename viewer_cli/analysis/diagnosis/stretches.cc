#include "viewer_cli/analysis/diagnosis/stretches.h"

#include <algorithm>

namespace klt::viewer::diagnosis {

IntervalSet Intersection(const IntervalSet& a, const IntervalSet& b) {
  std::vector<Interval> shared;
  auto first = a.intervals().begin();
  auto second = b.intervals().begin();
  while (first != a.intervals().end() && second != b.intervals().end()) {
    const Interval both{std::max(first->start_ns, second->start_ns),
                        std::min(first->end_ns, second->end_ns)};
    if (both.start_ns < both.end_ns) shared.push_back(both);
    ++(first->end_ns < second->end_ns ? first : second);
  }
  return IntervalSet(std::move(shared));
}

IntervalSet Difference(const IntervalSet& a, const IntervalSet& b) {
  if (a.intervals().empty() || b.intervals().empty()) return a;
  std::vector<Interval> outside;
  int64_t from_ns = a.intervals().front().start_ns;
  for (const Interval each : b.intervals()) {
    if (from_ns < each.start_ns) outside.push_back({from_ns, each.start_ns});
    from_ns = std::max(from_ns, each.end_ns);
  }
  const int64_t end_ns = a.intervals().back().end_ns;
  if (from_ns < end_ns) outside.push_back({from_ns, end_ns});
  return Intersection(a, IntervalSet(std::move(outside)));
}

int64_t LengthIn(const IntervalSet& set, Interval time) {
  if (time.end_ns <= time.start_ns) return 0;
  return set.LengthBefore(time.end_ns) - set.LengthBefore(time.start_ns);
}

int64_t Length(const IntervalSet& set) { return set.LengthBefore(INT64_MAX); }

const Interval* StretchAt(const IntervalSet& set, int64_t time_ns) {
  const auto found = std::partition_point(set.intervals().begin(), set.intervals().end(),
                                          [&](Interval each) { return each.end_ns < time_ns; });
  return found != set.intervals().end() && found->start_ns <= time_ns ? &*found : nullptr;
}

}  // namespace klt::viewer::diagnosis
