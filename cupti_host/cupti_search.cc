#include "cupti_host/cupti_search.h"

#include <glob.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <string_view>

#include "proto/text.h"

namespace klt {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> Sonames(uint32_t driver_version) {
  if (driver_version != 0 && driver_version < 13000) return {"libcupti.so.12"};
  return {"libcupti.so.13", "libcupti.so.12"};
}

std::vector<fs::path> LoadedLibraries() {
  std::vector<fs::path> libraries;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* list) {
        static_cast<std::vector<fs::path>*>(list)->emplace_back(info->dlpi_name);
        return 0;
      },
      &libraries);
  return libraries;
}

// Matches in reverse order, which puts the newest version first.
std::vector<fs::path> Glob(const fs::path& pattern) {
  std::vector<fs::path> paths;
  glob_t matches{};
  if (glob(pattern.c_str(), 0, nullptr, &matches) == 0) {
    for (size_t i = matches.gl_pathc; i-- > 0;) paths.emplace_back(matches.gl_pathv[i]);
  }
  globfree(&matches);
  return paths;
}

// Toolkits, conda environments and Python virtual environments.
std::vector<fs::path> InstallRoots() {
  std::vector<fs::path> roots;
  for (const char* variable :
       {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV"}) {
    if (const char* root = std::getenv(variable); root != nullptr && *root == '/') {
      roots.emplace_back(root);
    }
  }
  std::error_code error;
  // An environment's Python that was run by its path, which /proc/self/exe would see through.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address.
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN))) {
    const fs::path folder = fs::absolute(program, error).parent_path();
    if (fs::exists(folder / "python3", error)) roots.push_back(folder.parent_path());
  }
  const std::string search_path = Variable("PATH");
  for (const fs::path folder : SplitList(search_path, ":")) {
    if (!folder.is_absolute()) continue;
    const fs::path nvcc = fs::canonical(folder / "nvcc", error);
    if (!error) roots.push_back(nvcc.parent_path().parent_path());
    if (fs::exists(folder / "python3", error)) roots.push_back(folder.parent_path());
  }
  if (const fs::path home = Variable("HOME"); home.is_absolute()) roots.push_back(home / ".local");
  roots.emplace_back("/usr/local/cuda");
  roots.emplace_back("/opt/cuda");
  for (fs::path& root : Glob("/usr/local/cuda-*")) roots.push_back(std::move(root));
  return roots;
}

std::vector<fs::path> InstallFolders() {
  std::vector<fs::path> folders;
  const auto add_matches = [&](const fs::path& pattern) {
    for (fs::path& match : Glob(pattern)) folders.push_back(std::move(match));
  };
  for (const fs::path& root : InstallRoots()) {
    for (const char* folder : {"lib64", "lib", "extras/CUPTI/lib64"}) {
      folders.push_back(root / folder);
    }
    add_matches(root / "targets/*/lib");
    add_matches(root / "lib*/python3*/*-packages/nvidia/cu*/lib");
  }
  const std::string python_path = Variable("PYTHONPATH");
  for (const fs::path packages : SplitList(python_path, ":")) {
    if (packages.is_absolute()) add_matches(packages / "nvidia/cu*/lib");
  }
  return folders;
}

}  // namespace

std::vector<std::string> CuptiFilesIn(const std::string& folder, uint32_t driver_version) {
  std::vector<std::string> files;
  for (const std::string& soname : Sonames(driver_version))
    files.push_back(fs::path(folder) / soname);
  return files;
}

std::vector<std::string> CuptiCandidates(uint32_t driver_version) {
  std::vector<std::string> candidates;
  std::vector<fs::path> runtime_folders;
  for (const fs::path& library : LoadedLibraries()) {
    const std::string name = library.filename();
    // A second copy beside the host's own would fight it for the driver's single hook.
    if (name.starts_with("libcupti.so") || name.starts_with("libcupti-")) return {library};
    if (name.starts_with("libcudart.so")) {
      // The second is that of CUDA 12's wheels, and the others a toolkit's.
      for (const char* folder :
           {"", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"}) {
        runtime_folders.push_back(library.parent_path() / folder);
      }
    }
  }
  const std::vector<fs::path> install_folders = InstallFolders();
  for (const std::string& soname : Sonames(driver_version)) {
    for (const fs::path& folder : runtime_folders) candidates.push_back(folder / soname);
  }
  for (const std::string& soname : Sonames(driver_version)) {
    candidates.push_back(soname);
    for (const fs::path& folder : install_folders) candidates.push_back(folder / soname);
  }
  return candidates;
}

std::vector<std::string> LoadedProfilers() {
  constexpr auto kProfilers = std::to_array<std::pair<std::string_view, const char*>>(
      {{"libToolsInjection", "Nsight Systems"},
       {"libcuda-injection", "Nsight Compute"},
       {"libtorch_cpu", "torch.profiler"},
       {"/jaxlib/", "JAX's profiler"}});
  const std::vector<fs::path> libraries = LoadedLibraries();
  std::vector<std::string> names;
  for (const auto& profiler : kProfilers) {
    if (std::any_of(libraries.begin(), libraries.end(), [&](const fs::path& library) {
          return library.native().find(profiler.first) != std::string::npos;
        })) {
      names.emplace_back(profiler.second);
    }
  }
  return names;
}

std::string SentenceOnLoadedProfilers() {
  const std::vector<std::string> names = LoadedProfilers();
  return names.empty() ? "" : " Loaded here: " + Join(names, ", ") + ".";
}

}  // namespace klt
