#pragma once

#include <cupti.h>
// After cupti.h, whose types it uses.
#include <cupti_checkpoint.h>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

// All the memory of a context, saved so that a run of a kernel can be undone. It includes pinned
// host memory. Not for use inside a CUPTI callback, where the first save fails.
class Checkpoint {
 public:
  // Throws Failure.
  Checkpoint(const CuptiLibrary& cupti, CUcontext context);
  ~Checkpoint();
  Checkpoint(const Checkpoint&) = delete;
  Checkpoint& operator=(const Checkpoint&) = delete;

  // Throws Failure.
  void Restore();

 private:
  using Handle = NV::Cupti::Checkpoint::CUpti_Checkpoint;

  CUptiResult Call(const char* function);
  void Check(const char* function);

  const CuptiLibrary& cupti_;
  void* library_;
  Handle handle_{};
};

}  // namespace klt::agent
