// Finds how far apart two clocks are from collectives that nothing identifies for certain, since a
// collective ends on all its ranks together.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "proto/events.h"

namespace klt::viewer::ranks {

// Collectives of one kind that other ranks ran, by their ends.
using Ends = std::multimap<int64_t, uint32_t>;

// One that this rank ran, with those that it may be one of.
struct Sighting {
  Interval time{};
  const Ends* candidates = nullptr;
  // Otherwise the candidates include other communicators', which end at much the same times.
  bool knows_communicator = false;
  // Of the one with the same sequence number, which another job has too.
  std::optional<int64_t> namesake_end_ns{};
};

struct Offset {
  int64_t ns = 0;
  bool fits_numbers = false;  // So collectives with the same number are the same.
};

// How far the ends of one collective may lie apart, if nothing else says that it is one.
int64_t ToleranceOf(int64_t duration_ns);

// The same if its number does, in a recording this long. Clocks drift by up to 200 µs a second.
int64_t MostMissOver(int64_t span_ns);

// What to add to the sightings' times. Nothing unless they then end with candidates more often and
// more closely than chance would have it.
std::optional<Offset> InferOffset(std::vector<Sighting> sightings);

}  // namespace klt::viewer::ranks
