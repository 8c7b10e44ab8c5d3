// What the Range Profiler API and the older sessions share.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace klt::fake {

// A counter data image is an array of these.
struct Range {
  double duration_ns = 0;
  double threads = 0;
  double instructions = 0;
  double host_accesses = 0;
  double peer_accesses = 0;
  uint64_t passes_taken = 0;  // One bit each.
  uint64_t passes = 0;
  bool is_mixed = false;  // Its passes were of different kernels.
};

}  // namespace klt::fake

struct CUpti_RangeProfiler_Object {
  uint32_t device = 0;
  bool is_session = false;
  bool heeds_pass_index = false;  // Of a session.
  bool knows_metrics = false;
  bool patches = false;  // In the first pass.
  bool has_taken_pass = false;
  bool started = false;
  bool replays = true;  // Or else the caller runs the kernel once for each pass.
  bool has_user_ranges = false;
  size_t passes = 0;
  size_t pass = 0;
  std::span<uint8_t> image{};
  // What the next decoding adds to the image.
  std::vector<klt::fake::Range> measured{};
  size_t dropped_ranges = 0;
};

namespace klt::fake {

using Profiler = CUpti_RangeProfiler_Object;

struct Profilers {
  std::mutex mutex;
  std::map<uint32_t, Profiler> by_device;
};

Profilers& TheProfilers();

void Configure(Profiler& profiler, std::span<const uint8_t> config);
// Adds what was measured to the image.
void Decode(Profiler& profiler);

}  // namespace klt::fake
