#include "viewer_cli/trace/thread_habits.h"

#include "viewer_cli/trace/call_name.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

bool Encloses(Interval outer, Interval inner) {
  return outer.start_ns <= inner.start_ns && inner.end_ns <= outer.end_ns;
}

}  // namespace

void ThreadHabits::ClassifyNewTexts() {
  while (are_launches_.size() < trace_.texts.size()) {
    are_launches_.push_back(IsLaunchCall(trace_.texts[are_launches_.size()]));
  }
}

void ThreadHabits::WatchForBackwardNodes(uint32_t thread, Interval time, uint32_t domain,
                                         uint32_t name) {
  nestings_.resize(trace_.threads.size());
  auto& [last_to_end, bare_node] = nestings_[thread];
  if (Encloses(last_to_end, time)) return;
  if (time.end_ns >= last_to_end.end_ns) last_to_end = time;
  if (bare_node && !Encloses(time, *bare_node)) return;
  bare_node.reset();
  if (IsBackwardNode(trace_.texts[domain], trace_.texts[name])) bare_node = time;
  trace_.threads[thread].has_bare_backward_node = bare_node.has_value();
}

}  // namespace klt::viewer
