#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cupti_agent/counters/cubin_store.h"
#include "cupti_agent/counters/profilers/instruction_table.h"
#include "cupti_host/cupti_library.h"

namespace klt::agent {

// Exact counts by instruction, through CUPTI's SASS Metrics API, which patches the kernel. Kernel
// records must be off, or every count is 0.
class InstructionCounter : public InstructionCollector {
 public:
  // Throws Failure.
  InstructionCounter(const CuptiLibrary& cupti, CUcontext context, uint32_t device,
                     const std::string& chip, CubinStore& cubins);
  ~InstructionCounter() override;
  InstructionCounter(const InstructionCounter&) = delete;
  InstructionCounter& operator=(const InstructionCounter&) = delete;

  std::vector<InstructionValues> Finish() override;

 private:
  const CuptiLibrary& cupti_;
  CUcontext context_;
  CubinStore& cubins_;
  std::vector<MetricInfo> metrics_;
  std::vector<uint64_t> metric_ids_;
};

}  // namespace klt::agent
