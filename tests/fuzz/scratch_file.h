#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>

namespace klt::fuzz {

// The readers take paths. scripts/fuzz gives each run an empty TMPDIR.
inline std::string ScratchPath(const char* name) {
  return std::filesystem::temp_directory_path() / (std::string("kernelight-fuzz-") + name);
}

inline std::string ScratchFile(const char* name, std::string_view content) {
  std::string path = ScratchPath(name);
  if (!(std::ofstream(path, std::ios::binary) << content).flush()) std::abort();
  return path;
}

}  // namespace klt::fuzz
