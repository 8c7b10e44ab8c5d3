#include "cupti_host/cupti_choice.h"

#include <cupti.h>
#include <dlfcn.h>

#include <filesystem>
#include <optional>
#include <vector>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "cupti_host/cupti_search.h"
#include "cupti_host/exported_symbols.h"
#include "cupti_host/library_path.h"
#include "proto/versions.h"

namespace klt {
namespace {

constexpr int kOpenFlags = RTLD_NOW | RTLD_LOCAL;

// Records carry no version, so only majors whose layouts are known may be decoded.
constexpr uint32_t kOldestVersion = 24;  // 12.6
constexpr uint32_t kFirstUnknownVersion = 140000;

// A file does not state its release, but each release exports functions that earlier ones lack.
constexpr const char* kInEveryRelease = "cuptiGetVersion";
constexpr const char* kSinceOldestRelease = "cuptiProfilerHostInitialize";
constexpr const char* kSinceReleaseThatNeedsDriver = "cuptiProfilerHostGetSinglePassSets";

Failure NotCupti(const std::string& path) {
  return {notice::kNoCupti,
          path + " is not CUPTI. Set KERNELIGHT_CUPTI to the path of a libcupti.so."};
}

Failure OfAnotherRelease(const std::string& path, const std::string& release) {
  return {notice::kCuptiVersion, path + " is " + release +
                                     ", and this Kernelight reads CUPTI 12.6 to 13.x. Set "
                                     "KERNELIGHT_CUPTI to the path of one of those."};
}

void CheckExports(const std::string& path, const std::set<std::string>& exports) {
  if (!exports.contains(kInEveryRelease)) throw NotCupti(path);
  if (!exports.contains(kSinceOldestRelease)) throw OfAnotherRelease(path, "an older CUPTI");
  if (exports.contains(kSinceReleaseThatNeedsDriver) &&
      dlopen("libcuda.so.1", kOpenFlags) == nullptr) {
    throw Failure(notice::kNoDriver,
                  path +
                      " is CUPTI 13.2 or later, which crashes without an NVIDIA driver. "
                      "Install the driver, or set KERNELIGHT_CUPTI to an older CUPTI.");
  }
}

// A library that the process has loaded may have lost its file since.
std::optional<std::set<std::string>> TellingExports(const std::string& path) {
  void* loaded = dlopen(path.c_str(), kOpenFlags | RTLD_NOLOAD);
  if (loaded == nullptr) return ExportedSymbols(path, "cupti");
  std::set<std::string> exports;
  for (const char* name : {kInEveryRelease, kSinceOldestRelease, kSinceReleaseThatNeedsDriver}) {
    if (dlsym(loaded, name) != nullptr) exports.insert(name);
  }
  dlclose(loaded);
  return exports;
}

// Nothing if there is no library that loads. Throws Failure if it is unfit.
std::optional<OpenedCupti> Open(const std::string& path) {
  const std::optional<std::set<std::string>> exports = TellingExports(path);
  if (!exports) return std::nullopt;
  CheckExports(path, *exports);
  OpenedCupti cupti{.handle = dlopen(path.c_str(), kOpenFlags), .path = path};
  if (cupti.handle == nullptr) return std::nullopt;
  const auto get_version =
      reinterpret_cast<decltype(&cuptiGetVersion)>(dlsym(cupti.handle, kInEveryRelease));
  const bool has_version = get_version != nullptr && get_version(&cupti.version) == CUPTI_SUCCESS;
  if (has_version && cupti.version >= kOldestVersion && cupti.version < kFirstUnknownVersion) {
    return cupti;
  }
  dlclose(cupti.handle);
  if (!has_version) throw NotCupti(path);
  throw OfAnotherRelease(path, "CUPTI " + CuptiVersionText(cupti.version));
}

std::optional<OpenedCupti> OpenFirstFit(const std::vector<std::string>& paths) {
  std::optional<Failure> first_objection;
  for (const std::string& path : paths) {
    try {
      if (std::optional<OpenedCupti> cupti = Open(path)) return cupti;
    } catch (const Failure& objection) {
      if (!first_objection) first_objection = objection;
    }
  }
  if (first_objection) throw Failure(*first_objection);
  return std::nullopt;
}

// A folder, a file, or a name for the loader to look up.
std::vector<std::string> FilesMeantBy(const std::string& chosen, uint32_t driver_version) {
  std::error_code ignored;
  if (std::filesystem::is_directory(chosen, ignored)) return CuptiFilesIn(chosen, driver_version);
  if (chosen.find('/') != std::string::npos) return {chosen};
  return FilesOnLibraryPath(chosen);
}

}  // namespace

OpenedCupti OpenFitCupti(uint32_t driver_version) {
  if (const std::string chosen = Variable("KERNELIGHT_CUPTI"); !chosen.empty()) {
    if (auto cupti = OpenFirstFit(FilesMeantBy(chosen, driver_version))) return *cupti;
    throw Failure(notice::kNoCupti,
                  "KERNELIGHT_CUPTI is '" + chosen +
                      "', where there is no CUPTI library that loads. Set it to a libcupti.so or "
                      "its folder, or unset it.");
  }
  if (auto cupti = OpenFirstFit(CuptiCandidates(driver_version))) return *cupti;
  throw Failure(notice::kNoCupti,
                "CUPTI (libcupti.so) was not found. Install it with the CUDA toolkit (package "
                "cuda-cupti) or as the Python wheel nvidia-cuda-cupti, or set KERNELIGHT_CUPTI to "
                "its path.");
}

}  // namespace klt
