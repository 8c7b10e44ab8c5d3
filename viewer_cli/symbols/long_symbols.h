#pragma once

#include <optional>
#include <string>

namespace klt::viewer {

// libiberty's demangler, for UseDemangler. It takes the symbols of over 1,024 bytes that libstdc++
// refuses and CUTLASS has, but needs more stack than the agent can expect of a program's threads.
std::optional<std::string> DemangleWithLibiberty(const std::string& symbol);

}  // namespace klt::viewer
