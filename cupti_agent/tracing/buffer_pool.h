#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <vector>

namespace klt::agent {

// The buffers that CUPTI writes activity records into. A buffer is lent, then waits for the
// writer, then is spare. A lent one is never freed or reused, however long CUPTI keeps it.
//
// CUPTI's callbacks take the lock, so nothing here calls CUPTI.
class BufferPool {
 public:
  using Buffer = std::span<uint8_t>;

  // Empty if memory has run out.
  Buffer Lend();

  // Queues the filled part of a lent buffer. Returns false if too much is waiting already; the
  // caller then counts what is lost and recycles it.
  bool Complete(Buffer filled);

  std::vector<Buffer> TakeCompleted();
  void Recycle(Buffer buffer);

  // Loans are numbered. CountLoans(next_loan()) falls to 0 as the present ones come back.
  uint64_t next_loan();
  size_t CountLoans(uint64_t before = UINT64_MAX);

 private:
  std::mutex mutex_;
  std::map<const uint8_t*, uint64_t> loans_;
  uint64_t next_loan_ = 0;
  std::vector<Buffer> completed_;
  std::vector<uint8_t*> spare_;
};

}  // namespace klt::agent
