// Nsight Compute's way of naming the NVTX ranges that a launch must be inside of.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt {

struct OpenRanges {
  std::vector<ScopeRange> pushed{};   // On the launching thread, outermost first.
  std::vector<ScopeRange> started{};  // By any thread.
};

// [regex:][DOMAIN@]RANGES, as docs/counters.md describes it.
class RangePattern {
 public:
  // Throws Failure.
  explicit RangePattern(std::string_view text);

  bool Matches(const OpenRanges& ranges) const;

 private:
  using Matcher = std::function<bool(std::string_view)>;

  bool MatchesStack(const std::vector<std::string_view>& stack) const;
  std::vector<std::string_view> InDomain(const std::vector<ScopeRange>& ranges) const;

  Matcher domain_;
  std::vector<Matcher> names_;  // For a stack, a null one stands for any number of ranges.
  bool is_stack_ = false;
};

}  // namespace klt
