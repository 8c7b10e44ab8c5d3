#include "cupti_agent/counters/replay/cache_flusher.h"

namespace klt::agent {
namespace {

// L2 does not always evict its oldest line, so once its size would not do.
constexpr uint64_t kCacheSizesToRead = 4;
constexpr size_t kSectorBytes = 32;
constexpr size_t kBytesOfBlock = OwnKernel::kThreads * kSectorBytes;

// Each thread reads one sector. The store, into our own buffer and as good as never, keeps the
// compiler from dropping the load.
constexpr const char* kFlushCode = R"(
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

uint32_t BlocksFor(const DriverLibrary& driver, uint32_t device) {
  const int cache_bytes = driver.Attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device);
  return kCacheSizesToRead * cache_bytes / kBytesOfBlock + 1;
}

}  // namespace

CacheFlusher::CacheFlusher(const DriverLibrary& driver, uint32_t device)
    : blocks_(BlocksFor(driver, device)),
      kernel_(driver, kFlushCode, "kernelight_flush"),
      buffer_(driver, device, blocks_ * kBytesOfBlock) {}

}  // namespace klt::agent
