// The ELF file that holds GPU code: its functions, and the source lines of their instructions.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "viewer_cli/symbols/line_table.h"

struct Elf;

namespace klt::viewer {

class Cubin {
 public:
  struct Function {
    std::string_view symbol{};
    uint32_t symbol_index = 0;
    CodeAddress start{};
  };

  // `bytes` must outlive it, and can be anything: what cannot be read is not there.
  explicit Cubin(std::string_view bytes);

  const Function* Find(std::string_view symbol) const;
  // A kernel's section also holds the functions that it calls; this gives the innermost.
  const Function* FunctionAt(CodeAddress address) const;
  std::string_view SectionName(uint32_t section) const;
  // The low 12 bits of the instruction's encoding, which name its operation; 0 outside the code.
  uint16_t OperationAt(CodeAddress address) const;
  // How many of a block's named barriers it uses. __syncthreads is one.
  uint32_t BarriersOf(const Function& kernel) const;

  // The instruction's own line, and then the calls that it was inlined at.
  std::vector<LineTable::Row> LinesAt(CodeAddress address) const;
  const LineTable::File& FileOf(const LineTable::Row& row) const { return lines_.files[row.file]; }

 private:
  void ReadFunctions();
  std::map<uint64_t, CodeAddress> RelocationsOf(std::string_view name) const;
  uint32_t SectionNamed(std::string_view name) const;
  std::string_view ContentOf(uint32_t section) const;

  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
  std::map<std::string_view, uint32_t> sections_;
  std::map<std::string_view, Function> functions_;
  std::map<CodeAddress, const Function*> by_start_;
  LineTable lines_;
};

}  // namespace klt::viewer
