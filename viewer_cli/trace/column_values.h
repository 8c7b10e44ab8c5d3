// Reading trace.proto's packed columns.
#pragma once

#include <google/protobuf/repeated_field.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace klt::viewer {

// An absent column holds zeros.
template <typename Value>
Value At(const google::protobuf::RepeatedField<Value>& column, int row) {
  return row < column.size() ? column[row] : Value{};
}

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
