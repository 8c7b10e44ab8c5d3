#include "cupti_agent/counters/replay/access_probe.h"

#include <algorithm>
#include <array>
#include <string>

#include "cupti_agent/counters/replay/not_repeatable.h"

namespace klt::agent {
namespace {

struct Access {
  const char* metric;
  bool is_of_l2;  // Blackwell counts those in a cache of its own, under a name that starts "sys".
  const char* reason;
};

constexpr std::array kAccesses = {
    Access{"lts__t_requests_srcunit_tex_aperture_peer.sum", true, "it uses another GPU's memory"},
    Access{"lts__t_requests_srcunit_tex_aperture_sysmem.sum", true,
           "it uses host memory, or calls printf"},
    Access{"l1tex__t_sectors_pipe_tex_mem_surface.sum", false, "it uses a surface"}};

}  // namespace

AccessProbe::AccessProbe(const CudaAccess& cuda, CUcontext context, uint32_t device) {
  for (const char* prefix : {"", "sys"}) {
    CounterOptions options;
    for (const Access& access : kAccesses) {
      options.metrics.push_back(std::string(access.is_of_l2 ? prefix : "") + access.metric);
    }
    profiler_ = std::make_unique<RangeProfiler>(cuda.cupti, context, device, options);
    if (profiler_->selection().problems.empty() && profiler_->passes() == 1) return;
  }
  throw NotRepeatable("this GPU cannot count whether it uses host memory");
}

void AccessProbe::Start() {
  pass_ = {.is_group = true};
  try {
    profiler_->StartPass(pass_);
  } catch (const Failure&) {
    Abandon();
    throw;
  }
}

void AccessProbe::Finish() {
  try {
    profiler_->StopPass(pass_);
  } catch (const Failure&) {
    Abandon();
    throw;
  }
  profiler_->Disable();
  const std::vector<double> counts = profiler_->Evaluate(pass_).value_or(std::vector<double>());
  if (counts.size() < kAccesses.size()) throw NotRepeatable("CUPTI did not count its accesses");
  // They come last, after the duration. A count without a value is no proof either.
  for (size_t i = 0; i < kAccesses.size(); ++i) {
    if (counts[counts.size() - kAccesses.size() + i] != 0) throw NotRepeatable(kAccesses[i].reason);
  }
}

}  // namespace klt::agent
