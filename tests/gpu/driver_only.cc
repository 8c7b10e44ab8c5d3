// Launches `increment` three times with the driver API alone, as `scenarios increment 3` does with
// the runtime.
#include <cuda.h>

#include <array>
#include <cstdio>
#include <cstdlib>

namespace {

constexpr const char* kPtx = R"ptx(
.version 7.0
.target sm_75
.address_size 64
.visible .entry increment(.param .u64 value) {
  .reg .u64 address;
  ld.param.u64 address, [value];
  red.global.add.u32 [address], 1;
  ret;
})ptx";

void Check(CUresult result, const char* action) {
  if (result == CUDA_SUCCESS) return;
  std::fprintf(stderr, "cannot %s: error %d\n", action, result);
  std::exit(1);
}

}  // namespace

int main() {
  constexpr int kLaunches = 3;
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction increment = nullptr;
  CUdeviceptr counter = 0;
  Check(cuInit(0), "start CUDA");
  Check(cuDevicePrimaryCtxRetain(&context, 0), "make a context");
  Check(cuCtxSetCurrent(context), "use the context");
  Check(cuModuleLoadData(&module, kPtx), "compile the kernel");
  Check(cuModuleGetFunction(&increment, module, "increment"), "find the kernel");
  Check(cuMemAlloc(&counter, sizeof(int)), "allocate");
  Check(cuMemsetD32(counter, 0, 1), "clear the counter");
  std::array<void*, 1> arguments = {&counter};
  for (int i = 0; i < kLaunches; ++i) {
    Check(cuLaunchKernel(increment, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments.data(), nullptr),
          "launch");
  }
  int value = 0;
  Check(cuMemcpyDtoH(&value, counter, sizeof value), "read the counter");
  return value == kLaunches ? 0 : 1;
}
