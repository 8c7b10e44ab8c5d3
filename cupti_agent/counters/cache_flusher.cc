#include "cupti_agent/counters/cache_flusher.h"

#include <array>

namespace klt::agent {
namespace {

// L2 does not always evict its oldest line, so once its size would not do.
constexpr uint64_t kCacheSizesToRead = 4;
constexpr uint32_t kThreads = 256;
constexpr uint32_t kSectorBytes = 32;

// Each thread reads one sector. The store, into our own buffer and as good as never, keeps the
// compiler from dropping the load.
constexpr const char* kCode = R"(
.version 7.0
.target sm_70
.address_size 64
.entry kernelight_flush(.param .u64 buffer) {
  .reg .u32 block, threads, thread, sector, word;
  .reg .u64 address;
  .reg .pred is_hit;
  mov.u32 block, %ctaid.x;
  mov.u32 threads, %ntid.x;
  mov.u32 thread, %tid.x;
  mad.lo.u32 sector, block, threads, thread;
  ld.param.u64 address, [buffer];
  mad.wide.u32 address, sector, 32, address;
  ld.global.cg.u32 word, [address];
  setp.eq.u32 is_hit, word, 0x4B4C5421;
  @is_hit st.global.u32 [address], 0;
  ret;
}
)";

}  // namespace

CacheFlusher::CacheFlusher(const DriverLibrary& driver, uint32_t device) : driver_(driver) {
  int cache_bytes = 0;
  driver.Check(driver.DeviceGetAttribute(&cache_bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE,
                                         static_cast<CUdevice>(device)),
               "tell the size of L2");
  blocks_ = kCacheSizesToRead * cache_bytes / kSectorBytes / kThreads + 1;
  driver.Check(driver.ModuleLoadData(&module_, kCode), "compile the kernel that flushes L2");
  CUresult result = driver.ModuleGetFunction(&function_, module_, "kernelight_flush");
  if (result == CUDA_SUCCESS) {
    result = driver.MemAlloc_v2(&buffer_, size_t{blocks_} * kThreads * kSectorBytes);
  }
  if (result != CUDA_SUCCESS) driver.ModuleUnload(module_);
  driver.Check(result, "allocate the buffer that flushes L2");
}

CacheFlusher::~CacheFlusher() {
  driver_.MemFree_v2(buffer_);
  driver_.ModuleUnload(module_);
}

void CacheFlusher::Flush() {
  std::array<void*, 1> arguments = {&buffer_};
  driver_.Check(driver_.LaunchKernel(function_, blocks_, 1, 1, kThreads, 1, 1, 0, nullptr,
                                     arguments.data(), nullptr),
                "flush L2");
  driver_.Check(driver_.CtxSynchronize(), "flush L2");
}

}  // namespace klt::agent
