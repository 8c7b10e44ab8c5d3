#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "cupti_agent/counters/profilers/instruction_table.h"
#include "cupti_host/cupti_library.h"

namespace klt::agent {

// Where warps are, and what they wait for, through CUPTI's PC Sampling API. Kernel records must be
// on: after a counter pass it gives no samples without them.
class StallSampler : public InstructionCollector {
 public:
  // The sampling period follows from the kernel's rough duration. Throws Failure.
  StallSampler(const CuptiLibrary& cupti, CUcontext context, int64_t duration_ns);
  ~StallSampler() override;
  StallSampler(const StallSampler&) = delete;
  StallSampler& operator=(const StallSampler&) = delete;

  std::vector<InstructionValues> Finish() override;

 private:
  void FindReasons();
  void Configure();
  void Disable();
  void TakeRecords(InstructionTable& table);

  const CuptiLibrary& cupti_;
  CUcontext context_;
  const uint32_t period_exponent_;
  std::vector<MetricInfo> metrics_;
  std::map<uint32_t, size_t> metric_of_reason_;
  // CUPTI fills these until it is disabled.
  std::vector<CUpti_PCSamplingStallReason> reasons_;
  std::vector<CUpti_PCSamplingPCData> records_;
  CUpti_PCSamplingData data_{};
};

}  // namespace klt::agent
