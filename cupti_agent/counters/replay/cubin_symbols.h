#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace klt::agent {

// What a cubin's symbol table says about the state that its kernels can change.
struct CubinSymbols {
  // Code that is not an ELF file has no function.
  static CubinSymbols Of(std::string_view cubin);

  bool HasFunction(std::string_view symbol) const;

  std::vector<size_t> function_hashes{};  // Sorted. A library has tens of thousands of long names.
  std::vector<std::string> variables{};   // In global and constant memory.
  bool calls_printf = false;
  bool calls_malloc = false;
};

}  // namespace klt::agent
