#include "cupti_agent/counters/cubin_store.h"

namespace klt::agent {
namespace {

// CUDA loads code lazily, so a large program stays far below this.
constexpr size_t kMostKeptBytes = size_t{2} << 30;

}  // namespace

CubinStore::CubinStore(const CuptiLibrary& cupti, Subscription& subscription) : cupti_(cupti) {
  subscription.OnResource(CUPTI_CBID_RESOURCE_MODULE_LOADED,
                          [this](const auto& resource) { Add(ModuleIn(resource)); });
  subscription.OnResource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING,
                          [this](const auto& resource) { Remove(ModuleIn(resource).moduleId); });
}

void CubinStore::Add(const CUpti_ModuleResourceData& module) {
  auto crc = KLT_PC_SAMPLING_PARAMS(CUpti_GetCubinCrcParams);
  crc.cubin = module.pCubin;
  crc.cubinSize = module.cubinSize;
  if (module.pCubin == nullptr || !cupti_.GetCubinCrc.Tolerate(&crc)) return;
  Remove(module.moduleId);
  const std::lock_guard lock(mutex_);
  if (kept_bytes_ + module.cubinSize > kMostKeptBytes) return;
  by_module_[module.moduleId] = {crc.cubinCrc,
                                 std::make_shared<std::string>(module.pCubin, module.cubinSize)};
  kept_bytes_ += module.cubinSize;
}

void CubinStore::Remove(uint32_t module) {
  const std::lock_guard lock(mutex_);
  if (const auto removed = by_module_.extract(module))
    kept_bytes_ -= removed.mapped().bytes->size();
}

uint64_t CubinStore::WholeId(uint32_t lower_half) {
  const std::lock_guard lock(mutex_);
  for (const auto& [module, cubin] : by_module_) {
    if (static_cast<uint32_t>(cubin.id) == lower_half) return cubin.id;
  }
  return 0;
}

bool CubinStore::Write(uint64_t id, TraceWriter& writer) {
  const std::lock_guard lock(mutex_);
  if (written_.contains(id)) return true;
  for (const auto& entry : by_module_) {
    if (entry.second.id != id) continue;
    written_.insert(id);
    writer.Post(
        [cubin = entry.second](auto& builder) { builder.AddCubin(cubin.id, *cubin.bytes); });
    return true;
  }
  return false;
}

}  // namespace klt::agent
