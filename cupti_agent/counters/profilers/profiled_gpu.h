#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "cupti_agent/counters/profilers/pm_sampler.h"
#include "cupti_agent/counters/profilers/range_profiler.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_host/management_library.h"

namespace klt::agent {

// What is set up once for taking counters in a context.
struct ProfiledGpu {
  // Throws Failure.
  ProfiledGpu(const CudaAccess& cuda, CUcontext context, uint32_t device_index,
              const CounterOptions& options);

  // As the calling thread sees it.
  Topology ReadTopology() const;

  const uint32_t device;
  RangeProfiler ranges;
  std::unique_ptr<PmSampler> sampler;  // Made when it is first needed.
  const std::string pci_address;
  const ManagedGpu managed;
};

}  // namespace klt::agent
