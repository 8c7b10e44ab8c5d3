#pragma once

#include <elfutils/libdw.h>

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "viewer_cli/symbols/elf_file.h"
#include "viewer_cli/symbols/source_frame.h"

namespace klt::viewer {

// The symbols and DWARF of one file. A source file's functions are indexed when first needed.
class DebugInfo {
 public:
  explicit DebugInfo(ElfFile file);

  const ElfFile& file() const { return file_; }
  bool has_dwarf() const { return !units_.empty(); }
  bool Describes(uint64_t address) { return FunctionAt(address).has_value(); }

  // The functions that are running at `code`, innermost first. At least one, perhaps nameless.
  std::vector<SourceFrame> FramesAt(Frame code);

  // A function that ends by jumping to another leaves no frame. If the call at `caller` went to
  // such a function on its way to `callee`, this is the lost frame: with its line, if only one jump
  // fits.
  std::vector<SourceFrame> FramesLostBetween(Frame callee, Frame caller);

 private:
  struct Extent {
    uint64_t end = 0;
    Dwarf_Die die{};
  };
  using Extents = std::map<uint64_t, Extent>;  // By start.
  struct Unit {
    Extents functions{};
    // The linker moves discarded code to address 0, where its lines mix with those of real code.
    uint64_t discarded_end = 0;
  };

  static uint64_t AddExtents(Dwarf_Die die, Extents& extents);
  static std::optional<Dwarf_Die> Find(const Extents& extents, uint64_t address);
  const Unit& Indexed(Dwarf_Die unit);
  std::optional<Dwarf_Die> FunctionAt(uint64_t address);
  std::optional<uint64_t> TargetOf(Dwarf_Die call_site) const;

  ElfFile file_;
  std::unique_ptr<Dwarf, int (*)(Dwarf*)> dwarf_;
  Extents units_;
  std::map<Dwarf_Off, Unit> indexed_;
};

}  // namespace klt::viewer
