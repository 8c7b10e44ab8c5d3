#include "cupti_agent/tracing/buffer_pool.h"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

namespace klt::agent {
namespace {

constexpr size_t kFullBytes = size_t{1} << 20;  // Some 4,000 launches.
constexpr size_t kMaxCompletedBytes = 64 * kFullBytes;
constexpr size_t kMaxSpare = 8;
constexpr size_t kMaxResting = 32;

// CUPTI holds a buffer until the last kernel in it has ended. A stream queues some 1,000 launches,
// which may be minutes of work, so the first 1,100 after a flush go into buffers of 7 to 60. A
// program that launches more than that between two flushes has short kernels.
constexpr size_t kSmallLoans = 32;
constexpr size_t kSmallestBytes = 2048;
constexpr size_t kStepBytes = 512;

}  // namespace

std::span<uint8_t> BufferPool::Lend() {
  const std::lock_guard lock(mutex_);
  const size_t turn = loans_since_flush_++;
  const size_t capacity = turn < kSmallLoans ? kSmallestBytes + turn * kStepBytes : kFullBytes;
  uint8_t* memory = nullptr;
  if (capacity != kFullBytes || spare_.empty()) {
    memory = static_cast<uint8_t*>(std::malloc(capacity));
    if (memory == nullptr) return {};
  } else {
    memory = spare_.back();
    spare_.pop_back();
  }
  loans_[memory] = {next_loan_++, capacity};
  return {memory, capacity};
}

void BufferPool::StartSmall() {
  const std::lock_guard lock(mutex_);
  loans_since_flush_ = 0;
}

void BufferPool::SetForcing(bool is_forcing) {
  const std::lock_guard lock(mutex_);
  is_forcing_ = is_forcing;
}

std::optional<BufferPool::Buffer> BufferPool::Complete(std::span<uint8_t> filled) {
  const std::lock_guard lock(mutex_);
  const auto loan = loans_.extract(filled.data());
  // A buffer that another CUPTI user lent before we took over the callbacks is not ours to touch.
  if (!loan) return std::nullopt;
  const Buffer buffer{filled, loan.mapped().capacity, is_forcing_};
  if (completed_bytes_ >= kMaxCompletedBytes) return buffer;
  // A flush returns one barely used buffer for each thread, so those count for little.
  completed_bytes_ += std::max(filled.size(), buffer.capacity / 16);
  completed_.push_back(buffer);
  return std::nullopt;
}

std::vector<BufferPool::Buffer> BufferPool::TakeCompleted() {
  const std::lock_guard lock(mutex_);
  completed_bytes_ = 0;
  return std::exchange(completed_, {});
}

void BufferPool::Recycle(Buffer buffer) {
  // A forced flush can take a buffer from under a thread that is writing to it.
  if (buffer.was_forced) {
    const std::lock_guard lock(mutex_);
    resting_.push_back(buffer);
    if (resting_.size() <= kMaxResting) return;
    buffer = resting_.front();
    resting_.pop_front();
  }
  if (buffer.capacity == kFullBytes) {
    const std::lock_guard lock(mutex_);
    if (spare_.size() < kMaxSpare) {
      spare_.push_back(buffer.records.data());
      return;
    }
  }
  std::free(buffer.records.data());
}

uint64_t BufferPool::next_loan() {
  const std::lock_guard lock(mutex_);
  return next_loan_;
}

size_t BufferPool::CountLoans(uint64_t before) {
  const std::lock_guard lock(mutex_);
  return std::count_if(loans_.begin(), loans_.end(),
                       [&](const auto& entry) { return entry.second.number < before; });
}

std::optional<uint64_t> BufferPool::OldestLoan(size_t skipped) {
  std::vector<uint64_t> numbers;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [memory, loan] : loans_) {
      if (loan.number != kWrittenOff) numbers.push_back(loan.number);
    }
  }
  if (numbers.size() <= skipped) return std::nullopt;
  std::sort(numbers.begin(), numbers.end());
  return numbers[skipped];
}

size_t BufferPool::HashOf(uint64_t number) {
  const std::lock_guard lock(mutex_);
  for (const auto& [memory, loan] : loans_) {
    if (loan.number != number) continue;
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(memory), loan.capacity});
  }
  return 0;
}

size_t BufferPool::WriteOff(uint64_t before) {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  for (auto& [memory, loan] : loans_) {
    if (loan.number >= before) continue;
    loan.number = kWrittenOff;
    ++count;
  }
  return count;
}

}  // namespace klt::agent
