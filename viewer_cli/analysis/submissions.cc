#include "viewer_cli/analysis/submissions.h"

#include <algorithm>
#include <numeric>

namespace klt::viewer {

Submissions::Submissions(const Trace& trace) : trace_(trace), by_key_(trace.work.size()) {
  std::iota(by_key_.begin(), by_key_.end(), 0);
  const auto before = [&](uint32_t a, uint32_t b) {
    return std::pair(trace.KeyOf(trace.work[a]), a) < std::pair(trace.KeyOf(trace.work[b]), b);
  };
  if (!std::is_sorted(by_key_.begin(), by_key_.end(), before)) {
    std::sort(by_key_.begin(), by_key_.end(), before);
  }
}

// The first place whose key is not below `key`. Calls come nearly in order, so a guess mostly hits.
size_t Submissions::Find(CallKey key, size_t guess) const {
  if ((guess == 0 || KeyAt(guess - 1) < key) && (guess == by_key_.size() || KeyAt(guess) >= key)) {
    return guess;
  }
  const auto is_below = [&](uint32_t i) { return trace_.KeyOf(trace_.work[i]) < key; };
  return std::partition_point(by_key_.begin(), by_key_.end(), is_below) - by_key_.begin();
}

void Submissions::ForEachCall(
    const std::function<void(const Call&, std::span<const Submission>)>& visit) const {
  // Some tools record a runtime call and the driver call inside it; the outer one comes first.
  std::vector<bool> is_taken(by_key_.size());
  std::vector<size_t> guesses(trace_.processes.size());
  std::vector<Submission> submitted;
  for (const Call& call : trace_.calls) {
    submitted.clear();
    if (const CallKey key = trace_.KeyOf(call); call.correlation != 0) {
      size_t& place = guesses[key.first];
      for (place = Find(key, place);
           place < by_key_.size() && KeyAt(place) == key && !is_taken[place]; ++place) {
        is_taken[place] = true;
        submitted.push_back({&call, &trace_.work[by_key_[place]]});
      }
    }
    visit(call, submitted);
  }
}

void Submissions::ForEachTimed(const std::function<void(const Submission&)>& visit) const {
  ForEachCall([&](const Call&, std::span<const Submission> submitted) {
    for (const Submission& each : submitted) {
      if (each.work->timing != Timing::kUntimed) visit(each);
    }
  });
}

void ForEachWithRanges(
    const Trace& trace,
    const std::function<void(const Submission&, std::span<const size_t>)>& visit) {
  std::vector<std::vector<size_t>> open_by_thread(trace.threads.size());
  size_t next = 0;
  Submissions(trace).ForEachTimed([&](const Submission& submission) {
    const Call& call = *submission.call;
    for (; next < trace.ranges.size() && trace.ranges[next].time.start_ns <= call.time.start_ns;
         ++next) {
      const Range& range = trace.ranges[next];
      if (range.style != RangeStyle::kMark) open_by_thread[range.thread].push_back(next);
    }
    std::vector<size_t>& open = open_by_thread[call.thread];
    std::erase_if(open, [&](size_t i) { return trace.ranges[i].time.end_ns < call.time.end_ns; });
    visit(submission, open);
  });
}

}  // namespace klt::viewer
