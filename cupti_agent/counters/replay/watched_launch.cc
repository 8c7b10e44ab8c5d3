#include "cupti_agent/counters/replay/watched_launch.h"

#include <utility>

#include "cupti_agent/counters/replay/not_repeatable.h"

namespace klt::agent {
namespace {

CodeWatch::Module ModuleOf(const WatchedLaunch::Watches& watches, const Relaunch& relaunch,
                           const Launch& launch) {
  if (auto module = watches.code.ModuleOf(relaunch.loaded_function(), launch.symbol)) {
    return *std::move(module);
  }
  throw NotRepeatable(watches.contexts.HasSeenStartOf(launch.context)
                          ? "the driver does not say where its variables are"
                          : "its code was loaded before kernelight_start");
}

MemoryMap MapOf(const WatchedLaunch::Watches& watches, const Relaunch& relaunch, CUcontext context,
                uint32_t device) {
  const std::vector<CUdeviceptr> words = relaunch.ArgumentWords(sizeof(CUdeviceptr));
  watches.allocations.AddUnannounced(words);
  MemoryMap map = watches.allocations.MapFor(context, device);
  for (const CUdeviceptr word : words) {
    if (const Region* shared = map.SharedRegionBeside(word))
      throw NotRepeatable(shared->why_shared);
  }
  if (const Region* shared = map.SharedRegionAtDistance(words)) {
    throw NotRepeatable(shared->why_shared);
  }
  if (watches.cuda.driver.Attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) != 0) {
    map.AddPageableHostMemory(words);
  }
  if (!watches.contexts.HasSeenStartOf(context)) map.AddOlderAllocations();
  return map;
}

MemoryScanner& ScannerOf(const DriverLibrary& driver, ReplayGpu& gpu) {
  return gpu.scanner ? *gpu.scanner : gpu.scanner.emplace(driver, gpu.device);
}

std::vector<CUdeviceptr> RootsOf(const Relaunch& relaunch, const CodeWatch::Module& module) {
  std::vector<CUdeviceptr> roots = relaunch.ArgumentWords(1);  // Structs may be packed.
  roots.insert(roots.end(), module.variables.begin(), module.variables.end());
  return roots;
}

// The driver does not say where the heap of malloc in kernels is, so it cannot be saved. It refuses
// to set the heap's size once such a kernel has run.
bool IsHeapInUse(const DriverLibrary& driver) {
  size_t bytes = 0;
  return driver.CtxGetLimit(&bytes, CU_LIMIT_MALLOC_HEAP_SIZE) != CUDA_SUCCESS ||
         driver.CtxSetLimit(CU_LIMIT_MALLOC_HEAP_SIZE, bytes) != CUDA_SUCCESS;
}

// CUPTI's replay saves all of the GPU's memory that is in use.
bool HasRoomForCuptiReplay(const DriverLibrary& driver) {
  size_t free = 0;
  size_t total = 0;
  driver.MemGetInfo_v2(&free, &total);
  return total - free < total / 3;
}

}  // namespace

WatchedLaunch::WatchedLaunch(const Watches& watches, ReplayGpu& gpu, const Launch& launch)
    : driver_(watches.cuda.driver),
      gpu_(gpu),
      relaunch_(driver_, launch),
      module_(ModuleOf(watches, relaunch_, launch)),
      map_(MapOf(watches, relaunch_, launch.context, gpu.device)),
      snapshot_(driver_, gpu.device, ScannerOf(driver_, gpu), map_, RootsOf(relaunch_, module_)),
      may_have_heap_(watches.code.has_seen_malloc() ||
                     !watches.contexts.HasSeenStartOf(launch.context)) {
  // The probe costs two starts of CUPTI's profiler, so it is left out where it could count nothing.
  if (!map_.has_remote_memory && !map_.has_surfaces && !module_.calls_printf) {
    allows_cupti_replay_ = !map_.has_shared_regions() && HasRoomForCuptiReplay(driver_);
    return;
  }
  gpu.ranges.Disable();
  (gpu.probe ? *gpu.probe : gpu.probe.emplace(watches.cuda, launch.context, gpu.device)).Start();
  is_probing_ = true;
}

void WatchedLaunch::Judge() {
  if (std::exchange(is_probing_, false) && gpu_.probe) gpu_.probe->Finish();
  if (may_have_heap_ && IsHeapInUse(driver_)) {
    throw NotRepeatable("the program calls malloc in kernels, and that heap cannot be saved");
  }
  snapshot_.SaveResult();
}

}  // namespace klt::agent
