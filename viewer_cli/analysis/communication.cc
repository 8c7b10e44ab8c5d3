#include "viewer_cli/analysis/communication.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include "proto/kernel_name.h"

namespace klt::viewer {

bool IsCommunication(const std::string& symbol) {
  // Demangling is slow, and a parameter's type may hold the word too.
  const auto names_library = [](const std::string& name) {
    const std::string lower = absl::AsciiStrToLower(name);
    return absl::StrContains(lower, "nccl") || absl::StrContains(lower, "nvshmem") ||
           absl::StrContains(lower, "cross_device_reduce");
  };
  return names_library(symbol) && names_library(FunctionName(symbol));
}

}  // namespace klt::viewer
