#include "cupti_agent/tracing/held_records.h"

#include <algorithm>

namespace klt::agent {

namespace {

// They hold the kind and the times of every record of GPU work.
constexpr size_t kWatchedBytes = 32;

bool IsMarked(const std::vector<bool>& marks, size_t index) {
  return index < marks.size() && marks[index];
}

}  // namespace

// Hundreds of MiB may wait behind one kernel, and must not be read again and again.
bool HeldRecords::MayHaveChanged(const Held& held) {
  return held.records.unfinished == 0 ||
         (pool_.Copy(held.loan, copy_, held.records.first_unfinished_offset, kWatchedBytes) &&
          copy_ != held.first_unfinished);
}

void HeldRecords::Read(Held& held) {
  if (!pool_.Copy(held.loan, copy_)) return;
  const std::vector<uint8_t> unchanged = copy_;
  held.records = ReadLentRecords(cuda_.cupti, copy_);
  const auto rest = std::span(unchanged).subspan(held.records.first_unfinished_offset);
  held.first_unfinished.assign(rest.data(), rest.data() + std::min(rest.size(), kWatchedBytes));
  held.taken.resize(std::max(held.taken.size(), held.records.finished.size()));
}

HeldRecords::Survey HeldRecords::Inspect(std::span<const BufferPool::Loan> loans) {
  Survey survey;
  uint64_t first_correlation = UINT64_MAX;
  for (const BufferPool::Loan& loan : loans) {
    Held& held = held_.try_emplace(loan.number, Held{loan}).first->second;
    if (MayHaveChanged(held)) Read(held);
    const LentRecords& records = held.records;
    if (held.has_records_to_take()) survey.has_records_to_take = true;
    if (records.unfinished == 0) continue;
    survey.unfinished += records.unfinished;
    if (!survey.oldest_unfinished) {
      survey.oldest_unfinished = {loan.number, records.first_unfinished_offset};
    }
    const uint64_t correlation = cuda_.correlations.Widen(records.kernel_correlation);
    if (records.kernel.empty() || correlation >= first_correlation) continue;
    first_correlation = correlation;
    survey.first_kernel = records.kernel;
  }
  return survey;
}

size_t HeldRecords::BytesLentSince(int64_t time_ns) const {
  size_t bytes = 0;
  for (const auto& [number, held] : held_) {
    if (held.loan.since_ns >= time_ns) bytes += held.records.used_bytes;
  }
  return bytes;
}

void HeldRecords::TakeFinished(const Decode& decode) {
  for (auto& entry : held_) {
    Held& held = entry.second;
    if (!held.has_records_to_take() || !pool_.Copy(held.loan, copy_)) continue;
    ReadLentRecords(cuda_.cupti, copy_);
    size_t next = 0;
    decode(copy_, [&](const CUpti_Activity&) {
      const size_t index = next++;
      if (!IsMarked(held.records.finished, index) || held.taken[index]) return false;
      held.taken[index] = true;
      ++held.taken_count;
      return true;
    });
  }
}

bool HeldRecords::TakeRest(const BufferPool::Buffer& buffer, const Decode& decode) {
  const auto entry = held_.extract(buffer.loan);
  size_t next = 0;
  return decode(buffer.records, [&](const CUpti_Activity&) {
    return !entry || !IsMarked(entry.mapped().taken, next++);
  });
}

}  // namespace klt::agent
