#include "cupti_agent/counters/replay/watched_launch.h"

#include <utility>

#include "cupti_agent/counters/replay/not_repeatable.h"

namespace klt::agent {
namespace {

CodeWatch::Module ModulesOf(const WatchedLaunch::Watches& watches, const Series& series) {
  CodeWatch::Module all;
  for (const auto& kernel : series.kernels()) {
    const Launch& launch = kernel->launch();
    const auto module = watches.code.ModuleOf(kernel->loaded_function(), launch.symbol);
    if (!module) {
      throw NotRepeatable(watches.contexts.HasSeenStartOf(launch.context)
                              ? "the driver does not say where its variables are"
                              : "its code was loaded before kernelight_start");
    }
    all.variables.insert(all.variables.end(), module->variables.begin(), module->variables.end());
    all.calls_printf |= module->calls_printf;
  }
  return all;
}

std::vector<CUdeviceptr> ArgumentWordsOf(const Series& series, size_t alignment) {
  std::vector<CUdeviceptr> all;
  for (const auto& kernel : series.kernels()) {
    const std::vector<CUdeviceptr> words = kernel->ArgumentWords(alignment);
    all.insert(all.end(), words.begin(), words.end());
  }
  for (const Extent& extent : series.memory()) all.push_back(extent.start);
  return all;
}

void CheckThatNothingSharedIsMeant(const MemoryMap& map, const Series& series) {
  for (const auto& kernel : series.kernels()) {
    const std::vector<CUdeviceptr> words = kernel->ArgumentWords(sizeof(CUdeviceptr));
    for (const CUdeviceptr word : words) {
      if (const Region* shared = map.SharedRegionBeside(word))
        throw NotRepeatable(shared->why_shared);
    }
    if (const Region* shared = map.SharedRegionAtDistance(words, kernel->ArgumentIntegers())) {
      throw NotRepeatable(shared->why_shared);
    }
  }
  for (const Extent& extent : series.memory()) {
    const std::optional<size_t> found = map.Find(extent.start);
    if (!found || extent.start == map.regions[*found].extent.end) {
      throw NotRepeatable("it copies or fills memory that is not the GPU's");
    }
  }
}

MemoryMap MapOf(const WatchedLaunch::Watches& watches, const Series& series, CUcontext context,
                uint32_t device) {
  const std::vector<CUdeviceptr> words = ArgumentWordsOf(series, sizeof(CUdeviceptr));
  watches.allocations.AddUnannounced(words);
  MemoryMap map = watches.allocations.MapFor(context, device);
  CheckThatNothingSharedIsMeant(map, series);
  if (watches.cuda.driver.Attribute(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, device) != 0) {
    map.AddPageableHostMemory(words);
  }
  if (!watches.contexts.HasSeenStartOf(context)) map.AddOlderAllocations();
  return map;
}

MemoryScanner& ScannerOf(const DriverLibrary& driver, ReplayGpu& gpu) {
  return gpu.scanner ? *gpu.scanner : gpu.scanner.emplace(driver, gpu.device);
}

std::vector<CUdeviceptr> RootsOf(const Series& series, const CodeWatch::Module& module) {
  std::vector<CUdeviceptr> roots = ArgumentWordsOf(series, 1);  // Structs may be packed.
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

WatchedLaunch::WatchedLaunch(const Watches& watches, ReplayGpu& gpu,
                             const std::vector<Series::Piece>& pieces)
    : driver_(watches.cuda.driver),
      gpu_(gpu),
      series_(driver_, pieces),
      modules_(ModulesOf(watches, series_)),
      map_(MapOf(watches, series_, gpu.ranges.context(), gpu.device)),
      snapshot_(driver_, gpu.device, ScannerOf(driver_, gpu), map_, RootsOf(series_, modules_)),
      may_have_heap_(watches.code.has_seen_malloc() ||
                     !watches.contexts.HasSeenStartOf(gpu.ranges.context())) {
  // The probe costs two starts of CUPTI's profiler, so it is left out where it could count nothing.
  if (!map_.has_remote_memory && !map_.has_surfaces && !modules_.calls_printf) {
    allows_cupti_replay_ =
        pieces.size() == 1 && !map_.has_shared_regions() && HasRoomForCuptiReplay(driver_);
    return;
  }
  gpu.ranges.Disable();
  (gpu.probe ? *gpu.probe : gpu.probe.emplace(watches.cuda, gpu.ranges.context(), gpu.device))
      .Start();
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
