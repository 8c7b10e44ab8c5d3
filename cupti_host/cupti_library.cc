#include "cupti_host/cupti_library.h"

#include <atomic>
#include <filesystem>

#include "cupti_host/cupti_choice.h"

namespace klt {

CuptiLibrary::CuptiLibrary(const OpenedCupti& opened, uint32_t driver_version)
    : handle_(opened.handle),
      driver_version_(driver_version),
      version_(opened.version),
      path_(opened.path) {}

const CuptiLibrary& CuptiLibrary::Load(uint32_t driver_version) {
  static std::atomic<const CuptiLibrary*> loaded = nullptr;
  // Two threads may both get here; they open the same library, and one small table is leaked.
  if (loaded == nullptr) loaded = new CuptiLibrary(OpenFitCupti(driver_version), driver_version);
  return *loaded;
}

void* CuptiLibrary::OpenSibling(const char* name) const {
  return dlopen(std::filesystem::path(path_).replace_filename(name).c_str(),
                RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

void CuptiLibrary::LoadCounterLibraries() const {
  // A miss is fine: CUPTI may find it on the library path, and reports it if not.
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) OpenSibling(name);
}

}  // namespace klt
