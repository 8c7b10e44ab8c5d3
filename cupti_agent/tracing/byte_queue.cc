#include "cupti_agent/tracing/byte_queue.h"

#include <algorithm>
#include <utility>

namespace klt::agent {
namespace {

// Blocks double up to the usual size, since thousands of threads may have one range each.
constexpr size_t kFirstBlockBytes = 256;
constexpr size_t kBlockBytes = size_t{64} << 10;
// What a thread that does nothing but push and pop fills between two visits of the writer.
constexpr size_t kMaxSpareBlocks = 256;

}  // namespace

char* ByteQueue::ReserveInNewBlock(size_t size) {
  const std::lock_guard lock(mutex_);
  const size_t usual_size =
      current_ == nullptr ? kFirstBlockBytes : std::min(2 * current_->size, kBlockBytes);
  if (spare_.empty() || size > kBlockBytes) {
    blocks_.push_back(std::make_unique<Block>(std::max(size, usual_size)));
  } else {
    blocks_.push_back(std::move(spare_.back()));
    spare_.pop_back();
  }
  current_ = blocks_.back().get();
  waiting_bytes_ += current_->size;
  next_ = current_->memory.get();
  end_ = next_ + current_->size;
  current_->end = next_;
  return next_;
}

void ByteQueue::Drain(const std::function<void(std::string_view records)>& visit) {
  std::unique_lock lock(mutex_);
  for (size_t left = blocks_.size(); left > 0; --left) {
    const Block& block = *blocks_.front();
    lock.unlock();
    const std::string_view filled(block.memory.get(), block.end.load(std::memory_order_acquire));
    visit(filled.substr(std::exchange(read_bytes_, filled.size())));
    if (left == 1) return;  // The producer may still be adding to it.
    read_bytes_ = 0;
    lock.lock();
    waiting_bytes_ -= block.size;
    if (block.size == kBlockBytes && spare_.size() < kMaxSpareBlocks) {
      spare_.push_back(std::move(blocks_.front()));
    }
    blocks_.pop_front();
  }
}

}  // namespace klt::agent
