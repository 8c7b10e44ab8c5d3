#pragma once

#include <algorithm>
#include <cstdint>
#include <random>

namespace klt::agent {

// Picks one of each `period` launches. The first blocks are shorter, so that a short run has some
// too. The place in a block looks random, lest it keep time with the program, but is the same for
// all graphs and ranks: so the samples of a step's graphs fall into one step.
class SampleSchedule {
 public:
  explicit SampleSchedule(uint32_t period) : period_(period) {}

  // Counts a launch, and says whether it is picked.
  bool Next() {
    if (place_ == block_) {
      block_ = std::min(2 * block_, period_);
      picked_ = static_cast<uint32_t>(random_() % block_);
      place_ = 0;
    }
    return place_++ == picked_;
  }

 private:
  uint32_t period_;
  uint32_t block_ = 1;
  uint32_t place_ = 0;
  uint32_t picked_ = 0;
  std::minstd_rand random_{1};  // NOLINT(bugprone-random-generator-seed)
};

}  // namespace klt::agent
