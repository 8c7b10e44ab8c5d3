#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

namespace klt::agent {

// The buffers that CUPTI writes activity records into. A buffer is lent, then waits for the
// writer, then is spare. A lent one is never freed or reused, however long CUPTI keeps it.
//
// CUPTI's callbacks take the lock, so nothing here calls CUPTI.
class BufferPool {
 public:
  struct Buffer {
    std::span<uint8_t> records{};
    size_t capacity = 0;
    bool was_forced = false;  // It came back while SetForcing was on.
  };

  // Empty if memory has run out.
  std::span<uint8_t> Lend();
  // After a flush. The first loans that follow are small.
  void StartSmall();
  void SetForcing(bool is_forcing);

  // Queues the filled part of a lent buffer. If too much is waiting already it is returned instead;
  // the caller then counts what is lost and recycles it.
  std::optional<Buffer> Complete(std::span<uint8_t> filled);

  std::vector<Buffer> TakeCompleted();
  void Recycle(Buffer buffer);

  // Loans are numbered. CountLoans(next_loan()) falls to 0 as the present ones come back.
  uint64_t next_loan();
  size_t CountLoans(uint64_t before = kWrittenOff);
  // The oldest loan that is out, but for the `skipped` oldest.
  std::optional<uint64_t> OldestLoan(size_t skipped);
  // Of what a loan holds now, while CUPTI may be writing to it. 0 if it has come back.
  size_t HashOf(uint64_t number);
  // Those loans count no more, though they may still come back. Returns how many there were.
  size_t WriteOff(uint64_t before);

 private:
  static constexpr uint64_t kWrittenOff = UINT64_MAX;

  struct Loan {
    uint64_t number;
    size_t capacity;
  };

  std::mutex mutex_;
  std::map<const uint8_t*, Loan> loans_;
  uint64_t next_loan_ = 0;
  size_t loans_since_flush_ = 0;
  bool is_forcing_ = false;
  std::vector<Buffer> completed_;
  size_t completed_bytes_ = 0;
  std::vector<uint8_t*> spare_;
  std::deque<Buffer> resting_;
};

}  // namespace klt::agent
