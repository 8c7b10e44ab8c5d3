#include "cupti_agent/tracing/other_work.h"

#include <algorithm>
#include <cstring>
#include <string_view>

#include "cupti_agent/cupti/cubin_sections.h"
#include "cupti_agent/cupti/slice_records.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr uint32_t kFirstCuptiWithDecompression = 26;  // 12.8.
constexpr uint32_t kFirstCuptiWithHostNodes = 130100;
constexpr uint32_t kFirstDriverWithHostNodes = 13010;

// The linker adds the device runtime's function for launches only to code that calls it.
bool LaunchesKernels(std::string_view cubin) {
  if (!cubin.starts_with(ELFMAG)) return false;
  const CubinSections sections(cubin);
  const Elf64_Shdr symbols = sections.OfType(SHT_SYMTAB);
  const Elf64_Shdr names = sections.At(symbols.sh_link);
  if (symbols.sh_type != SHT_SYMTAB || names.sh_offset > cubin.size()) return false;
  const std::string_view text = cubin.substr(names.sh_offset, names.sh_size);
  const auto has = [&](std::string_view name) {
    return memmem(text.data(), text.size(), name.data(), name.size()) != nullptr;
  };
  return has("cudaCDP2LaunchDevice") || has("cudaLaunchDevice");
}

bool HasManagedMemory(const DriverLibrary& driver) {
  return std::ranges::any_of(ReadMappings(), [&](const Mapping& mapping) {
    unsigned is_managed = 0;
    CUpointer_attribute name = CU_POINTER_ATTRIBUTE_IS_MANAGED;
    void* place = &is_managed;
    driver.PointerGetAttributes(1, &name, &place, mapping.start);
    return is_managed != 0;
  });
}

std::string RefusalText(const CuptiLibrary& cupti, CUptiResult result) {
  const char* name = nullptr;
  cupti.GetResultString.Try(result, &name);
  return name != nullptr ? name : "error " + std::to_string(result);
}

}  // namespace

OtherWork::OtherWork(CudaAccess& cuda, Subscription& subscription, ActivitySwitches& switches,
                     TraceWriter& writer, const std::atomic<bool>& is_paused,
                     bool traces_whole_graphs)
    : cuda_(cuda),
      switches_(switches),
      writer_(writer),
      traces_whole_graphs_(traces_whole_graphs),
      host_functions_(cuda, subscription, is_paused, [this] { OnHostNode(); }) {
  WatchManagedMemory(subscription);
  WatchGraphs(subscription);
  subscription.OnDriverCalls(cuda.driver_calls.StartingWith({"cuMemBatchDecompress"}),
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (HasSucceeded(call)) OnDecompression();
                             });
  subscription.OnResource(
      CUPTI_CBID_RESOURCE_MODULE_LOADED, [this](const CUpti_ResourceData& resource) {
        const CUpti_ModuleResourceData& module = ModuleIn(resource);
        if (module.pCubin == nullptr || !LaunchesKernels({module.pCubin, module.cubinSize})) return;
        TellOfMissing("kernels that other kernels launch",
                      "CUPTI has no record of them, and their parent's time leaves them out.");
      });
}

void OtherWork::Start(bool has_missed_calls) {
  const CuptiLibrary& cupti = cuda_.cupti;
  // This kind costs nothing until it is used.
  if (cupti.version() >= kFirstCuptiWithDecompression)
    switches_.Wish(CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS);
  // CUPTI is slow to start and stop this kind, so other programs do without it.
  if (has_missed_calls && HasManagedMemory(cuda_.driver))
    switches_.Wish(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  traces_device_graphs_ = traces_whole_graphs_ && !has_missed_calls &&
                          cupti.ActivityEnableDeviceGraph.exists() &&
                          cupti.ActivityEnableDeviceGraph.Try(uint8_t{1}) == CUPTI_SUCCESS;
}

// While migrations are recorded, each flush takes CUPTI over 10 ms. CUPTI 13.0 cannot switch them
// on inside cuInit, but can at any later time.
void OtherWork::WatchManagedMemory(Subscription& subscription) {
  subscription.OnDriverCalls(
      cuda_.driver_calls.StartingWith({"cuMemAllocManaged", "cuLibraryGetManaged", "cuMemPrefetch",
                                       "cuMemDiscard", "cuMemAdvise"}),
      [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
        if (call.callbackSite == CUPTI_API_ENTER) OnManagedMemory();
      });
  subscription.OnSuccess<cuMemPoolCreate_params>(
      CUPTI_DRIVER_TRACE_CBID_cuMemPoolCreate, [this](const auto& params, CUcontext) {
        if (params.poolProps->allocType != CU_MEM_ALLOCATION_TYPE_PINNED) OnManagedMemory();
      });
  // cuMemGetMemPool has the same parameters.
  for (const CUpti_CallbackId id :
       cuda_.driver_calls.StartingWith({"cuMemGetDefaultMemPool", "cuMemGetMemPool"})) {
    subscription.OnSuccess<cuMemGetDefaultMemPool_params>(
        id, [this](const auto& params, CUcontext) {
          if (params.type != CU_MEM_ALLOCATION_TYPE_PINNED) OnManagedMemory();
        });
  }
}

// The callback for a new node has a field for its type, which CUPTI 13.0 leaves at zero.
void OtherWork::WatchGraphs(Subscription& subscription) {
  subscription.OnDriverCalls({CUPTI_DRIVER_TRACE_CBID_cuGraphAddHostNode},
                             [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                               if (HasSucceeded(call)) OnHostNode();
                             });
  const auto on_node = [this](const auto& params, CUcontext) {
    if (params.nodeParams->type == CU_GRAPH_NODE_TYPE_HOST) OnHostNode();
  };
  subscription.OnSuccess<cuGraphAddNode_params>(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode, on_node);
  subscription.OnSuccess<cuGraphAddNode_v2_params>(CUPTI_DRIVER_TRACE_CBID_cuGraphAddNode_v2,
                                                   on_node);
  subscription.OnSuccess<cuGraphInstantiateWithFlags_params>(
      CUPTI_DRIVER_TRACE_CBID_cuGraphInstantiateWithFlags,
      [this](const auto& params, CUcontext) { OnInstantiation(params.flags); });
  for (const CUpti_CallbackId id :
       cuda_.driver_calls.StartingWith({"cuGraphInstantiateWithParams"})) {
    subscription.OnSuccess<cuGraphInstantiateWithParams_params>(
        id, [this](const auto& params, CUcontext) {
          OnInstantiation(params.instantiateParams->flags);
        });
  }
}

void OtherWork::OnManagedMemory() {
  const CUptiResult result = switches_.Demand(CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER);
  if (result == CUPTI_SUCCESS) return;
  TellOfMissing("migrations of managed memory",
                "CUPTI answered " + RefusalText(cuda_.cupti, result) +
                    ". If the GPUs cannot all reach each other, choose some that can with "
                    "CUDA_VISIBLE_DEVICES.");
}

void OtherWork::OnHostNode() {
  if (traces_whole_graphs_) return;  // The graph's one record covers it.
  // On an older driver CUPTI accepts the kind, and gives no record.
  if (cuda_.cupti.version() >= kFirstCuptiWithHostNodes &&
      cuda_.driver.version() >= kFirstDriverWithHostNodes &&
      switches_.Demand(kGraphHostNodeKind) == CUPTI_SUCCESS) {
    return;
  }
  TellOfMissing("host functions in CUDA graphs",
                "They need CUPTI 13.1 and a driver for CUDA 13.1. --cuda-graph-trace=graph times "
                "each graph as a whole, with its host functions.");
}

void OtherWork::OnInstantiation(uint64_t flags) {
  if ((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) == 0 || traces_device_graphs_) return;
  TellOfMissing("CUDA graphs that kernels launch",
                "CUPTI records them only with --cuda-graph-trace=graph, from release 12.8 on, and "
                "if the recording begins before CUDA does.");
}

void OtherWork::OnDecompression() {
  if (cuda_.cupti.version() >= kFirstCuptiWithDecompression &&
      switches_.Demand(CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS) == CUPTI_SUCCESS) {
    return;
  }
  TellOfMissing("the work of the decompression engine",
                "This CUPTI cannot record it. Set KERNELIGHT_CUPTI to a newer one.");
}

void OtherWork::TellOfMissing(const std::string& what, const std::string& remedy) {
  const std::lock_guard lock(mutex_);
  if (!told_.insert(what).second) return;
  writer_.Report(
      {notice::kWorkNotRecorded,
       "the trace lacks " + what + ", so the GPU can look idle when it is not. " + remedy});
}

}  // namespace klt::agent
