#include "viewer_cli/machine/machine.h"

#include <absl/strings/str_cat.h>

#include <functional>

#include "cupti_host/counter_access.h"
#include "cupti_host/counter_plan.h"
#include "cupti_host/driver_library.h"
#include "cupti_host/metric_selection.h"
#include "cupti_host/subscriber_slot.h"
#include "proto/notices.h"
#include "proto/versions.h"

namespace klt::viewer {
namespace {

std::string TryTracing(const CuptiLibrary& cupti) {
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {
  };
  cupti.Unsubscribe(TakeSubscriberSlot(cupti, ignore));
  return "CUPTI attaches to the driver";
}

// Goes as far as holding the counters, which is where another program's hold on them shows.
std::string TryCounters(const DriverLibrary& driver, const CuptiLibrary& cupti, int device) {
  CheckCounterSupport(cupti, device);
  CUcontext context = nullptr;
  CUresult result = driver.DevicePrimaryCtxRetain(&context, device);
  if (result == CUDA_SUCCESS) result = driver.CtxSetCurrent(context);
  if (result != CUDA_SUCCESS) {
    throw Failure(notice::kCountersFailed, "no context can be made on it (" +
                                               driver.ErrorName(result) + "). Check nvidia-smi.");
  }
  MetricCatalog catalog(cupti, ChipName(cupti, device), CounterAvailability(cupti, context));
  const uint32_t passes = CountPasses(catalog, SelectMetrics(catalog, {.set = "basic"}).metrics);

  auto enable = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Enable_Params);
  enable.ctx = context;
  cupti.RangeProfilerEnable(&enable);
  auto disable = KLT_CUPTI_PARAMS(CUpti_RangeProfiler_Disable_Params);
  disable.pRangeProfilerObject = enable.pRangeProfilerObject;
  cupti.RangeProfilerDisable(&disable);
  driver.DevicePrimaryCtxRelease_v2(device);
  return absl::StrCat(catalog.chip(), "; --set basic takes ", passes, " passes");
}

}  // namespace

std::vector<Finding> ExamineMachine() {
  std::vector<Finding> findings;
  const auto examine = [&](const std::string& subject, const std::function<std::string()>& test) {
    try {
      findings.push_back({subject, true, test()});
    } catch (const Failure& failure) {
      findings.push_back({subject, false, failure.what()});
    }
    return findings.back().is_fine;
  };
  const DriverLibrary* driver = nullptr;
  const CuptiLibrary* cupti = nullptr;
  int gpus = 0;
  examine("driver", [&] {
    driver = &DriverLibrary::Load();
    gpus = driver->Initialize();
    return "supports CUDA " + CudaVersionText(driver->version());
  });
  examine("CUPTI", [&] {
    cupti = &CuptiLibrary::Load(driver != nullptr ? driver->version() : 0);
    return CuptiVersionText(cupti->version()) + " at " + cupti->path();
  });
  if (gpus == 0 || cupti == nullptr || !examine("tracing", [&] { return TryTracing(*cupti); })) {
    return findings;
  }
  for (int gpu = 0; gpu < gpus; ++gpu) {
    findings.push_back({absl::StrCat("GPU ", gpu), true, driver->Describe(gpu).name});
    examine(absl::StrCat("counters ", gpu), [&] { return TryCounters(*driver, *cupti, gpu); });
  }
  return findings;
}

absl::Status CheckForGpu() {
  try {
    DriverLibrary::Load().Initialize();
    return absl::OkStatus();
  } catch (const Failure& failure) {
    return absl::UnavailableError(failure.what());
  }
}

absl::Status CheckMetrics(const RecordOptions& options) {
  if (options.counters.metrics.empty() && options.sampling.metrics.empty()) return absl::OkStatus();
  try {
    const DriverLibrary& driver = DriverLibrary::Load();
    const int gpus = driver.Initialize();
    const CuptiLibrary& cupti = CuptiLibrary::Load(driver.version());
    std::vector<Notice> problems;
    for (int gpu = 0; gpu < gpus; ++gpu) {
      const std::string chip = ChipName(cupti, gpu);
      problems = options.sampling.enabled
                     ? SelectForSampling(cupti, chip, {}, options.sampling.metrics).problems
                     : SelectMetrics(MetricCatalog(cupti, chip), options.counters).problems;
      if (problems.empty()) return absl::OkStatus();
    }
    return absl::InvalidArgumentError(problems.empty() ? "" : problems.front().message);
  } catch (const Failure&) {
    // The program may see a GPU or a CUPTI that we do not; its agent says what it finds.
    return absl::OkStatus();
  }
}

}  // namespace klt::viewer
