#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cupti_agent/cupti/lent_records.h"
#include "cupti_agent/cupti/record_decoder.h"
#include "cupti_agent/tracing/buffer_pool.h"

namespace klt::agent {

// CUPTI gives a buffer back only when all the work in it has ended, so one long or hung kernel
// holds back the finished records around it. Forcing the buffer out would cost the unfinished work
// its times. So the finished records are copied out of the buffer while it is lent, and passed over
// when it comes back. Not thread-safe.
class HeldRecords {
 public:
  // Of a record. CUPTI finishes those of a thread in order.
  struct Position {
    uint64_t loan = 0;
    size_t offset = 0;

    bool operator==(const Position&) const = default;
  };
  struct Survey {
    std::optional<Position> oldest_unfinished{};
    uint64_t unfinished = 0;
    std::string first_kernel{};  // Of those that are unfinished. Empty if none is known.
    bool has_records_to_take = false;
  };
  using Decode = std::function<bool(std::span<uint8_t>, const RecordDecoder::Filter&)>;

  HeldRecords(CudaAccess& cuda, BufferPool& pool) : cuda_(cuda), pool_(pool) {}

  // The oldest loan comes first.
  Survey Inspect(std::span<const BufferPool::Loan> loans);
  // Of the inspected loans that are still out.
  size_t BytesLentSince(int64_t time_ns) const;

  // Decodes the finished records that Inspect found. Flush in between: CUPTI may have been in the
  // middle of one.
  void TakeFinished(const Decode& decode);
  // Decodes what has not been taken of a buffer that has come back. Returns what `decode` does.
  bool TakeRest(const BufferPool::Buffer& buffer, const Decode& decode);

 private:
  struct Held {
    BufferPool::Loan loan;
    LentRecords records{};
    std::vector<uint8_t> first_unfinished{};  // Its first bytes, as CUPTI had them.
    std::vector<bool> taken{};
    size_t taken_count = 0;

    bool has_records_to_take() const {
      return records.finished.size() - records.unfinished > taken_count;
    }
  };

  bool MayHaveChanged(const Held& held);
  void Read(Held& held);

  CudaAccess& cuda_;
  BufferPool& pool_;
  std::vector<uint8_t> copy_;
  std::map<uint64_t, Held> held_;  // By the loan's number.
};

}  // namespace klt::agent
