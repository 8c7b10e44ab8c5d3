#include "cupti_host/cupti_search.h"

#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string_view>

#include "common/base/text.h"
#include "cupti_host/library_path.h"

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

void Append(std::vector<fs::path>& paths, const std::vector<fs::path>& more) {
  paths.insert(paths.end(), more.begin(), more.end());
}

std::vector<fs::path> FoldersInVariables(std::initializer_list<const char*> variables) {
  std::vector<fs::path> folders;
  for (const char* variable : variables) {
    const std::string value = Variable(variable);
    for (const fs::path folder : SplitList(value, ":")) {
      if (folder.is_absolute()) folders.push_back(folder);
    }
  }
  return folders;
}

// Virtual environments, conda environments and installations, the likeliest to be running first.
std::vector<fs::path> PythonRoots() {
  std::vector<fs::path> roots;
  std::error_code error;
  const auto add_root_of = [&](const fs::path& programs) {
    if (fs::exists(programs / "python3", error)) roots.push_back(programs.parent_path());
  };
  // An environment's Python that was run by its path, which /proc/self/exe would see through.
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel gives an address.
  if (const auto* program = reinterpret_cast<const char*>(getauxval(AT_EXECFN))) {
    add_root_of(fs::absolute(program, error).lexically_normal().parent_path());
  }
  Append(roots, FoldersInVariables({"VIRTUAL_ENV", "CONDA_PREFIX"}));
  for (const fs::path& folder : FoldersInVariables({"PATH"})) add_root_of(folder);
  for (const fs::path& home : FoldersInVariables({"HOME"})) roots.push_back(home / ".local");
  roots.emplace_back("/usr/local");  // Where pip installs for Debian's /usr/bin/python3.
  return roots;
}

// Where pip has put this program or library, if it came in a wheel: as kernelight/_native/bin/NAME.
std::vector<fs::path> OwnPackageFolders() {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&OwnPackageFolders), &self) == 0) return {};
  const fs::path native = fs::path(self.dli_fname).parent_path().parent_path();
  if (native.filename() != "_native") return {};
  return Glob(native.parent_path().parent_path() / "nvidia/cu*/lib");
}

// Those of wheels and of conda's packages.
std::vector<fs::path> EnvironmentFolders() {
  std::vector<fs::path> folders;
  for (const fs::path& packages : FoldersInVariables({"PYTHONPATH"})) {
    Append(folders, Glob(packages / "nvidia/cu*/lib"));
  }
  for (const fs::path& root : PythonRoots()) {
    Append(folders, Glob(root / "lib*/python3*/*-packages/nvidia/cu*/lib"));
    std::error_code error;
    if (fs::exists(root / "conda-meta", error)) folders.push_back(root / "lib");
  }
  Append(folders, OwnPackageFolders());
  return folders;
}

std::vector<fs::path> ToolkitFolders() {
  std::vector<fs::path> roots = FoldersInVariables(
      {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CUDAToolkit_ROOT", "CONDA_PREFIX", "VIRTUAL_ENV"});
  for (const fs::path& folder : FoldersInVariables({"PATH"})) {
    std::error_code error;
    const fs::path nvcc = fs::canonical(folder / "nvcc", error);
    if (!error) roots.push_back(nvcc.parent_path().parent_path());
  }
  Append(roots, {"/usr/local/cuda", "/opt/cuda"});
  Append(roots, Glob("/usr/local/cuda-*"));
  std::vector<fs::path> folders;
  for (const fs::path& root : roots) {
    Append(folders, {root / "lib64", root / "lib", root / "extras/CUPTI/lib64"});
    Append(folders, Glob(root / "targets/*/lib"));
  }
  return folders;
}

// Beside each CUDA runtime that is loaded: as in a wheel of CUDA 13, of CUDA 12, and in toolkits.
std::vector<fs::path> RuntimeFolders(const std::vector<fs::path>& libraries) {
  std::vector<fs::path> folders;
  for (const fs::path& library : libraries) {
    if (!library.filename().native().starts_with("libcudart.so")) continue;
    for (const char* folder :
         {"", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"}) {
      folders.push_back(library.parent_path() / folder);
    }
  }
  return folders;
}

bool IsInWheel(const fs::path& folder) {
  return folder.native().find("-packages/nvidia/") != std::string::npos;
}

bool RunsPython() { return dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr; }

}  // namespace

std::vector<std::string> CuptiFilesIn(const std::string& folder, uint32_t driver_version) {
  std::vector<std::string> files;
  for (const std::string& soname : Sonames(driver_version))
    files.push_back(fs::path(folder) / soname);
  return files;
}

std::vector<std::string> CuptiCandidates(uint32_t driver_version) {
  const std::vector<fs::path> libraries = LoadedLibraries();
  for (const fs::path& library : libraries) {
    const std::string name = library.filename();
    // A second copy beside the host's own would fight it for the driver's single hook.
    if (name.starts_with("libcupti.so") || name.starts_with("libcupti-")) return {library};
  }
  std::vector<std::string> candidates;
  const auto add = [&](const std::string& file) {
    if (std::count(candidates.begin(), candidates.end(), file) == 0) candidates.push_back(file);
  };
  const auto add_files_in = [&](const fs::path& folder) {
    for (const std::string& file : CuptiFilesIn(folder, driver_version)) add(file);
  };
  const std::vector<fs::path> runtime_folders = RuntimeFolders(libraries);
  const std::vector<fs::path> environment_folders = EnvironmentFolders();
  // A framework that is imported later gets the CUPTI that is loaded, and needs its own.
  if (RunsPython()) {
    for (const fs::path& folder : runtime_folders) {
      if (IsInWheel(folder)) add_files_in(folder);
    }
    for (const fs::path& folder : environment_folders) add_files_in(folder);
  }
  for (const fs::path& folder : runtime_folders) add_files_in(folder);
  const std::vector<fs::path> toolkit_folders = ToolkitFolders();
  for (const std::string& soname : Sonames(driver_version)) {
    for (const fs::path& folder : environment_folders) add(folder / soname);
    for (const std::string& file : FilesOnLibraryPath(soname)) add(file);
    for (const fs::path& folder : toolkit_folders) add(folder / soname);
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
