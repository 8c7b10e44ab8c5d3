#include "cupti_host/cupti_library.h"

#include <link.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <memory>

#include "cupti_host/cupti_search.h"
#include "proto/versions.h"

namespace klt {
namespace {

constexpr const char* kCuptiVariable = "KERNELIGHT_CUPTI";
constexpr int kOpenFlags = RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE;

// Records carry no version, so only majors whose layouts are known may be decoded.
constexpr uint32_t kOldestVersion = 24;  // 12.6
constexpr uint32_t kFirstUnknownVersion = 140000;

void* OpenCupti(uint32_t driver_version) {
  if (const char* chosen = std::getenv(kCuptiVariable); chosen != nullptr && *chosen != '\0') {
    std::error_code ignored;
    if (!std::filesystem::is_directory(chosen, ignored)) {
      if (void* handle = dlopen(chosen, kOpenFlags)) return handle;
    }
    for (const std::string& candidate : CuptiFilesIn(chosen, driver_version)) {
      if (void* handle = dlopen(candidate.c_str(), kOpenFlags)) return handle;
    }
    throw Failure(notice::kNoCupti,
                  std::string(kCuptiVariable) + " is '" + chosen +
                      "', where there is no CUPTI library that loads. Set it to a libcupti.so or "
                      "its folder, or unset it.");
  }
  for (const std::string& candidate : CuptiCandidates(driver_version)) {
    if (void* handle = dlopen(candidate.c_str(), kOpenFlags)) return handle;
  }
  throw Failure(notice::kNoCupti,
                "CUPTI (libcupti.so) was not found. Install it with the CUDA toolkit (package "
                "cuda-cupti) or as the Python wheel nvidia-cuda-cupti, or set KERNELIGHT_CUPTI to "
                "its path.");
}

}  // namespace

CuptiLibrary::CuptiLibrary(void* handle, uint32_t driver_version)
    : handle_(handle), driver_version_(driver_version) {
  link_map* map = nullptr;
  if (dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0) path_ = map->l_name;
  // The symbol stands for the version, since asking for that would crash too.
  if (dlsym(handle_, "cuptiProfilerHostGetSinglePassSets") != nullptr &&
      dlopen("libcuda.so.1", kOpenFlags) == nullptr) {
    throw Failure(notice::kNoDriver,
                  path_ +
                      " is CUPTI 13.2 or later, which crashes without an NVIDIA driver. "
                      "Install the driver, or set KERNELIGHT_CUPTI to an older CUPTI.");
  }
  if (GetVersion.Try(&version_) != CUPTI_SUCCESS) {
    throw Failure(notice::kNoCupti,
                  path_ + " is not CUPTI. Set KERNELIGHT_CUPTI to the path of a libcupti.so.");
  }
  if (version_ < kOldestVersion || version_ >= kFirstUnknownVersion) {
    throw Failure(notice::kCuptiVersion,
                  path_ + " is CUPTI " + CuptiVersionText(version_) +
                      ", and this Kernelight reads CUPTI 12.6 to 13.x. Set KERNELIGHT_CUPTI to "
                      "the path of one of those.");
  }
}

const CuptiLibrary& CuptiLibrary::Load(uint32_t driver_version) {
  static std::atomic<const CuptiLibrary*> loaded = nullptr;
  // Two threads may both get here; they open the same library, and one small table is leaked.
  if (loaded == nullptr) loaded = new CuptiLibrary(OpenCupti(driver_version), driver_version);
  return *loaded;
}

void* CuptiLibrary::OpenSibling(const char* name) const {
  return dlopen(std::filesystem::path(path_).replace_filename(name).c_str(), kOpenFlags);
}

void CuptiLibrary::LoadCounterLibraries() const {
  // A miss is fine: CUPTI may find it on the library path, and reports it if not.
  for (const char* name : {"libnvperf_host.so", "libnvperf_target.so"}) OpenSibling(name);
}

}  // namespace klt
