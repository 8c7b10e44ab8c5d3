// Kernel names as people write them, and the `-k` filter. Agent and viewer must agree on both.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace klt {

// In place of libstdc++'s, before any other thread runs. The agent can bring no library with it.
using Demangler = std::optional<std::string> (*)(const std::string& symbol);
void UseDemangler(Demangler other);

// The full signature; `symbol` itself if it is not C++ or defeats the demangler.
std::string Demangle(std::string_view symbol);

// Without return type and parameters: "at::native::fill<4, float>". Takes a mangled or a
// demangled name.
std::string QualifiedName(std::string_view name);

// Without scope and template arguments too: "fill". Nsight Compute calls this the function name.
std::string FunctionName(std::string_view name);

// Replayed alone, such a kernel waits for ever for its twins on the other GPUs.
bool WaitsForPeers(std::string_view symbol);

// Which form of a kernel's name a filter looks at.
enum class NameBase { kFunction, kDemangled, kMangled };

class KernelFilter {
 public:
  // `pattern` is the name in that form, a whole symbol, or "regex:" and an expression to search
  // the name for. An empty pattern matches everything. Throws Failure for a bad expression.
  explicit KernelFilter(const std::string& pattern, NameBase base = NameBase::kFunction);

  bool Matches(std::string_view symbol) const { return matches_(symbol); }

 private:
  std::function<bool(std::string_view)> matches_;
};

}  // namespace klt
