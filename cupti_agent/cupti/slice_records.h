// The activity records that become slices: all that is neither a kernel, a copy nor a call.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cupti_host/cupti_library.h"
#include "proto/events.h"

namespace klt::agent {

// CUPTI 13.1 added it, so the headers of 13.0 have no name for it.
inline constexpr auto kGraphHostNodeKind = static_cast<CUpti_ActivityKind>(56);

template <typename Record>
Interval TimeOf(const Record& record) {
  return {static_cast<int64_t>(record.start), static_cast<int64_t>(record.end)};
}

struct SliceRecord {
  SliceTrack track{};
  Interval time{};
  uint32_t correlation = 0;  // As CUPTI has it.
  std::string name{};
  std::vector<Argument> arguments{};
};

// Nothing for a record of another kind.
std::optional<SliceRecord> SliceOf(const CUpti_Activity& record);

SliceTrack HostFunctionTrack(StreamKey stream);

}  // namespace klt::agent
