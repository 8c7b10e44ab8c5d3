// Reads a copy of a buffer that CUPTI still holds.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

struct LentRecords {
  std::vector<bool> finished{};  // For each record.
  size_t used_bytes = 0;
  size_t unfinished = 0;
  size_t first_unfinished_offset = 0;
  // The first unfinished kernel, if there is any.
  std::string kernel{};
  uint32_t kernel_correlation = 0;
};

// What CUPTI has not used of the buffer must be zeros. Afterwards VisitRecords can read the copy,
// unfinished records and all.
LentRecords ReadLentRecords(const CuptiLibrary& cupti, std::span<uint8_t> copy);

}  // namespace klt::agent
