// A cubin's .debug_line. libdw cannot serve: every function's addresses start at 0, and it sorts
// the rows of all functions together, while NVIDIA's rows for inlining count within one function.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

namespace klt::viewer {

struct CodeAddress {
  uint32_t section = 0;
  uint64_t offset = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 sees a 0 in the generated comparison.
  std::strong_ordering operator<=>(const CodeAddress&) const = default;
};

struct LineTable {
  struct File {
    std::string_view folder{};
    std::string_view name{};
    uint64_t modified_unix_s = 0;
    uint64_t bytes = 0;
  };
  struct Row {
    uint32_t file = 0;
    uint32_t line = 0;                     // 0, and no file, for code without a line.
    std::optional<uint32_t> inlined_at{};  // An earlier row.
  };

  std::vector<File> files{};
  std::vector<Row> rows{};
  std::map<CodeAddress, uint32_t> row_from{};  // Each row holds up to the next address.
};

// `relocations` says what is added to the address at each offset of `bytes`. Damage costs the rows
// that follow it. The result points into `bytes`.
LineTable ReadLineTable(std::string_view bytes, const std::map<uint64_t, CodeAddress>& relocations);

}  // namespace klt::viewer
