#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace klt::agent {

// What a cubin says about the state that its kernels can change, and about their waiting.
struct CubinSymbols {
  // Code that is not an ELF file has no function.
  static CubinSymbols Of(std::string_view cubin);

  bool HasFunction(std::string_view symbol) const;
  // Whether the kernel, or a function that it might call, could wait for another's write.
  bool MayWait(std::string_view symbol) const;

  std::vector<size_t> function_hashes{};  // Sorted. A library has tens of thousands of long names.
  std::vector<size_t> polling_hashes{};   // Sorted too.
  bool has_polling_callee = false;
  std::vector<std::string> variables{};  // In global and constant memory.
  bool calls_printf = false;
  bool calls_malloc = false;
};

}  // namespace klt::agent
