// The fake runtime for Python's ctypes.
#include "tests/fake_cupti/fake_gpu.h"

using klt::fake::Work;

extern "C" {

CUresult FakeLaunch(const char* name) {
  return klt::fake::Submit({.duration_ns = 100, .name = name});
}
void FakeLaunchFor(const char* name, int duration_ns, uint32_t stream) {
  klt::fake::Submit({.stream = stream, .duration_ns = duration_ns, .name = name});
}
void FakeLaunchThroughDriver(const char* name) {
  klt::fake::Submit({.name = name}, /*through_driver=*/true);
}
void FakeCopy() { klt::fake::Submit({.kind = Work::Kind::kCopy, .bytes = 8}); }
void FakeMemset() { klt::fake::Submit({.kind = Work::Kind::kMemset, .bytes = 8}); }
void FakeAllocate() { klt::fake::Allocate(8); }
void FakeSynchronize() { klt::fake::SynchronizeDevice(); }
void FakeSwitchProfiler(int on) { klt::fake::SwitchProfiler(on != 0); }
void FakeBeginCapture() { klt::fake::BeginCapture(Work().stream); }
void FakeEndCapture() {
  klt::fake::EndCapture();
  klt::fake::InstantiateGraph();
}
void FakeLaunchGraph() { klt::fake::LaunchGraph(); }

}  // extern "C"
