// The timeline's events as bytes, which page/timeline/rows.js reads.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "viewer_cli/analysis/ranks/lateness.h"
#include "viewer_cli/report/timeline_looks.h"

namespace klt::viewer::report {

class EventWriter {
 public:
  // Neighbours shorter than `step_ns` are written as one.
  EventWriter(const Model& trace, Looks& looks, TimelineStacks& stacks, int64_t step_ns);

  // What is written from now on is of this process, by its index.
  void Choose(uint32_t process);
  // Each returns how the page is to read it.
  Json Write(const Lane& lane);
  Json Write(const CounterLane& lane);
  Json WriteArrivals(const ranks::Lateness& lateness, size_t member);

  // By the processes' numbers.
  const std::map<uint32_t, std::string>& bytes() const { return bytes_; }

 private:
  struct Sightings {
    uint32_t count = 0;
    uint64_t last_run = 0;
  };

  void WriteWhole(uint64_t value);
  void WriteTime(Interval time);
  void WriteOthers(const Lane& lane, size_t first, size_t end);
  int64_t LinkOf(const Bar& bar) const;

  const Model& trace_;
  Looks& looks_;
  TimelineStacks& stacks_;
  const int64_t step_ns_;
  std::vector<bool> has_work_;  // By call.
  std::map<uint32_t, std::string> bytes_;
  std::string* own_bytes_ = nullptr;
  // In the merged runs of the process in hand, by kind, name and kernel.
  absl::flat_hash_map<std::tuple<BarKind, uint32_t, uint32_t>, Sightings> sightings_;
  uint64_t runs_ = 0;  // Of all lanes.
  int64_t last_end_ns_ = 0;
};

}  // namespace klt::viewer::report
