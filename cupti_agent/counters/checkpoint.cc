#include "cupti_agent/counters/checkpoint.h"

namespace klt::agent {

using NV::Cupti::Checkpoint::CUpti_Checkpoint;

Checkpoint::Checkpoint(const CuptiLibrary& cupti, CUcontext context)
    : cupti_(cupti), library_(cupti.OpenSibling("libcheckpoint.so")) {
  if (library_ == nullptr) {
    throw Failure(notice::kNoCheckpoint, "there is no libcheckpoint.so beside " + cupti.path() +
                                             ". Set KERNELIGHT_CUPTI to a CUPTI that has one.");
  }
  handle_.structSize = CUpti_Checkpoint_STRUCT_SIZE;
  handle_.ctx = context;
  // No CUPTI_CHECKPOINT_OPT_TRANSFER: with it, CUPTI 13.0 fails most restores.
  Check("cuptiCheckpointSave");
}

Checkpoint::~Checkpoint() { Call("cuptiCheckpointFree"); }

void Checkpoint::Restore() { Check("cuptiCheckpointRestore"); }

CUptiResult Checkpoint::Call(const char* function) {
  const auto pointer = reinterpret_cast<CUptiResult (*)(Handle*)>(dlsym(library_, function));
  return pointer != nullptr ? pointer(&handle_) : CUPTI_ERROR_API_NOT_IMPLEMENTED;
}

void Checkpoint::Check(const char* function) {
  const CUptiResult result = Call(function);
  if (result != CUPTI_SUCCESS) throw cupti_.Explain(result, function, CuptiFeature::kCounters);
}

}  // namespace klt::agent
