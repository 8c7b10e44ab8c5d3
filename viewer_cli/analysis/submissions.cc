#include "viewer_cli/analysis/submissions.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>

namespace klt::viewer {

std::vector<Submission> Submissions(const Trace& trace) {
  absl::flat_hash_map<CallKey, const Call*> calls;
  calls.reserve(trace.calls.size());
  // Some tools record a runtime call and the driver call inside it; the outer one comes first.
  for (const Call& call : trace.calls) {
    if (call.correlation != 0) calls.try_emplace(trace.KeyOf(call), &call);
  }
  std::vector<Submission> submissions;
  for (const GpuWork& item : trace.work) {
    const auto call = calls.find(trace.KeyOf(item));
    if (call != calls.end() && item.timing != Timing::kUntimed)
      submissions.push_back({call->second, &item});
  }
  std::stable_sort(submissions.begin(), submissions.end(),
                   [](const Submission& a, const Submission& b) { return a.call < b.call; });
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
