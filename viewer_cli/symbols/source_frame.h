#pragma once

#include <cstdint>
#include <string>

#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

// One function of a call stack. Inlined functions have the `code` of the one that holds them.
struct SourceFrame {
  Frame code{};
  std::string symbol{};  // Mangled if it is C++; empty if it is not known.
  std::string file{};
  uint32_t line = 0;  // 0, and no file, if it is not known.
};

}  // namespace klt::viewer
