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
    uint64_t loan = 0;
    bool was_forced = false;  // It came back while SetForcing was on.
  };

  struct Loan {
    uint64_t number = 0;
    std::span<const uint8_t> memory{};
    int64_t since_ns = 0;
    bool is_written_off = false;
  };

  // All zeros, so that its records can be told from the rest while it is out. Empty if memory has
  // run out.
  std::span<uint8_t> Lend();
  // After a flush. Each thread's next loan is small, and those that follow it grow.
  void StartSmall();
  void SetForcing(bool is_forcing);

  // Queues the filled part of a lent buffer. If the writer has fallen too far behind it is returned
  // instead; the caller then counts what is lost and recycles it.
  std::optional<Buffer> Complete(std::span<uint8_t> filled);

  std::vector<Buffer> TakeCompleted();
  void Recycle(Buffer buffer);

  // Loans are numbered. CountLoans(next_loan()) falls to 0 as the present ones come back.
  uint64_t next_loan();
  size_t CountLoans(uint64_t before = UINT64_MAX);
  // Those that are out, and come before that number or began before that time; the oldest first.
  std::vector<Loan> Loans(uint64_t before, int64_t before_ns = 0);
  // What that part of a loan holds now, while CUPTI may be writing to it. Returns false if the loan
  // has come back.
  bool Copy(const Loan& loan, std::vector<uint8_t>& copy, size_t offset = 0,
            size_t most_bytes = SIZE_MAX);
  // Those loans count no more, though they may still come back. Returns how many there were.
  size_t WriteOff(uint64_t before);

 private:
  size_t NextCapacity();

  std::mutex mutex_;
  std::map<const uint8_t*, Loan> loans_;
  uint64_t next_loan_ = 0;
  uint64_t flushes_ = 0;
  bool is_forcing_ = false;
  std::vector<Buffer> completed_;
  // The backlog is what was lent, filled and given back since the writer last came. An older loan
  // is no sign of a slow disk: it waited for a flush or for the GPU.
  uint64_t first_loan_of_backlog_ = 0;
  size_t backlog_bytes_ = 0;
  std::vector<uint8_t*> spare_;
  std::deque<Buffer> resting_;
};

}  // namespace klt::agent
