#include "cupti_agent/threads/state_track.h"

#include <utility>

namespace klt::agent {
namespace {

// What has not ended is lost if the program is killed, so a state that lasts is first written soon.
constexpr int64_t kLongestFirstSliceNs = 1'000'000'000;
constexpr int64_t kLongestSliceNs = 10'000'000'000;
// A busy machine often wakes the sampler late by this much.
constexpr int64_t kUsualDelayNs = 5'000'000;

// Two instructions of one line are different frames.
bool AreSameLines(const PythonFrameInfo* a, const PythonFrameInfo* b) {
  for (; a != b; a = a->caller.get(), b = b->caller.get()) {
    if (a == nullptr || b == nullptr) return false;
    if (a->line != b->line || a->function != b->function || a->file != b->file) return false;
  }
  return true;
}

bool AreSame(const StateSample& a, const StateSample& b) {
  return a.state == b.state && AreSameLines(a.python_stack.get(), b.python_stack.get()) &&
         a.native_stack == b.native_stack;
}

}  // namespace

void StateTrack::Add(StateSample sample, int64_t now_ns, int64_t interval_ns,
                     std::vector<StateSlice>& ended) {
  int64_t start_ns = now_ns;
  if (open_) {
    Interval& time = open_->time;
    const int64_t gap_ns = now_ns - time.end_ns;
    const bool is_next = gap_ns <= 2 * interval_ns + kUsualDelayNs;
    const bool goes_on = is_next && AreSame(open_->sample, sample);
    if (goes_on && now_ns - time.start_ns < (is_first_ ? kLongestFirstSliceNs : kLongestSliceNs)) {
      time.end_ns = now_ns;
      return;
    }
    is_first_ = !goes_on;
    time.end_ns += (is_next ? gap_ns : interval_ns) / 2;
    start_ns = is_next ? time.end_ns : now_ns - interval_ns / 2;
    End(ended);
  }
  open_ = {track_, {start_ns, now_ns}, std::move(sample)};
}

void StateTrack::End(std::vector<StateSlice>& ended) {
  if (open_ && open_->time.end_ns > open_->time.start_ns) ended.push_back(*std::move(open_));
  open_.reset();
}

}  // namespace klt::agent
