#include "cupti_agent/cupti/lent_records.h"

#include <algorithm>
#include <cstring>
#include <map>

namespace klt::agent {
namespace {

// CUPTI 12.6 to 13.2 set this bit in the kind of a record until they have filled its times in, and
// do not step to such a record.
constexpr uint32_t kUnfinishedBit = uint32_t{1} << 31;
constexpr size_t kAlignment = 8;

template <typename Record>
bool HasEnd(const CUpti_Activity& record) {
  return reinterpret_cast<const Record&>(record).end != 0;
}

bool MayGetTimesLater(const CUpti_Activity& record) {
  switch (record.kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return !HasEnd<CUpti_ActivityKernel9>(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return !HasEnd<CUpti_ActivityMemcpy5>(record);
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return !HasEnd<CUpti_ActivityMemcpyPtoP4>(record);
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return !HasEnd<CUpti_ActivityMemset4>(record);
    case CUPTI_ACTIVITY_KIND_GRAPH_TRACE:
      return !HasEnd<CUpti_ActivityGraphTrace2>(record);
    default:
      return false;
  }
}

// Steps through all the records of a copy, and clears the bit of those that are unfinished.
class Cursor {
 public:
  Cursor(const CuptiLibrary& cupti, std::span<uint8_t> copy) : cupti_(cupti), copy_(copy) {}

  // Null after the last.
  const CUpti_Activity* Next() {
    had_bit_ = false;
    if (Step(copy_.size(), record_) == CUPTI_SUCCESS) return Used();
    const size_t next = record_ == nullptr ? 0 : offset() + SizeOfRecord();
    uint32_t kind = 0;
    if (next + sizeof kind > copy_.size()) return nullptr;
    std::memcpy(&kind, &copy_[next], sizeof kind);
    if ((kind & kUnfinishedBit) == 0) return nullptr;
    had_bit_ = true;
    kind &= ~kUnfinishedBit;
    std::memcpy(&copy_[next], &kind, sizeof kind);
    return Step(copy_.size(), record_) == CUPTI_SUCCESS ? Used() : nullptr;
  }

  bool had_bit() const { return had_bit_; }
  size_t offset() const { return reinterpret_cast<uint8_t*>(record_) - copy_.data(); }

 private:
  CUptiResult Step(size_t valid_bytes, CUpti_Activity*& record) const {
    return cupti_.ActivityGetNextRecord.Try(copy_.data(), valid_bytes, &record);
  }

  const CUpti_Activity* Used() const {
    return record_->kind == CUPTI_ACTIVITY_KIND_INVALID ? nullptr : record_;
  }

  // Only CUPTI knows it, and tells only whether a buffer of some length ends with the record.
  size_t SizeOfRecord() {
    size_t& size = sizes_[record_->kind];
    if (size != 0) return size;
    for (size = kAlignment; offset() + size < copy_.size(); size += kAlignment) {
      CUpti_Activity* next = record_;
      if (Step(offset() + size + kAlignment, next) != CUPTI_ERROR_MAX_LIMIT_REACHED) break;
    }
    return size;
  }

  const CuptiLibrary& cupti_;
  const std::span<uint8_t> copy_;
  CUpti_Activity* record_ = nullptr;
  bool had_bit_ = false;
  std::map<uint32_t, size_t> sizes_;  // By kind.
};

}  // namespace

LentRecords ReadLentRecords(const CuptiLibrary& cupti, std::span<uint8_t> copy) {
  LentRecords lent;
  lent.used_bytes = copy.rend() - std::find_if(copy.rbegin(), copy.rend(),
                                               [](uint8_t byte) { return byte != 0; });
  Cursor cursor(cupti, copy);
  while (const CUpti_Activity* record = cursor.Next()) {
    lent.finished.push_back(!cursor.had_bit() && !MayGetTimesLater(*record));
    if (lent.finished.back()) continue;
    if (lent.unfinished++ == 0) lent.first_unfinished_offset = cursor.offset();
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL || !lent.kernel.empty()) continue;
    const auto& kernel = *reinterpret_cast<const CUpti_ActivityKernel9*>(record);
    if (kernel.name != nullptr) lent.kernel = kernel.name;
    lent.kernel_correlation = kernel.correlationId;
  }
  return lent;
}

}  // namespace klt::agent
