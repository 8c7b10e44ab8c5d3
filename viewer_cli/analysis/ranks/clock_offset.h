// Finds how far apart two clocks are from collectives that have no numbers, since a collective ends
// on all its ranks together.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>

#include "proto/events.h"

namespace klt::viewer::ranks {

// Collectives of one kind that other ranks ran, by their ends.
using Ends = std::multimap<int64_t, uint32_t>;

// One that this rank ran, with those that it may be one of.
struct Sighting {
  Interval time{};
  const Ends* candidates = nullptr;
};

// How far the ends of one collective may lie apart.
int64_t ToleranceOf(int64_t duration_ns);

// What to add to the sightings' times, which are in order. Nothing unless most of them then end
// with a candidate.
std::optional<int64_t> InferOffset(std::span<const Sighting> sightings);

}  // namespace klt::viewer::ranks
