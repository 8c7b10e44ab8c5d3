#include "cupti_host/library_path.h"

#include <dlfcn.h>

#include <fstream>
#include <span>

namespace klt {
namespace {

// The program's run path, LD_LIBRARY_PATH and the system's folders.
std::vector<std::string> SearchedFolders() {
  void* program = dlopen(nullptr, RTLD_LAZY);
  Dl_serinfo size{};
  if (dlinfo(program, RTLD_DI_SERINFOSIZE, &size) != 0) return {};
  std::vector<Dl_serinfo> answer(size.dls_size / sizeof size + 1, size);
  if (dlinfo(program, RTLD_DI_SERINFO, answer.data()) != 0) return {};
  std::vector<std::string> folders;
  for (const Dl_serpath& folder : std::span(&answer[0].dls_serpath[0], size.dls_cnt)) {
    folders.emplace_back(folder.dls_name);
  }
  return folders;
}

}  // namespace

std::vector<std::string> FilesOnLibraryPath(const std::string& name) {
  const std::string ending = "/" + name;
  std::vector<std::string> files;
  for (const std::string& folder : SearchedFolders()) files.push_back(folder + ending);
  // Every format of ldconfig's cache holds its paths as C strings.
  std::ifstream cache("/etc/ld.so.cache", std::ios::binary);
  for (std::string text; std::getline(cache, text, '\0');) {
    if (text.starts_with('/') && text.ends_with(ending)) files.push_back(text);
  }
  return files;
}

}  // namespace klt
