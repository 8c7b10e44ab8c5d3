// Which call submitted each piece of GPU work, and inside which NVTX ranges.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct Submission {
  const Call* call;
  const GpuWork* work;
};

// Costs four bytes for each piece of work, since it stands beside a whole trace.
class Submissions {
 public:
  explicit Submissions(const Trace& trace);

  // Visits every call in order, with the work that it submitted, timed or not.
  void ForEachCall(
      const std::function<void(const Call&, std::span<const Submission>)>& visit) const;
  // In the order of the calls. Work without times, or whose call is not in the trace, is left out.
  void ForEachTimed(const std::function<void(const Submission&)>& visit) const;

 private:
  CallKey KeyAt(size_t place) const { return trace_.KeyOf(trace_.work[by_key_[place]]); }
  size_t Find(CallKey key, size_t guess) const;

  const Trace& trace_;
  std::vector<uint32_t> by_key_;  // Indices into Trace::work.
};

// Visits each submission with the indices of the ranges that were open on its thread for the whole
// call, outermost first.
void ForEachWithRanges(
    const Trace& trace,
    const std::function<void(const Submission&, std::span<const size_t>)>& visit);

// Nothing if a report can afford to go through all the ranges of each submission.
std::optional<std::string> WhyRangesAreTooDeep(const Trace& trace);

}  // namespace klt::viewer
