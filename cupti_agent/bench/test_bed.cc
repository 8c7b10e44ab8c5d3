#include "cupti_agent/bench/test_bed.h"

#include <string>

#include "common/base/failure.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/writer/host.h"
#include "proto/conventions.h"

namespace klt::agent {
namespace {

uint32_t Domain() { return NvtxRecorder::Names().Register(bench_names::kDomain); }

// Ends the innermost range, also when the driver fails.
struct RangeEnd {
  RangeEnd() = default;
  ~RangeEnd() { NvtxRecorder::Get().Pop(domain); }
  RangeEnd(const RangeEnd&) = delete;
  RangeEnd& operator=(const RangeEnd&) = delete;

  const uint32_t domain = Domain();
};

class KeptContext {
 public:
  explicit KeptContext(const DriverLibrary& driver) : driver_(driver) {
    driver.CtxGetCurrent(&context_);
  }
  ~KeptContext() { driver_.CtxSetCurrent(context_); }
  KeptContext(const KeptContext&) = delete;
  KeptContext& operator=(const KeptContext&) = delete;

 private:
  const DriverLibrary& driver_;
  CUcontext context_ = nullptr;
};

}  // namespace

template <typename Visit>
void TestBed::InEachContext(const Visit& visit) {
  const KeptContext kept(driver_);
  for (Gpu& gpu : gpus_) {
    driver_.CtxSetCurrent(gpu.context);
    visit(gpu);
  }
}

TestBed::TestBed(bool empties_caches) {
  FindGpus();
  if (!empties_caches) return;
  try {
    InEachContext(
        [&](Gpu& gpu) { gpu.flusher = std::make_unique<CacheFlusher>(driver_, gpu.device); });
  } catch (const Failure& failure) {
    Release();
    throw Failure(failure.code(), std::string("cannot empty L2, because ") + failure.what() +
                                      " That takes four times L2's size of free memory. Free some, "
                                      "or pass cache=\"warm\".");
  }
}

TestBed::~TestBed() { Release(); }

// A framework uses the primary contexts. A program may also have made the current one by itself.
void TestBed::FindGpus() {
  CUcontext current = nullptr;
  const int devices = driver_.Initialize();
  driver_.CtxGetCurrent(&current);
  for (CUdevice device = 0; device < devices; ++device) {
    unsigned flags = 0;
    int is_active = 0;
    CUcontext context = nullptr;
    driver_.DevicePrimaryCtxGetState(device, &flags, &is_active);
    if (is_active == 0 || driver_.DevicePrimaryCtxRetain(&context, device) != CUDA_SUCCESS)
      continue;
    gpus_.push_back({context, device, /*is_retained=*/true});
    if (context == current) current = nullptr;
  }
  if (CUdevice device = 0; current != nullptr && driver_.CtxGetDevice(&device) == CUDA_SUCCESS) {
    gpus_.push_back({current, device});
  }
}

void TestBed::Release() {
  InEachContext([&](Gpu& gpu) {
    gpu.flusher.reset();
    for (CUmodule module : gpu.shown) driver_.ModuleUnload(module);
  });
  for (const Gpu& gpu : gpus_) {
    if (gpu.is_retained) driver_.DevicePrimaryCtxRelease_v2(gpu.device);
  }
}

void TestBed::BeginCall(std::string_view range) {
  if (range != bench_names::kSetUp) {
    NvtxRecorder::Get().Push(Domain(), bench_names::kSetUp);
    const RangeEnd end;
    InEachContext([](const Gpu& gpu) {
      if (gpu.flusher != nullptr) gpu.flusher->Flush();
    });
  }
  NvtxRecorder::Get().Push(Domain(), range);
}

void TestBed::EndCall() {
  const RangeEnd end;
  InEachContext(
      [&](const Gpu&) { driver_.Check(driver_.CtxSynchronize(), "finish the function's work"); });
}

void TestBed::ShowCode(const void* image) {
  StartQuietThread("kernelight", [&] {
    Subscription::IgnoreCallsOfThisThread();  // They are not the program's.
    InEachContext([&](Gpu& gpu) {
      CUmodule module = nullptr;
      if (driver_.ModuleLoadData(&module, image) == CUDA_SUCCESS) gpu.shown.push_back(module);
    });
  }).join();
}

}  // namespace klt::agent
