#include "viewer_cli/trace/chunk_skimming.h"

#include <cstring>
#include <protozero/pbf_reader.hpp>

#include "proto/fields.h"

namespace klt::viewer {
namespace {

constexpr auto kNested = protozero::pbf_wire_type::length_delimited;

// Of the field in hand. Each varint has one byte without its top bit.
uint64_t CountValues(protozero::pbf_reader& message) {
  if (message.wire_type() != kNested) {
    const bool is_value = message.wire_type() == protozero::pbf_wire_type::varint;
    message.skip();
    return is_value ? 1 : 0;
  }
  const protozero::data_view packed = message.get_view();
  uint64_t count = 0;
  size_t i = 0;
  for (uint64_t word = 0; i + sizeof word <= packed.size(); i += sizeof word) {
    std::memcpy(&word, packed.data() + i, sizeof word);
    constexpr uint64_t kOnes = 0x0101010101010101;
    count += ((~word >> 7 & kOnes) * kOnes) >> 56;
  }
  for (; i < packed.size(); ++i) count += (packed.data()[i] & 0x80) == 0 ? 1 : 0;
  return count;
}

void CountRows(protozero::pbf_reader block, uint32_t times_field, SkimmedRows::Count& rows) {
  while (block.next(times_field, kNested)) {
    for (protozero::pbf_reader times = block.get_message(); times.next();) {
      if (times.tag() == field::times::kDurationNs) {
        rows.all += CountValues(times);
      } else if (times.tag() == field::times::kUntimedRow) {
        rows.untimed += CountValues(times);
      } else {
        times.skip();
      }
    }
  }
}

}  // namespace

std::optional<SkimmedRows> SkimChunk(std::string_view chunk, Skimmed what, std::string& rest) {
  SkimmedRows rows;
  rest.clear();
  try {
    protozero::pbf_reader fields(chunk.data(), chunk.size());
    for (size_t start = 0; fields.next(); start = chunk.size() - fields.length()) {
      const auto is = [&](uint32_t tag) {
        return fields.tag() == tag && fields.wire_type() == kNested;
      };
      if (is(field::chunk::kCalls)) {
        CountRows(fields.get_message(), field::call_columns::kTimes, rows.calls);
      } else if (is(field::chunk::kRanges)) {
        CountRows(fields.get_message(), field::range_columns::kTimes, rows.ranges);
      } else if (is(field::chunk::kKernels) && what == Skimmed::kKernelsToo) {
        CountRows(fields.get_message(), field::kernel_columns::kTimes, rows.kernels);
      } else {
        fields.skip();
        rest += chunk.substr(start, chunk.size() - fields.length() - start);
      }
    }
  } catch (const protozero::exception&) {
    return std::nullopt;
  }
  return rows;
}

}  // namespace klt::viewer
