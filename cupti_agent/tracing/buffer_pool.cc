#include "cupti_agent/tracing/buffer_pool.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

namespace klt::agent {
namespace {

// Some 4,000 launches. One unfinished kernel holds its whole buffer back, so larger ones would
// leave more out of the file of a program that is killed.
constexpr size_t kBufferBytes = size_t{1} << 20;
constexpr size_t kMaxCompleted = 64;
constexpr size_t kMaxSpare = 8;

}  // namespace

BufferPool::Buffer BufferPool::Lend() {
  const std::lock_guard lock(mutex_);
  uint8_t* memory = nullptr;
  if (spare_.empty()) {
    memory = static_cast<uint8_t*>(std::malloc(kBufferBytes));
    if (memory == nullptr) return {};
  } else {
    memory = spare_.back();
    spare_.pop_back();
  }
  loans_[memory] = next_loan_++;
  return {memory, kBufferBytes};
}

bool BufferPool::Complete(Buffer filled) {
  const std::lock_guard lock(mutex_);
  // A buffer that another CUPTI user lent before we took over the callbacks is not ours to touch.
  if (loans_.erase(filled.data()) == 0) return true;
  // A flush returns one barely used buffer for each thread, so those count for what they hold.
  size_t waiting_bytes = 0;
  for (const Buffer& buffer : completed_)
    waiting_bytes += std::max(buffer.size(), kBufferBytes / 16);
  if (waiting_bytes >= kMaxCompleted * kBufferBytes) return false;
  completed_.push_back(filled);
  return true;
}

std::vector<BufferPool::Buffer> BufferPool::TakeCompleted() {
  const std::lock_guard lock(mutex_);
  return std::exchange(completed_, {});
}

void BufferPool::Recycle(Buffer buffer) {
  {
    const std::lock_guard lock(mutex_);
    if (spare_.size() < kMaxSpare) {
      spare_.push_back(buffer.data());
      return;
    }
  }
  std::free(buffer.data());
}

uint64_t BufferPool::next_loan() {
  const std::lock_guard lock(mutex_);
  return next_loan_;
}

size_t BufferPool::CountLoans(uint64_t before) {
  const std::lock_guard lock(mutex_);
  return std::count_if(loans_.begin(), loans_.end(),
                       [&](const auto& entry) { return entry.second < before; });
}

}  // namespace klt::agent
