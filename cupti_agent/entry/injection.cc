// The ways in that need no change to the program: LD_PRELOAD, and CUDA's and NVTX's variables.
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

#include "common/base/text.h"
#include "common/options/record_options.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/entry/agent.h"
#include "cupti_agent/entry/exit_order.h"
#include "cupti_agent/tracing/nvtx_handler.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

namespace fs = std::filesystem;

fs::path PathOfThisLibrary() {
  Dl_info info{};
  dladdr(reinterpret_cast<void*>(&PathOfThisLibrary), &info);
  return fs::absolute(info.dli_fname);
}

// By file name: the loader may have found it on its search path, or through a link.
bool NamesThisLibrary(const char* variable) {
  const char* value = std::getenv(variable);
  for (const fs::path entry : SplitList(value != nullptr ? value : "", ": ")) {
    if (entry.filename().string().starts_with("libkernelight") ||
        entry.filename() == PathOfThisLibrary().filename()) {
      return true;
    }
  }
  return false;
}

// With the C library's setenv. bash has its own, and calling that before its main hides the rest of
// the environment from getenv.
bool SetVariable(const char* variable, const std::string& value, bool overwrite) {
  const auto set = reinterpret_cast<decltype(&setenv)>(dlsym(RTLD_NEXT, "setenv"));
  return (set != nullptr ? set : setenv)(variable, value.c_str(), overwrite ? 1 : 0) == 0;
}

// Returns false if the variable names another tool.
bool Claim(const char* variable) {
  const char* value = std::getenv(variable);
  if (value != nullptr && *value != '\0') return NamesThisLibrary(variable);
  return SetVariable(variable, PathOfThisLibrary(), /*overwrite=*/true);
}

void OnLoad() {
  RememberStderr();
  WatchThisThreadsExit();
  // NVTX reads its variable once, at the program's first range, so it is set even while nothing
  // records. CUDA's is not: every child of a program that merely links us would record.
  Claim(kNvtxInjectionVariable);
  Agent& agent = Agent::Get();
  if (!NamesThisLibrary(kCudaInjectionVariable)) agent.YieldTo(Variable(kCudaInjectionVariable));
  if (!NamesThisLibrary("LD_PRELOAD") && !NamesThisLibrary(kCudaInjectionVariable)) return;
  if (!Claim(kCudaInjectionVariable)) {
    const char* other = std::getenv(kCudaInjectionVariable);  // Null if setenv had no memory.
    Say("not recording: " + OtherInjectionMessage(other != nullptr ? other : ""));
    return;
  }
  SetVariable(kRunVariable, Hex(RandomId()), /*overwrite=*/false);
  SetVariable(kRunStartVariable, StampNow(), /*overwrite=*/false);
  SetVariable(kRunPidVariable, std::to_string(getpid()), /*overwrite=*/false);
  agent.RecordWholeProcess();
}

[[gnu::constructor]] void GuardedOnLoad() noexcept { Guarded(OnLoad); }

}  // namespace
}  // namespace klt::agent

// CUDA calls this from inside its initialisation.
extern "C" [[gnu::visibility("default")]] int InitializeInjection() noexcept {
  klt::agent::Guarded([] { klt::agent::Agent::Get().OnCudaInitializing(); });
  return 1;
}

// Each library that uses NVTX calls this once, possibly on several threads at a time.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    klt::agent::NvtxExportTableGetter get_export_table) noexcept {
  return klt::agent::InstallNvtxHandler(get_export_table) ? 1 : 0;
}

// And this once for each of NVTX's extensions that it uses.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtxExtension(
    const nvtxExtModuleInfo_t* module) noexcept {
  return module != nullptr && klt::agent::InstallNvtxExtension(*module) ? 1 : 0;
}
