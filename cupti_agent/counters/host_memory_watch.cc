#include "cupti_agent/counters/host_memory_watch.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <string_view>
#include <thread>
#include <utility>

namespace klt::agent {
namespace {

using namespace std::chrono_literals;

// The first look is long enough for a slow writer; later ones must not slow every replay.
constexpr auto kFirstWatch = 250ms;
constexpr auto kLaterWatch = 20ms;
// Of a larger block only the start of each page is read: whoever fills such a block hits those.
constexpr size_t kMostBytesReadWhole = size_t{16} << 20;
constexpr size_t kPageBytes = 4096;
constexpr size_t kBytesReadOfPage = 64;

// Set once the thread has launched, or is ending.
thread_local bool is_no_helper = false;

struct ThreadRole {
  const std::shared_ptr<std::atomic<bool>> is_helper = std::make_shared<std::atomic<bool>>(true);
  ~ThreadRole() {
    *is_helper = false;
    is_no_helper = true;
  }
};

// Not once is_no_helper is set: exit handlers run after a thread's destructors.
const std::shared_ptr<std::atomic<bool>>& IsHelper() {
  thread_local const ThreadRole role;
  return role.is_helper;
}

const void* AddressOf(CUdeviceptr pointer) {
  return reinterpret_cast<const void*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

// A program can unmap memory that it has registered.
bool IsMapped(const char* address, size_t bytes) {
  const size_t lead = reinterpret_cast<uintptr_t>(address) % getpagesize();
  return msync(const_cast<char*>(address - lead), lead + bytes, MS_ASYNC) == 0;
}

}  // namespace

HostMemoryWatch::HostMemoryWatch(Subscription& subscription) {
  subscription.OnSuccess<cuMemHostAlloc_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc,
      [this](const auto& call, CUcontext context) { Add(*call.pp, call.bytesize, context); });
  subscription.OnSuccess<cuMemAllocHost_v2_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2,
      [this](const auto& call, CUcontext context) { Add(*call.pp, call.bytesize, context); });
  subscription.OnSuccess<cuMemAllocManaged_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged,
      [this](const auto& call, CUcontext context) { Add(AddressOf(*call.dptr), 0, context); });
  subscription.OnSuccess<cuMemHostRegister_v2_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2, [this](const auto& call, CUcontext context) {
        const bool is_device = (call.Flags & CU_MEMHOSTREGISTER_IOMEMORY) != 0;
        Add(call.p, is_device ? 0 : call.bytesize, context);
      });
  subscription.OnSuccess<cuMemFreeHost_params>(CUPTI_DRIVER_TRACE_CBID_cuMemFreeHost,
                                               [this](const auto& call, auto) { Remove(call.p); });
  subscription.OnSuccess<cuMemHostUnregister_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemHostUnregister,
      [this](const auto& call, auto) { Remove(call.p); });
  subscription.OnSuccess<cuMemFree_v2_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2,
      [this](const auto& call, auto) { Remove(AddressOf(call.dptr)); });
  subscription.OnResource(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, [this](const auto& ending) {
    const std::lock_guard lock(mutex_);
    std::erase_if(blocks_, [&](const auto& each) { return each.second.context == ending.context; });
  });
}

void HostMemoryWatch::NoteThatThisThreadLaunches() {
  if (!std::exchange(is_no_helper, true)) *IsHelper() = false;
}

void HostMemoryWatch::Add(const void* address, size_t bytes, CUcontext context) {
  const std::lock_guard lock(mutex_);
  blocks_[address] = {bytes, context, is_no_helper ? nullptr : IsHelper()};
}

void HostMemoryWatch::Remove(const void* address) {
  const std::lock_guard lock(mutex_);
  blocks_.erase(address);
}

uint64_t HostMemoryWatch::Fingerprint() const {
  uint64_t fingerprint = 0;
  for (const auto& [address, block] : blocks_) {
    const std::string_view bytes(static_cast<const char*>(address), block.bytes);
    if (bytes.empty() || !IsMapped(bytes.data(), bytes.size())) continue;
    const size_t read = bytes.size() <= kMostBytesReadWhole ? kPageBytes : kBytesReadOfPage;
    for (size_t offset = 0; offset < bytes.size(); offset += kPageBytes) {
      fingerprint = fingerprint * 31 + std::hash<std::string_view>()(bytes.substr(offset, read));
    }
  }
  return fingerprint;
}

bool HostMemoryWatch::MayHaveOtherWriter() {
  const std::lock_guard lock(mutex_);
  if (blocks_.empty()) return false;
  const auto is_helpers = [](const auto& each) {
    return each.second.is_helpers != nullptr && *each.second.is_helpers;
  };
  if (has_seen_writer_ || std::any_of(blocks_.begin(), blocks_.end(), is_helpers)) return true;
  const uint64_t before = Fingerprint();
  std::this_thread::sleep_for(std::exchange(has_watched_, true) ? kLaterWatch : kFirstWatch);
  has_seen_writer_ = Fingerprint() != before;
  return has_seen_writer_;
}

}  // namespace klt::agent
