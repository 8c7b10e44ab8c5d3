#pragma once

#include <cstdint>
#include <string_view>

#include "cupti_agent/counters/selection/launch_selector.h"

namespace klt::agent {

// A launch of a kernel or a CUDA graph that is about to run.
struct Submission {
  // A peer kernel waits for other work, or is waited for.
  enum class Kind : uint8_t { kKernel, kPeerKernel, kGraph };

  static Submission OfKernel(const Launch& launch, const LaunchSelector::Decision& decision,
                             uint64_t correlation);
  static Submission OfGraph(const CuptiLibrary& cupti, const GraphLaunch& launch, CUcontext context,
                            uint64_t correlation);

  // No pass may hold it, and it matches no launch that one may hold.
  void KeepOutOfPasses();

  CUcontext context = nullptr;
  uint64_t correlation = 0;
  uint64_t key = 0;           // Of name, code and shape; the same in every run of the program.
  uint64_t function = 0;      // The same without the shape.
  uint64_t launch = 0;        // Its place among the launches of kernels.
  std::string_view symbol{};  // Lasts as long as the recording. Empty for a graph.
  uint32_t graph = 0;
  Kind kind = Kind::kKernel;
  bool is_chosen = false;  // By the options that choose kernels.
};

// Scatters the bits, so that sums and polynomials of keys seldom collide.
inline uint64_t Mix(uint64_t seed, uint64_t value) {
  uint64_t bits = (seed ^ value) + 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 30) * 0xBF58'476D'1CE4'E5B9;
  bits = (bits ^ bits >> 27) * 0x94D0'49BB'1331'11EB;
  return bits ^ bits >> 31;
}

}  // namespace klt::agent
