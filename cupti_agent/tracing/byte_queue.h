#pragma once

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

namespace klt::agent {

// Carries records from one thread to one reader at a time. The producer takes a lock only to move
// to a new block: a lock for each record would cost a fifth of an NVTX range.
class ByteQueue {
 public:
  // For the producer. Room for one record, or null if the block in hand has too little.
  char* TryReserve(size_t size) {
    return size <= static_cast<size_t>(end_ - next_) ? next_ : nullptr;
  }
  char* ReserveInNewBlock(size_t size);
  void Commit(size_t size) {
    next_ += size;
    current_->end.store(next_, std::memory_order_release);
  }

  size_t waiting_bytes() const { return waiting_bytes_; }

  // Hands over what was committed before the call, in runs of whole records, under no lock.
  void Drain(const std::function<void(std::string_view records)>& visit);

 private:
  struct Block {
    // Not initialised, so that only the pages in use are touched.
    explicit Block(size_t bytes) : size(bytes), memory(new char[bytes]) {}

    const size_t size;
    const std::unique_ptr<char[]> memory;
    std::atomic<const char*> end = memory.get();
  };

  // The producer's.
  Block* current_ = nullptr;
  char* next_ = nullptr;
  char* end_ = nullptr;

  std::mutex mutex_;
  std::deque<std::unique_ptr<Block>> blocks_;
  std::vector<std::unique_ptr<Block>> spare_;
  std::atomic<size_t> waiting_bytes_ = 0;  // Of the blocks in use.

  size_t read_bytes_ = 0;  // The reader's, within the first block.
};

}  // namespace klt::agent
