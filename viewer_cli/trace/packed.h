// Rows in a third of their memory. Neighbouring events differ little, so a block of them keeps the
// high bytes that all its rows have in a field only once. Any row can be read at once, and the
// compiler drops the reading of fields that are not used.
//
// A row is an integer, or a struct whose Fields() ties its Intervals, integers and enums.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <functional>
#include <iterator>
#include <memory>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

#include "proto/events.h"
#include "viewer_cli/trace/parallel.h"

namespace klt::viewer {

inline constexpr size_t kBlockRows = 512;

template <typename Row>
class PackedBlock {
 public:
  PackedBlock() = default;

  explicit PackedBlock(std::span<const Row> rows) {
    Pack(
        rows.size(), [&](size_t place)
                         __attribute__((always_inline)) { return WordsOf(rows[place]); });
  }

  // A block that is still being filled keeps all bytes. It takes over the first `count` rows.
  static PackedBlock Open(size_t room, const PackedBlock& earlier, size_t count) {
    PackedBlock block;
    block.bytes_ = std::make_unique_for_overwrite<Bytes>(room * sizeof(Words));
    std::copy_n(earlier.bytes_.get(), count * sizeof(Words), block.bytes_.get());
    block.stride_ = sizeof(Words);
    block.masks_.fill(UINT64_MAX);
    for (size_t i = 0; i < kWords; ++i)
      block.offsets_[i] = static_cast<uint8_t>(i * sizeof(uint64_t));
    return block;
  }
  [[gnu::always_inline]] void SetInOpen(size_t place, const Row& row) {
    const Words words = WordsOf(row);
    char* const out = bytes_.get() + place * sizeof(Words);
    ForEachWord(
        [&](size_t i) { std::memcpy(out + i * sizeof(uint64_t), &words[i], sizeof(uint64_t)); });
  }
  PackedBlock Closed(size_t count) const {
    PackedBlock block;
    block.Pack(
        count, [in = bytes_.get()](size_t place) __attribute__((always_inline)) {
          Words words{};
          ForEachWord([&](size_t i) {
            std::memcpy(&words[i], in + place * sizeof(Words) + i * sizeof(uint64_t),
                        sizeof(uint64_t));
          });
          return words;
        });
    return block;
  }

  [[gnu::always_inline]] Row operator[](size_t place) const {
    Row row{};
    Read(place, row);
    return row;
  }

  // Unless it is inlined, GCC drops the call as one without effect.
  [[gnu::always_inline]] void Prefetch(size_t place) const {
    __builtin_prefetch(bytes_.get() + place * stride_);
  }

  [[gnu::always_inline]] void Read(size_t place, Row& row) const {
    const char* const bytes = bytes_.get() + place * stride_;
    size_t i = 0;
    const auto next = [&]() __attribute__((always_inline)) {
      uint64_t word = 0;
      std::memcpy(&word, bytes + offsets_[i], sizeof word);
      word = (word & masks_[i]) | common_[i];
      ++i;
      return static_cast<int64_t>(word);
    };
    ForEachField(
        row, [&]<typename Field>(Field & field) __attribute__((always_inline)) {
          if constexpr (std::is_same_v<Field, Interval>) {
            field.start_ns = next();
            field.end_ns = field.start_ns + next();
          } else {
            field = static_cast<Field>(next());
          }
        });
  }

 private:
  static_assert(std::endian::native == std::endian::little);
  using Bytes = char[];  // NOLINT(modernize-avoid-c-arrays): a vector would fill itself first.

  template <typename Visit>
  [[gnu::always_inline]] static constexpr void ForEachField(Row& row, Visit visit) {
    if constexpr (std::is_integral_v<Row>) {
      visit(row);
    } else {
      VisitEach(row.Fields(), visit,
                std::make_index_sequence<std::tuple_size_v<decltype(row.Fields())>>());
    }
  }
  template <typename Fields, typename Visit, size_t... kIndex>
  [[gnu::always_inline]] static constexpr void VisitEach(Fields fields, Visit& visit,
                                                         std::index_sequence<kIndex...>) {
    (visit(std::get<kIndex>(fields)), ...);
  }

  static constexpr size_t kWords = [] {
    size_t words = 0;
    Row row{};
    ForEachField(row,
                 [&]<typename Field>(Field&) { words += std::is_same_v<Field, Interval> ? 2 : 1; });
    return words;
  }();
  using Words = std::array<uint64_t, kWords>;

  template <typename Visit>
  [[gnu::always_inline]] static void ForEachWord(Visit visit) {
#pragma GCC unroll 16
    for (size_t i = 0; i < kWords; ++i) visit(i);
  }

  [[gnu::always_inline]] static Words WordsOf(Row row) {
    Words words{};
    size_t i = 0;
    ForEachField(
        row, [&]<typename Field>(Field & field) __attribute__((always_inline)) {
          if constexpr (std::is_same_v<Field, Interval>) {
            words[i++] = static_cast<uint64_t>(field.start_ns);
            words[i++] = static_cast<uint64_t>(field.duration_ns());
          } else {
            words[i++] = static_cast<uint64_t>(field);
          }
        });
    return words;
  }

  template <typename WordsAt>
  void Pack(size_t count, WordsAt words_at) {
    const Words first = words_at(0);
    Words differing{};
    for (size_t place = 1; place < count; ++place) {
      const Words words = words_at(place);
      ForEachWord([&](size_t i) { differing[i] |= words[i] ^ first[i]; });
    }
    std::array<size_t, kWords> offsets{};
    size_t stride = 0;
    ForEachWord([&](size_t i) {
      const size_t bytes = (std::bit_width(differing[i]) + 7) / 8;
      masks_[i] = bytes == sizeof(uint64_t) ? UINT64_MAX : (uint64_t{1} << 8 * bytes) - 1;
      common_[i] = first[i] & ~masks_[i];
      offsets[i] = std::exchange(stride, stride + bytes);
      offsets_[i] = static_cast<uint8_t>(offsets[i]);
    });
    stride_ = stride;
    // Words are read and written whole, also the last. Each overwrites the high bytes before it.
    bytes_ = std::make_unique_for_overwrite<Bytes>(count * stride + sizeof(uint64_t));
    char* out = bytes_.get();
    for (size_t place = 0; place < count; ++place, out += stride) {
      const Words words = words_at(place);
      ForEachWord([&](size_t i) { std::memcpy(out + offsets[i], &words[i], sizeof(uint64_t)); });
    }
  }

  std::unique_ptr<Bytes> bytes_;
  size_t stride_ = 0;
  std::array<uint8_t, kWords> offsets_{};
  Words masks_{};
  Words common_{};
};

// Goes through a list whose operator[] gives values, and whose After gives the next index.
template <typename List, typename Row>
class RowIterator {
 public:
  using iterator_category = std::input_iterator_tag;
  using value_type = Row;
  using difference_type = ptrdiff_t;
  using pointer = void;
  using reference = Row;

  RowIterator() = default;
  RowIterator(const List* list, size_t index) : list_(list), index_(index) {}

  [[gnu::always_inline]] Row operator*() const { return (*list_)[index_]; }
  RowIterator& operator++() {
    index_ = list_->After(index_);
    return *this;
  }
  RowIterator operator++(int) { return std::exchange(*this, {list_, list_->After(index_)}); }
  bool operator==(const RowIterator& other) const { return index_ == other.index_; }

 private:
  const List* list_ = nullptr;
  size_t index_ = 0;
};

template <typename Row>
class Packed {
 public:
  // On all cores. fill(first, rows) sets the rows from the index `first` on.
  static Packed Generate(size_t size, const std::function<void(size_t, std::span<Row>)>& fill) {
    constexpr size_t kTaskRows = 64 * kBlockRows;
    Packed packed;
    packed.size_ = size;
    packed.blocks_.resize((size + kBlockRows - 1) / kBlockRows);
    ParallelFor((size + kTaskRows - 1) / kTaskRows, [&](size_t task) {
      const size_t first = task * kTaskRows;
      std::vector<Row> rows(std::min(kTaskRows, size - first));
      fill(first, rows);
      std::ranges::move(BlocksOf(rows), &packed.blocks_[first / kBlockRows]);
    });
    return packed;
  }

  // The last may be short.
  static std::vector<PackedBlock<Row>> BlocksOf(std::span<const Row> rows) {
    std::vector<PackedBlock<Row>> blocks;
    for (size_t i = 0; i < rows.size(); i += kBlockRows) {
      blocks.emplace_back(rows.subspan(i, std::min(kBlockRows, rows.size() - i)));
    }
    return blocks;
  }

  Packed() = default;
  // This one and a generated one take no more rows.
  explicit Packed(std::span<const Row> rows) : blocks_(BlocksOf(rows)), size_(rows.size()) {}

  [[gnu::always_inline]] Row operator[](size_t index) const {
    return blocks_[index / kBlockRows][index % kBlockRows];
  }
  // Faster than assigning each, which would put it together on the stack first.
  void Read(size_t first, std::span<Row> rows) const {
    for (Row& row : rows) {
      blocks_[first / kBlockRows].Read(first % kBlockRows, row);
      ++first;
    }
  }
  // Faster than the iterators, which look the block up for each row.
  template <typename Visit>
  [[gnu::always_inline]] void ForEach(const Visit& visit) const {
    for (size_t first = 0; first < size_; first += kBlockRows) {
      const PackedBlock<Row>& block = blocks_[first / kBlockRows];
      const size_t rows = std::min(kBlockRows, size_ - first);
      for (size_t place = 0; place < rows; ++place) visit(block[place]);
    }
  }
  [[gnu::always_inline]] void Prefetch(size_t index) const {
    blocks_[index / kBlockRows].Prefetch(index % kBlockRows);
  }
  Row back() const { return (*this)[size_ - 1]; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  static size_t After(size_t index) { return index + 1; }
  RowIterator<Packed, Row> begin() const { return {this, 0}; }
  RowIterator<Packed, Row> end() const { return {this, size_}; }

  [[gnu::always_inline]] void push_back(const Row& row) {
    if (size_ == room_end_) [[unlikely]]
      MakeRoom();
    blocks_.back().SetInOpen(size_ % kBlockRows, row);
    ++size_;
  }
  // Of kBlockRows rows, when the size is a multiple of that.
  void Append(PackedBlock<Row> block) {
    Close();
    blocks_.push_back(std::move(block));
    room_end_ = size_ += kBlockRows;
  }
  // Packs the newest rows too. After that it takes no more, unless its blocks are all full.
  void Close() {
    if (std::exchange(is_open_, false))
      blocks_.back() = blocks_.back().Closed((size_ - 1) % kBlockRows + 1);
  }

 private:
  [[gnu::noinline]] void MakeRoom() {
    const size_t count = size_ % kBlockRows;
    if (count == 0 && is_open_) {
      blocks_.insert(blocks_.end() - 1, blocks_.back().Closed(kBlockRows));
      room_end_ += kBlockRows;
      return;
    }
    // Most lists stay short.
    const size_t room =
        size_ >= kBlockRows ? kBlockRows : std::clamp<size_t>(4 * count, 4, kBlockRows);
    if (count == 0) blocks_.emplace_back();
    blocks_.back() = PackedBlock<Row>::Open(room, blocks_.back(), count);
    room_end_ = size_ - count + room;
    is_open_ = true;
  }

  std::vector<PackedBlock<Row>> blocks_;
  size_t size_ = 0;
  size_t room_end_ = 0;
  bool is_open_ = false;  // The last block is.
};

// std::partition_point over the indices from `first` to `end`.
template <typename Predicate>
size_t FirstWhereNot(size_t first, size_t end, const Predicate& holds) {
  while (first < end) {
    const size_t middle = first + (end - first) / 2;
    if (holds(middle)) {
      first = middle + 1;
    } else {
      end = middle;
    }
  }
  return first;
}

// The same from 0, in a time that grows only with the distance from `guess` to the answer.
template <typename Predicate>
size_t FirstWhereNotNear(size_t guess, size_t end, const Predicate& holds) {
  size_t step = 1;
  if (guess < end && holds(guess)) {
    for (; guess + step < end && holds(guess + step); step *= 2) guess += step;
    return FirstWhereNot(guess + 1, std::min(guess + step, end), holds);
  }
  for (guess = std::min(guess, end); step <= guess && !holds(guess - step); step *= 2)
    guess -= step;
  return FirstWhereNot(step <= guess ? guess - step + 1 : 0, guess, holds);
}

}  // namespace klt::viewer
