#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "common/base/failure.h"
#include "proto/events.h"

namespace klt::agent {

// Adds up values by function, instruction and metric.
class InstructionTable {
 public:
  // `form` gives the method and the metrics.
  explicit InstructionTable(InstructionValues form) : form_(std::move(form)) {}

  void Add(uint64_t cubin_id, const char* function, uint64_t offset, size_t metric,
           uint64_t value) {
    if (value == 0) return;
    std::vector<uint64_t>& row = rows_[{cubin_id, function != nullptr ? function : ""}][offset];
    row.resize(form_.metrics.size());
    row[metric] += value;
  }

  // One for each function; one without rows if nothing was added.
  std::vector<InstructionValues> Functions() const {
    std::vector<InstructionValues> functions;
    for (const auto& [key, rows] : rows_) {
      InstructionValues& function = functions.emplace_back(form_);
      std::tie(function.cubin_id, function.function) = key;
      for (const auto& [offset, row] : rows) {
        function.offsets.push_back(offset);
        function.values.insert(function.values.end(), row.begin(), row.end());
      }
    }
    if (functions.empty()) functions.push_back(form_);
    return functions;
  }

 private:
  const InstructionValues form_;
  std::map<std::pair<uint64_t, std::string>, std::map<uint64_t, std::vector<uint64_t>>> rows_;
};

// Takes values by instruction of the one launch between its construction and Finish. Only one may
// exist at a time, and none beside the Range Profiler: CUPTI then gives nothing, and no error.
class InstructionCollector {
 public:
  virtual ~InstructionCollector() = default;
  // The kernel must have ended. Throws Failure.
  virtual std::vector<InstructionValues> Finish() = 0;
};

inline const char* NameOf(InstructionMethod method) {
  return method == InstructionMethod::kSampled ? "stall samples" : "counts by instruction";
}

inline Notice MissingPart(const char* part, const Failure& failure) {
  return {notice::kPartOfSetMissing, std::string("no ") + part + " were taken: " + failure.what()};
}

}  // namespace klt::agent
