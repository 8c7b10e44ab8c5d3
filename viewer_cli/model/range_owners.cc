#include "viewer_cli/model/range_owners.h"

#include <algorithm>

#include "viewer_cli/trace/sort_events.h"

namespace klt::viewer {
namespace {

// The nested ranges that are open, in a sweep over all events by start.
class OpenRanges {
 public:
  explicit OpenRanges(const std::vector<ThreadRole>& roles)
      : roles_(roles), stacks_(roles.size()) {}

  uint32_t InnermostAround(uint32_t thread, Interval time) {
    const uint32_t own = InnermostOn(thread, time);
    const std::optional<uint32_t> leader = roles_[thread].leader;
    return own == kNoEvent && leader ? InnermostOn(*leader, time) : own;
  }

  void Open(const Range& range) {
    std::vector<Entry>& stack = stacks_[range.thread];
    while (!stack.empty() && stack.back().end_ns < range.time.end_ns) stack.pop_back();
    stack.push_back({range.time.end_ns, range.id});
  }

 private:
  struct Entry {
    int64_t end_ns;
    uint32_t id;
  };

  uint32_t InnermostOn(uint32_t thread, Interval time) {
    std::vector<Entry>& stack = stacks_[thread];
    while (!stack.empty() && stack.back().end_ns < time.start_ns) stack.pop_back();
    const size_t around = FirstWhereNotNear(
        stack.size(), stack.size(), [&](size_t i) { return stack[i].end_ns >= time.end_ns; });
    return around == 0 ? kNoEvent : stack[around - 1].id;
  }

  const std::vector<ThreadRole>& roles_;
  std::vector<std::vector<Entry>> stacks_;
};

}  // namespace

RangeOwners::RangeOwners(const Model& model) {
  InParallel({[&] { overlaps_ = OverlappingRanges(model); }, [&] { roles_ = ThreadRoles(model); }});
  OpenRanges open(roles_);
  uint32_t next = 0;
  int64_t next_start_ns = INT64_MIN;
  const auto open_up_to = [&](int64_t time_ns) {
    for (; next < model.ranges.id_limit(); ++next) {
      const Range range = model.ranges[next];
      next_start_ns = range.time.start_ns;
      if (next_start_ns > time_ns) return;
      if (overlaps_[next]) {
        overlapping_.push_back(next);
        parents_.push_back(kNoEvent);
        continue;
      }
      parents_.push_back(open.InnermostAround(range.thread, range.time));
      if (range.style != RangeStyle::kMark) open.Open(range);
    }
  };
  for (const Call& call : model.calls.WithAllSelected()) {
    if (next_start_ns <= call.time.start_ns) open_up_to(call.time.start_ns);
    innermost_of_calls_.push_back(open.InnermostAround(call.thread, call.time));
  }
  open_up_to(INT64_MAX);
}

bool RangeOwners::Owns(const Range& range, const Call& call) const {
  return range.style != RangeStyle::kMark && range.time.start_ns <= call.time.start_ns &&
         call.time.end_ns <= range.time.end_ns &&
         (call.thread == range.thread || roles_[call.thread].leader == range.thread);
}

std::vector<uint32_t> RangeOwners::PathOf(const Trace& trace, uint32_t call) const {
  std::vector<uint32_t> path;
  for (uint32_t id = InnermostOf(call); id != kNoEvent; id = ParentOf(id)) path.push_back(id);
  for (const uint32_t id : overlapping_) {
    if (Owns(trace.ranges[id], trace.calls[call])) path.push_back(id);
  }
  std::sort(path.begin(), path.end());
  return path;
}

OwnedWork::OwnedWork(const Model& model, std::span<const uint32_t> work_ids) : model_(model) {
  const CallLinks& links = model.links();
  const RangeOwners& owners = model.owners();
  for (uint32_t place = 0; place < work_ids.size(); ++place) {
    const uint32_t call = links.CallOf(work_ids[place]);
    if (call == kNoEvent) continue;
    const uint32_t thread = model.calls[call].thread;
    by_thread_[thread].push_back({call, place});
    if (const auto leader = owners.RoleOf(thread).leader)
      by_thread_[*leader].push_back({call, place});
  }
  for (auto& [thread, submitted] : by_thread_) {
    SortNearlySorted(submitted, [](Submitted a, Submitted b) { return a.call < b.call; });
  }
}

std::vector<uint32_t> OwnedWork::Of(const Range& range) const {
  std::vector<uint32_t> places;
  const auto found = by_thread_.find(range.thread);
  if (found == by_thread_.end()) return places;
  const RangeOwners& owners = model_.owners();
  const auto start_of = [&](Submitted each) { return model_.calls[each.call].time.start_ns; };
  for (auto it = std::ranges::lower_bound(found->second, range.time.start_ns, {}, start_of);
       it != found->second.end() && start_of(*it) <= range.time.end_ns; ++it) {
    if (owners.Owns(range, model_.calls[it->call])) places.push_back(it->place);
  }
  std::sort(places.begin(), places.end());
  return places;
}

}  // namespace klt::viewer
