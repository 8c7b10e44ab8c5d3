#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "cupti_agent/counters/replay/cache_flusher.h"
#include "cupti_host/driver_library.h"

namespace klt::agent {

// Gives each call of a function that is being timed the same start and a clear end: every GPU that
// the process uses is idle at both. A range marks the call, so all work that is submitted within it
// is the call's, on whichever thread or stream. For one thread. All but the destructor throw
// Failure.
class TestBed {
 public:
  // Of the contexts that exist now.
  explicit TestBed(bool empties_caches);
  ~TestBed();
  TestBed(const TestBed&) = delete;
  TestBed& operator=(const TestBed&) = delete;

  void BeginCall(std::string_view range);
  void EndCall();

  // CUPTI shows a recording only the code that is loaded during it. So this loads a second copy of
  // a cubin or fat binary. One that the driver refuses, as being for another GPU, is passed over.
  void ShowCode(const void* image);

 private:
  struct Gpu {
    CUcontext context = nullptr;
    CUdevice device = 0;
    bool is_retained = false;
    std::unique_ptr<CacheFlusher> flusher{};
    std::vector<CUmodule> shown{};
  };

  void FindGpus();
  void Release();
  template <typename Visit>
  void InEachContext(const Visit& visit);

  const DriverLibrary& driver_ = DriverLibrary::Load();
  std::vector<Gpu> gpus_;
};

}  // namespace klt::agent
