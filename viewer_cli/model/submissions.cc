#include "viewer_cli/model/submissions.h"

#include <algorithm>
#include <numeric>

#include "viewer_cli/io/limits.h"

namespace klt::viewer {
namespace {

// Of one thread, by start. Ranges that nest end last to first, which costs nothing for the others.
class OpenRanges {
 public:
  explicit OpenRanges(const Trace& trace) : trace_(trace) {}

  std::span<const size_t> indices() const { return indices_; }

  void Add(size_t index) {
    indices_.push_back(index);
    first_ends_.push_back(std::min(first_ends_.back(), trace_.ranges[index].time.end_ns));
  }

  void DropThoseEndingBefore(int64_t time_ns) {
    std::vector<size_t> kept;
    for (; first_ends_.back() < time_ns; first_ends_.pop_back(), indices_.pop_back()) {
      if (trace_.ranges[indices_.back()].time.end_ns >= time_ns) kept.push_back(indices_.back());
    }
    std::for_each(kept.rbegin(), kept.rend(), [this](size_t index) { Add(index); });
  }

 private:
  const Trace& trace_;
  std::vector<size_t> indices_;
  std::vector<int64_t> first_ends_ = {INT64_MAX};  // Element i: the earliest of the first i ranges.
};

}  // namespace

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
  std::vector<OpenRanges> open_by_thread(trace.threads.size(), OpenRanges(trace));
  size_t next = 0;
  Submissions(trace).ForEachTimed([&](const Submission& submission) {
    const Call& call = *submission.call;
    for (; next < trace.ranges.size() && trace.ranges[next].time.start_ns <= call.time.start_ns;
         ++next) {
      const Range& range = trace.ranges[next];
      if (range.style != RangeStyle::kMark) open_by_thread[range.thread].Add(next);
    }
    OpenRanges& open = open_by_thread[call.thread];
    open.DropThoseEndingBefore(call.time.end_ns);
    visit(submission, open.indices());
  });
}

std::optional<std::string> WhyRangesAreTooDeep(const Trace& trace) {
  uint64_t pairs = 0;
  size_t deepest = 0;
  ForEachWithRanges(trace, [&](const Submission&, std::span<const size_t> ranges) {
    pairs += ranges.size();
    deepest = std::max(deepest, ranges.size());
  });
  if (pairs <= kRangePairsAlwaysListed || pairs <= kMaxMeanRangeDepth * trace.work.size()) {
    return std::nullopt;
  }
  return "it counts each launch in every NVTX range that is open, and these nest up to " +
         std::to_string(deepest) + " deep, where the limit is " +
         std::to_string(kMaxMeanRangeDepth) +
         " on average. Look for a push without its pop, or use nvtx_tree.";
}

}  // namespace klt::viewer
