// Packed columns of a chunk, encoded as rows arrive.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "proto/events.h"
#include "proto/fields.h"

namespace klt {

class VarintColumn {
 public:
  void Add(uint64_t value) {
    any_bits_ |= value;
    protozero::add_varint_to_buffer(&bytes_, value);
  }
  void AddSigned(int64_t value) { Add(protozero::encode_zigzag64(value)); }

  // The format reads an absent column as zeros.
  void WriteUnlessZeros(protozero::pbf_writer& message, uint32_t field) const {
    if (any_bits_ != 0) Write(message, field);
  }
  void Write(protozero::pbf_writer& message, uint32_t field) const {
    if (!bytes_.empty()) message.add_bytes(field, bytes_);
  }

 private:
  std::string bytes_;
  uint64_t any_bits_ = 0;
};

class DeltaColumn {
 public:
  void Add(uint64_t value) {
    deltas_.AddSigned(static_cast<int64_t>(value - previous_));
    previous_ = value;
  }
  void WriteUnlessZeros(protozero::pbf_writer& message, uint32_t field) const {
    deltas_.WriteUnlessZeros(message, field);
  }

 private:
  VarintColumn deltas_;
  uint64_t previous_ = 0;
};

class TimeColumns {
 public:
  void Add(Interval time) {
    if (!IsTimed(time)) {
      untimed_rows_.Add(rows_);
      time = {previous_end_ns_, previous_end_ns_};
    }
    gaps_.AddSigned(time.start_ns - previous_end_ns_);
    durations_.Add(time.duration_ns());
    previous_end_ns_ = time.end_ns;
    ++rows_;
  }

  void Write(protozero::pbf_writer& message, uint32_t field) const {
    protozero::pbf_writer times(message, field);
    gaps_.WriteUnlessZeros(times, field::times::kGapNs);
    durations_.Write(times, field::times::kDurationNs);
    untimed_rows_.Write(times, field::times::kUntimedRow);
  }

 private:
  VarintColumn gaps_;
  VarintColumn durations_;
  VarintColumn untimed_rows_;
  int64_t previous_end_ns_ = 0;
  uint32_t rows_ = 0;
};

}  // namespace klt
