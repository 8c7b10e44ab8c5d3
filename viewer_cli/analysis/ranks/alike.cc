#include "viewer_cli/analysis/ranks/alike.h"

#include <algorithm>
#include <cmath>

namespace klt::viewer::ranks {

std::vector<std::vector<size_t>> GroupAlike(const std::vector<std::vector<double>>& times) {
  constexpr double kLeastTolerance = 0.03;
  double longest = 1;
  for (const std::vector<double>& own : times) {
    for (const double time : own) longest = std::max(longest, time);
  }
  for (double tolerance = kLeastTolerance * longest;; tolerance *= 1.5) {
    const auto is_near = [&](double a, double b) { return !(std::abs(a - b) > tolerance); };
    std::vector<std::vector<size_t>> groups;
    for (size_t i = 0; i < times.size() && groups.size() <= kMostSingleRanks; ++i) {
      const auto group = std::ranges::find_if(groups, [&](const std::vector<size_t>& each) {
        return std::ranges::equal(times[each.front()], times[i], is_near);
      });
      (group != groups.end() ? *group : groups.emplace_back()).push_back(i);
    }
    if (groups.size() > kMostSingleRanks) continue;
    std::ranges::stable_sort(groups, std::greater(), &std::vector<size_t>::size);
    return groups;
  }
}

}  // namespace klt::viewer::ranks
