// Packed columns of a chunk, encoded as rows arrive.
#pragma once

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>

#include "proto/events.h"
#include "proto/fields.h"

namespace klt {

inline void WriteStream(protozero::pbf_writer& parent, uint32_t field, const StreamKey& key) {
  protozero::pbf_writer stream(parent, field);
  stream.add_uint32(field::stream::kDevice, key.device);
  stream.add_uint32(field::stream::kContext, key.context);
  stream.add_uint32(field::stream::kId, key.id);
}

class VarintColumn {
 public:
  void Add(uint64_t value) {
    if (bytes_.empty()) {
      if (value == 0) {
        ++leading_zeros_;
        return;
      }
      bytes_.assign(leading_zeros_, '\0');
    }
    for (; value >= 0x80; value >>= 7) bytes_.push_back(static_cast<char>(value | 0x80));
    bytes_.push_back(static_cast<char>(value));
  }
  void AddSigned(int64_t value) { Add(protozero::encode_zigzag64(value)); }

  // The format reads an absent column as zeros.
  void WriteUnlessZeros(protozero::pbf_writer& message, uint32_t field) const {
    if (!bytes_.empty()) message.add_bytes(field, bytes_);
  }
  void Write(protozero::pbf_writer& message, uint32_t field) const {
    WriteUnlessZeros(message, field);
    if (bytes_.empty() && leading_zeros_ > 0)
      message.add_bytes(field, std::string(leading_zeros_, '\0'));
  }

 private:
  std::string bytes_;  // Empty as long as there are only zeros, as in many columns.
  size_t leading_zeros_ = 0;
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
