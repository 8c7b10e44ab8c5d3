// CUPTI's error codes as messages that name the cause and the fix.
#include <algorithm>

#include "cupti_host/cupti_library.h"
#include "proto/versions.h"

namespace klt {

Failure CuptiLibrary::Explain(CUptiResult result, const char* function,
                              CuptiFeature feature) const {
  const bool counters = feature == CuptiFeature::kCounters;
  const char* code = counters ? notice::kCountersFailed : notice::kTracingFailed;
  const std::string library = "CUPTI " + CuptiVersionText(version_) + " (" + path_ + ")";
  switch (result) {
    case CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED:
      return {notice::kOtherProfiler,
              "another profiler is attached to this process, and CUPTI serves one at a time. Run "
              "without Nsight, cuda-gdb, torch.profiler or JAX's profiler."};
    case CUPTI_ERROR_INSUFFICIENT_PRIVILEGES:
      return {counters ? notice::kNoCounterPermission : code,
              "this user may not read the GPU's counters. Run as root or with CAP_SYS_ADMIN "
              "(docker run --cap-add SYS_ADMIN), or have the nvidia module loaded with "
              "NVreg_RestrictProfilingToAdminUsers=0."};
    case CUPTI_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES:
      return {counters ? notice::kNoCounterPermission : code,
              "this virtual GPU does not allow profiling. Have enable_profiling set for it on the "
              "hypervisor."};
    case CUPTI_ERROR_HARDWARE_BUSY:
      return {counters ? notice::kCountersBusy : code,
              "another program holds the GPU's counters: DCGM, Nsight or a second recording. Wait "
              "for it to end, or run `dcgmi profile --pause`."};
    case CUPTI_ERROR_API_NOT_IMPLEMENTED:
      return {counters ? code : notice::kCuptiVersion,
              library + " lacks " + function +
                  ". Set KERNELIGHT_CUPTI to a CUPTI of version 12.6 Update 2 or later."};
    case CUPTI_ERROR_NOT_INITIALIZED:
      if (counters) break;
      return {notice::kCuptiVersion,
              library + " does not start on this driver, which supports CUDA " +
                  CudaVersionText(driver_version_) +
                  ". Update the driver, or set KERNELIGHT_CUPTI to a CUPTI no newer than that."};
    default:
      break;
  }
  const char* name = nullptr;
  if (GetResultString.Try(result, &name) != CUPTI_SUCCESS || name == nullptr) name = "an error";
  return {code, std::string(function) + " gave " + name + " (" + std::to_string(result) + ") in " +
                    library + ". `kernelight doctor` checks this machine."};
}

void CuptiLibrary::KeepTolerated(const Tolerated& error) const {
  // These are about a handle of the program's, such as a stream of another context.
  if (error.result == CUPTI_ERROR_INVALID_PARAMETER || error.result == CUPTI_ERROR_INVALID_STREAM ||
      error.result == CUPTI_ERROR_INVALID_CONTEXT) {
    return;
  }
  const std::lock_guard lock(tolerated_mutex_);
  if (std::none_of(tolerated_.begin(), tolerated_.end(),
                   [&](const Tolerated& each) { return each.function == error.function; })) {
    tolerated_.push_back(error);
  }
}

std::vector<Failure> CuptiLibrary::TakeToleratedFailures() const {
  const std::lock_guard lock(tolerated_mutex_);
  std::vector<Failure> failures;
  for (; tolerated_taken_ < tolerated_.size(); ++tolerated_taken_) {
    const Tolerated& error = tolerated_[tolerated_taken_];
    failures.push_back(Explain(error.result, error.function, error.feature));
  }
  return failures;
}

}  // namespace klt
