#pragma once

#include <absl/status/statusor.h>
#include <libelf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace klt::viewer {

// An executable, a shared library or a file of their debug information, with its function symbols.
class ElfFile {
 public:
  // The error says why not, without the path.
  static absl::StatusOr<ElfFile> Open(const std::string& path);

  Elf* elf() const { return elf_.get(); }
  std::string_view BuildId() const;
  // The name of the file that its debug information was moved to; empty if it names none.
  std::string_view DebugLink() const;

  // Empty if no symbol covers the address. Without a compiler's suffix, such as ".cold".
  std::string_view FunctionAt(uint64_t address) const;
  // Of a function that is visible to other source files.
  std::optional<uint64_t> AddressOf(std::string_view symbol) const;

 private:
  struct Symbol {
    uint64_t start = 0;
    uint64_t size = 0;
    std::string_view name{};
    bool is_local = false;
  };

  void ReadSymbols();

  std::unique_ptr<Elf, int (*)(Elf*)> elf_{nullptr, elf_end};
  std::vector<Symbol> symbols_;  // By start.
};

}  // namespace klt::viewer
