#include "viewer_cli/symbols/long_symbols.h"

#define HAVE_DECL_BASENAME 1  // Or libiberty.h declares it again, unlike glibc.
#include <libiberty/demangle.h>

#include <cstdlib>
#include <memory>

namespace klt::viewer {

std::optional<std::string> DemangleWithLibiberty(const std::string& symbol) {
  // It takes some 200 bytes of stack for each byte.
  constexpr size_t kLongestSymbol = 16 << 10;
  if (symbol.size() > kLongestSymbol) return std::nullopt;
  const std::unique_ptr<char, decltype(&std::free)> text(
      cplus_demangle_v3(symbol.c_str(), DMGL_PARAMS | DMGL_TYPES | DMGL_NO_RECURSE_LIMIT),
      &std::free);
  if (text == nullptr) return std::nullopt;
  return text.get();
}

}  // namespace klt::viewer
