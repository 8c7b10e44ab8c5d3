#include "cupti_agent/counters/replay/code_watch.h"

#include <algorithm>

namespace klt::agent {

CodeWatch::CodeWatch(const DriverLibrary& driver, Subscription& subscription,
                     AllocationWatch& allocations)
    : driver_(driver), allocations_(allocations) {
  subscription.OnResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, [this](const auto& resource) {
    const CUpti_ModuleResourceData& module = ModuleIn(resource);
    if (module.pCubin == nullptr) return;
    auto symbols =
        std::make_shared<const CubinSymbols>(CubinSymbols::Of({module.pCubin, module.cubinSize}));
    if (symbols->calls_malloc) has_seen_malloc_ = true;
    const std::lock_guard lock(mutex_);
    by_module_[module.moduleId] = std::move(symbols);
  });
  subscription.OnResource(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, [this](const auto& resource) {
    const std::lock_guard lock(mutex_);
    by_module_.erase(ModuleIn(resource).moduleId);
    launched_.clear();  // The handles of its functions can come back for other code.
  });
}

// CUPTI does not say which CUmodule a cubin has become, so it is one of those with such a function.
std::vector<std::shared_ptr<const CubinSymbols>> CodeWatch::CubinsWith(std::string_view symbol) {
  std::vector<std::shared_ptr<const CubinSymbols>> cubins;
  const std::lock_guard lock(mutex_);
  for (const auto& [id, symbols] : by_module_) {
    if (symbols->HasFunction(symbol)) cubins.push_back(symbols);
  }
  return cubins;
}

bool CodeWatch::MayWait(std::string_view symbol) {
  const auto cubins = CubinsWith(symbol);
  return cubins.empty() ||
         std::ranges::any_of(cubins, [&](const auto& cubin) { return cubin->MayWait(symbol); });
}

std::optional<CodeWatch::Module> CodeWatch::ModuleOf(CUfunction function, std::string_view symbol) {
  CUmodule handle = nullptr;
  if (driver_.FuncGetModule(&handle, function) != CUDA_SUCCESS) return std::nullopt;
  Module module;
  bool is_known = false;
  for (const auto& candidate : CubinsWith(symbol)) {
    bool has_all = true;
    for (const std::string& name : candidate->variables) {
      CUdeviceptr address = 0;
      size_t bytes = 0;
      if (driver_.ModuleGetGlobal_v2(&address, &bytes, handle, name.c_str()) == CUDA_SUCCESS) {
        allocations_.AddVariable(address, bytes);
        module.variables.push_back(address);
      } else {
        has_all = false;
      }
    }
    is_known |= has_all;
    module.calls_printf |= candidate->calls_printf;
  }
  return is_known ? std::optional(std::move(module)) : std::nullopt;
}

void CodeWatch::NoteLaunch(const Launch& launch) {
  {
    const std::lock_guard lock(mutex_);
    if (!launched_[launch.context].insert(launch.function).second) return;
  }
  ModuleOf(FunctionOf(driver_, launch), launch.symbol);
}

}  // namespace klt::agent
