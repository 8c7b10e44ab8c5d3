#include "viewer_cli/analysis/stats/distribution.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <iterator>
#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

namespace klt::viewer {
namespace {

constexpr size_t kMostDistinct = 4096;
constexpr int kMostRoundedBits = 16;

int DroppedBits(uint64_t value, int bits) {
  return std::max(static_cast<int>(std::bit_width(value)) - bits, 0);
}

}  // namespace

std::string Distribution::Encode(const Values& values) {
  std::string encoded;
  for (const int64_t value : values)
    protozero::add_varint_to_buffer(&encoded, std::max<int64_t>(value, 0));
  return encoded;
}

bool Distribution::Add(std::string_view encoded) {
  const char* const end = encoded.data() + encoded.size();
  try {
    for (const char* next = encoded.data(); next != end;) {
      counts_.emplace_back(protozero::decode_varint(&next, end), 1);
      if (counts_.size() >= 2 * kMostDistinct) Compact();
    }
  } catch (const protozero::exception&) {
    return false;
  }
  return true;
}

void Distribution::Compact() {
  const auto round = [this](size_t from) {
    for (auto& [value, count] : std::span(counts_).subspan(from)) {
      value = value >> DroppedBits(value, bits_) << DroppedBits(value, bits_);
    }
  };
  round(compacted_);
  const auto middle = counts_.begin() + static_cast<ptrdiff_t>(compacted_);
  std::sort(middle, counts_.end());
  std::inplace_merge(counts_.begin(), middle, counts_.end());
  for (;; round(0)) {
    compacted_ = 0;
    for (const auto& [value, count] : counts_) {
      if (compacted_ > 0 && counts_[compacted_ - 1].first == value) {
        counts_[compacted_ - 1].second += count;
      } else {
        counts_[compacted_++] = {value, count};
      }
    }
    counts_.resize(compacted_);
    if (compacted_ <= kMostDistinct) return;
    bits_ = std::min(bits_ - 1, kMostRoundedBits);
  }
}

double Distribution::Median() {
  Compact();
  uint64_t all = 0;
  for (const auto& [value, count] : counts_) all += count;
  const auto at = [&](uint64_t place) {
    for (const auto& [value, count] : counts_) {
      // The middle of the values that were rounded to it.
      if (place < count) return value + (std::ldexp(1.0, DroppedBits(value, bits_)) - 1) / 2;
      place -= count;
    }
    return 0.0;
  };
  return (at((all - 1) / 2) + at(all / 2)) / 2;
}

double Distribution::error() const { return bits_ == 64 ? 0 : std::ldexp(1.0, -bits_); }

}  // namespace klt::viewer
