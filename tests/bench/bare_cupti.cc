// The floor for the benchmarks: an injection library that has CUPTI produce the records that
// Kernelight asks for by default, and throws them away unread.
#include <cstdlib>

#include "cupti_agent/tracing/activity_switches.h"

namespace {

constexpr size_t kBufferBytes = size_t{4} << 20;

void LendBuffer(uint8_t** memory, size_t* size, size_t* max_records) {
  *memory = static_cast<uint8_t*>(std::malloc(kBufferBytes));
  *size = kBufferBytes;
  *max_records = 0;
}

void TakeBufferBack(CUcontext, uint32_t, uint8_t* memory, size_t, size_t) { std::free(memory); }

}  // namespace

// A failure ends the program, which is what a benchmark needs.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() {
  using namespace klt::agent;
  static auto* const cuda = new CudaAccess;
  static auto* const switches = new ActivitySwitches(*cuda, {});
  cuda->cupti.ActivityRegisterCallbacks(&LendBuffer, &TakeBufferBack);
  switches->TurnOn();
  return 1;
}
