#include "viewer_cli/analysis/submissions.h"

#include <algorithm>

namespace klt::viewer {
namespace {

// Finds calls by correlation. Those come nearly in order, so this is smaller and faster than a hash
// table.
class CallIndex {
 public:
  explicit CallIndex(const Trace& trace) : by_process_(trace.processes.size()) {
    for (const Call& call : trace.calls) {
      if (call.correlation != 0) by_process_[trace.threads[call.thread].process].push_back(&call);
    }
    // Some tools record a runtime call and the driver call inside it; the outer one stays first.
    const auto before = [](const Call* a, const Call* b) {
      return a->correlation < b->correlation;
    };
    for (std::vector<const Call*>& calls : by_process_) {
      if (!std::is_sorted(calls.begin(), calls.end(), before)) {
        std::stable_sort(calls.begin(), calls.end(), before);
      }
    }
  }

  const Call* Find(CallKey key) const {
    const std::vector<const Call*>& calls = by_process_[key.first];
    const auto found = std::partition_point(calls.begin(), calls.end(), [&](const Call* call) {
      return call->correlation < key.second;
    });
    return found != calls.end() && (*found)->correlation == key.second ? *found : nullptr;
  }

 private:
  std::vector<std::vector<const Call*>> by_process_;
};

}  // namespace

std::vector<Submission> SubmissionsWithUntimed(const Trace& trace) {
  const CallIndex calls(trace);
  std::vector<Submission> submissions;
  submissions.reserve(trace.work.size());
  for (const GpuWork& item : trace.work) {
    if (const Call* call = calls.Find(trace.KeyOf(item))) submissions.push_back({call, &item});
  }
  const auto before = [](const Submission& a, const Submission& b) { return a.call < b.call; };
  if (!std::is_sorted(submissions.begin(), submissions.end(), before)) {
    std::stable_sort(submissions.begin(), submissions.end(), before);
  }
  return submissions;
}

std::vector<Submission> Submissions(const Trace& trace) {
  std::vector<Submission> submissions = SubmissionsWithUntimed(trace);
  std::erase_if(submissions,
                [](const Submission& each) { return each.work->timing == Timing::kUntimed; });
  return submissions;
}

void ForEachWithRanges(
    const Trace& trace,
    const std::function<void(const Submission&, std::span<const size_t>)>& visit) {
  std::vector<std::vector<size_t>> open_by_thread(trace.threads.size());
  size_t next = 0;
  for (const Submission& submission : Submissions(trace)) {
    const Call& call = *submission.call;
    for (; next < trace.ranges.size() && trace.ranges[next].time.start_ns <= call.time.start_ns;
         ++next) {
      const Range& range = trace.ranges[next];
      if (range.style != RangeStyle::kMark) open_by_thread[range.thread].push_back(next);
    }
    std::vector<size_t>& open = open_by_thread[call.thread];
    std::erase_if(open, [&](size_t i) { return trace.ranges[i].time.end_ns < call.time.end_ns; });
    visit(submission, open);
  }
}

}  // namespace klt::viewer
