#include "cupti_agent/tracing/graph_record_switch.h"

#include <chrono>

namespace klt::agent {

void GraphRecordSwitch::Enter(bool by_node) {
  constexpr std::chrono::seconds kPatience(2);
  const std::lock_guard turn(turn_mutex_);
  std::unique_lock lock(mutex_);
  const auto may_enter = [&] { return calls_ == 0 || is_by_node_ == by_node || has_given_up_; };
  if (!left_.wait_for(lock, kPatience, may_enter)) has_given_up_ = true;
  Set(by_node || has_given_up_);
  ++calls_;
}

bool GraphRecordSwitch::TryToEnterByNode() {
  const std::unique_lock turn(turn_mutex_, std::try_to_lock);
  const std::lock_guard lock(mutex_);
  if (!turn || (calls_ > 0 && !is_by_node_)) return false;
  Set(true);
  calls_ += is_by_node_ ? 1 : 0;
  return is_by_node_;
}

void GraphRecordSwitch::Leave() {
  const std::lock_guard lock(mutex_);
  if (--calls_ > 0) return;
  Set(has_given_up_);
  left_.notify_all();
}

bool GraphRecordSwitch::has_given_up() {
  const std::lock_guard lock(mutex_);
  return has_given_up_;
}

// The caller holds mutex_.
void GraphRecordSwitch::Set(bool by_node) {
  if (by_node == is_by_node_) return;
  constexpr CUpti_ActivityKind kKind = CUPTI_ACTIVITY_KIND_GRAPH_TRACE;
  if (by_node ? cupti_.ActivityDisable.Tolerate(kKind) : cupti_.ActivityEnable.Tolerate(kKind)) {
    is_by_node_ = by_node;
  } else if (is_by_node_) {
    has_given_up_ = true;
  }
}

}  // namespace klt::agent
