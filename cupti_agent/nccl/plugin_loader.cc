#include "cupti_agent/nccl/plugin_loader.h"

#include <dlfcn.h>

#include <filesystem>
#include <string>
#include <vector>

#include "common/base/text.h"
#include "cupti_agent/python/loaded_library.h"
#include "cupti_host/exported_symbols.h"
#include "cupti_host/library_path.h"

namespace klt::agent {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultPlugin = "libnccl-profiler.so";

fs::path FolderOf(void* code) {
  Dl_info info{};
  return code != nullptr && dladdr(code, &info) != 0 ? fs::path(info.dli_fname).parent_path() : "";
}

// NCCL falls back on a profiler that a plugin for the network brings along.
bool HasOtherProfiler() {
  std::vector<std::string> names = {kDefaultPlugin, "libnccl-net.so"};
  const std::string networks = Variable("NCCL_NET_PLUGIN");
  for (const std::string_view name : SplitList(networks, ",")) {
    names.insert(names.end(), {std::string(name), "libnccl-net-" + std::string(name) + ".so"});
  }
  const std::optional<LoadedLibrary> nccl = LoadedLibrary::Named("libnccl.so");
  const fs::path beside_nccl = FolderOf(nccl ? nccl->Find("ncclGetVersion") : nullptr);
  for (const std::string& name : names) {
    std::vector<std::string> files = FilesOnLibraryPath(name);
    files.push_back(beside_nccl / name);  // Or the name itself, if that is a whole path.
    for (const std::string& file : files) {
      const auto symbols = ExportedSymbols(file, "ncclProfiler_v");
      if (symbols && !symbols->empty()) return true;
    }
  }
  return false;
}

}  // namespace

void OfferNcclPlugin(NcclHooks hooks) {
  if (!Variable("NCCL_PROFILER_PLUGIN").empty() || HasOtherProfiler()) return;
  const fs::path ours = FolderOf(reinterpret_cast<void*>(&OfferNcclPlugin)) / "kernelight";
  void* plugin = dlopen((ours / kDefaultPlugin).c_str(), RTLD_NOW | RTLD_LOCAL);
  void* slot = plugin != nullptr ? dlsym(plugin, kNcclHooksSymbol) : nullptr;
  if (slot != nullptr) *static_cast<NcclHooks*>(slot) = hooks;
}

}  // namespace klt::agent
