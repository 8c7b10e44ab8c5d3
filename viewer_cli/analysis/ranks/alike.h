#pragma once

#include <cstddef>
#include <vector>

namespace klt::viewer::ranks {

// Up to this many ranks get a row each.
inline constexpr size_t kMostSingleRanks = 8;

// Sorts ranks into at most kMostSingleRanks groups, the largest first. Each has the indices of
// ranks whose times all differ by little, beside the longest of them.
std::vector<std::vector<size_t>> GroupAlike(const std::vector<std::vector<double>>& times);

}  // namespace klt::viewer::ranks
