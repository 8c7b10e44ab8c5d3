// The samples of whole GPUs, joined into one series for each GPU of each process.
#pragma once

#include <cstdint>
#include <map>

#include "viewer_cli/trace/outline.h"

namespace kernelight {
class DeviceSamples;
}

namespace klt::viewer {

class SampleLoader {
 public:
  SampleLoader(Outline& outline, Trace& trace) : outline_(outline), trace_(trace) {}

  // False for a message that is malformed.
  bool Add(uint32_t process, const pb::DeviceSamples& block);
  // Puts each series in order. Returns how many samples it dropped for overlapping another.
  uint64_t Finish();

 private:
  SampleSeries& SeriesOf(uint32_t process, const pb::DeviceSamples& block, uint32_t metric_list);

  Outline& outline_;
  Trace& trace_;
  std::map<std::pair<uint32_t, uint32_t>, size_t> series_;  // By process and device.
};

}  // namespace klt::viewer
