// Reading trace.proto's packed columns.
#pragma once

#include <google/protobuf/repeated_field.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "proto/events.h"
#include "proto/trace.pb.h"

namespace klt::viewer {

// An absent column holds zeros.
template <typename Value>
Value At(const google::protobuf::RepeatedField<Value>& column, int row) {
  return row < column.size() ? column[row] : Value{};
}

// A value from a newer minor version reads as the enum's zero.
template <typename Enum>
Enum EnumOf(int value, bool (*is_known)(int)) {
  return static_cast<Enum>(is_known(value) ? value : 0);
}

inline StreamKey StreamKeyOf(const pb::Stream& stream) {
  return {stream.device(), stream.context(), stream.id()};
}

// The limit keeps sums over a damaged file from overflowing.
inline uint64_t CopyCountOf(uint64_t stored) { return std::clamp<uint64_t>(stored, 1, UINT32_MAX); }

inline std::vector<uint64_t> RunningSums(const google::protobuf::RepeatedField<int64_t>& deltas,
                                         int rows) {
  std::vector<uint64_t> sums(rows);
  uint64_t sum = 0;
  for (int row = 0; row < std::min(rows, deltas.size()); ++row) {
    sums[row] = sum += static_cast<uint64_t>(deltas[row]);
  }
  return sums;
}

}  // namespace klt::viewer
