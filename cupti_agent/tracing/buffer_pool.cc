#include "cupti_agent/tracing/buffer_pool.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "common/run/clock.h"

namespace klt::agent {
namespace {

// Each thread has a buffer to itself until the next flush, and there may be thousands of threads
// that launch once. So a thread's buffers double from the smallest size to the full one.
constexpr size_t kSmallestBytes = 4096;
constexpr size_t kFullBytes = size_t{1} << 20;  // Some 4,000 launches.
constexpr size_t kMaxBacklogBytes = 64 * kFullBytes;
constexpr size_t kMaxSpare = 8;
constexpr size_t kMaxResting = 32;

}  // namespace

// The caller holds mutex_.
size_t BufferPool::NextCapacity() {
  thread_local uint64_t flushes_at_last_loan = 0;
  thread_local size_t capacity = 0;
  if (std::exchange(flushes_at_last_loan, flushes_) != flushes_) capacity = 0;
  return capacity = std::clamp(2 * capacity, kSmallestBytes, kFullBytes);
}

std::span<uint8_t> BufferPool::Lend() {
  const std::lock_guard lock(mutex_);
  const size_t capacity = NextCapacity();
  uint8_t* memory = nullptr;
  if (capacity != kFullBytes || spare_.empty()) {
    memory = static_cast<uint8_t*>(std::calloc(capacity, 1));
    if (memory == nullptr) return {};
  } else {
    memory = spare_.back();
    spare_.pop_back();
  }
  loans_[memory] = {next_loan_++, {memory, capacity}, NowNs()};
  return {memory, capacity};
}

void BufferPool::StartSmall() {
  const std::lock_guard lock(mutex_);
  ++flushes_;
}

void BufferPool::SetForcing(bool is_forcing) {
  const std::lock_guard lock(mutex_);
  is_forcing_ = is_forcing;
}

std::optional<BufferPool::Buffer> BufferPool::Complete(std::span<uint8_t> filled) {
  const std::lock_guard lock(mutex_);
  const auto entry = loans_.extract(filled.data());
  // A buffer that another CUPTI user lent before we took over the callbacks is not ours to touch.
  if (!entry) return std::nullopt;
  const Loan& loan = entry.mapped();
  const Buffer buffer{filled, loan.memory.size(), loan.number, is_forcing_};
  if (loan.number >= first_loan_of_backlog_) {
    if (backlog_bytes_ >= kMaxBacklogBytes) return buffer;
    backlog_bytes_ += filled.size();
  }
  completed_.push_back(buffer);
  return std::nullopt;
}

std::vector<BufferPool::Buffer> BufferPool::TakeCompleted() {
  const std::lock_guard lock(mutex_);
  first_loan_of_backlog_ = next_loan_;
  backlog_bytes_ = 0;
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
    std::fill_n(buffer.records.data(), kFullBytes, 0);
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
  return std::ranges::count_if(loans_, [&](const auto& entry) {
    return !entry.second.is_written_off && entry.second.number < before;
  });
}

std::vector<BufferPool::Loan> BufferPool::Loans(uint64_t before, int64_t before_ns) {
  std::vector<Loan> loans;
  std::unique_lock lock(mutex_);
  for (const auto& [memory, loan] : loans_) {
    if (!loan.is_written_off && (loan.number < before || loan.since_ns < before_ns)) {
      loans.push_back(loan);
    }
  }
  lock.unlock();
  std::ranges::sort(loans, {}, &Loan::number);
  return loans;
}

bool BufferPool::Copy(const Loan& loan, std::vector<uint8_t>& copy, size_t offset,
                      size_t most_bytes) {
  const std::lock_guard lock(mutex_);
  const auto found = loans_.find(loan.memory.data());
  if (found == loans_.end() || found->second.number != loan.number) return false;
  const std::span<const uint8_t> rest = loan.memory.subspan(offset);
  copy.assign(rest.data(), rest.data() + std::min(rest.size(), most_bytes));
  // Once some of its records are in the trace, it must not be dropped and counted whole.
  first_loan_of_backlog_ = std::max(first_loan_of_backlog_, loan.number + 1);
  return true;
}

size_t BufferPool::WriteOff(uint64_t before) {
  const std::lock_guard lock(mutex_);
  size_t count = 0;
  for (auto& [memory, loan] : loans_) {
    if (loan.number < before && !std::exchange(loan.is_written_off, true)) ++count;
  }
  return count;
}

}  // namespace klt::agent
