#pragma once

#include "cupti_agent/cupti/call_names.h"
#include "cupti_agent/cupti/correlation.h"
#include "cupti_host/cupti_library.h"
#include "cupti_host/driver_library.h"

namespace klt::agent {

// What every part of a recording needs in order to talk to CUDA. Constructing it loads the driver
// and CUPTI, and throws Failure if either is missing.
struct CudaAccess {
  const DriverLibrary& driver = DriverLibrary::Load();
  const CuptiLibrary& cupti = CuptiLibrary::Load(driver.version());
  const CallNames runtime_calls{cupti, CUPTI_CB_DOMAIN_RUNTIME_API};
  const CallNames driver_calls{cupti, CUPTI_CB_DOMAIN_DRIVER_API};
  CorrelationWidener correlations;
};

}  // namespace klt::agent
