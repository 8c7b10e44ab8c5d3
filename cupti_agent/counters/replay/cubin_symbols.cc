#include "cupti_agent/counters/replay/cubin_symbols.h"

#include <algorithm>
#include <functional>

#include "cupti_agent/cupti/cubin_sections.h"

namespace klt::agent {
namespace {

std::string_view TextAt(std::string_view bytes, size_t offset) {
  bytes.remove_prefix(std::min(offset, bytes.size()));
  return bytes.substr(0, bytes.find('\0'));
}

bool HoldsVariables(std::string_view section) {
  return section.starts_with(".nv.global") || section == ".nv.constant3";
}

// String literals, and the names of functions that assertions print.
bool IsCompilersText(std::string_view name) {
  return name.starts_with("$str") || name.starts_with("__unnamed_");
}

}  // namespace

CubinSymbols CubinSymbols::Of(std::string_view cubin) {
  CubinSymbols symbols;
  if (!cubin.starts_with(ELFMAG)) return symbols;
  const CubinSections sections(cubin);
  const size_t section_names = sections.OfSectionNames().sh_offset;
  const Elf64_Shdr table = sections.OfType(SHT_SYMTAB);
  const Elf64_Shdr long_indices = sections.OfType(SHT_SYMTAB_SHNDX);
  const size_t names = sections.At(table.sh_link).sh_offset;
  for (size_t i = 0; i < std::min<size_t>(table.sh_size, cubin.size()) / sizeof(Elf64_Sym); ++i) {
    const auto symbol = RecordAt<Elf64_Sym>(cubin, table.sh_offset + i * sizeof(Elf64_Sym));
    if (ELF64_ST_TYPE(symbol.st_info) == STT_SECTION) continue;
    const std::string_view name = TextAt(cubin, names + symbol.st_name);
    const size_t home =
        symbol.st_shndx != SHN_XINDEX
            ? symbol.st_shndx
            : RecordAt<Elf64_Word>(cubin, long_indices.sh_offset + i * sizeof(Elf64_Word));
    if (home == SHN_UNDEF) {
      symbols.calls_printf |= name == "vprintf";
      symbols.calls_malloc |= name == "malloc" || name == "__nv_aligned_device_malloc_impl";
    } else if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC) {
      symbols.function_hashes.push_back(std::hash<std::string_view>()(name));
    } else if (symbol.st_size > 0 && !IsCompilersText(name) &&
               HoldsVariables(TextAt(cubin, section_names + sections.At(home).sh_name))) {
      symbols.variables.emplace_back(name);
    }
  }
  std::sort(symbols.function_hashes.begin(), symbols.function_hashes.end());
  return symbols;
}

bool CubinSymbols::HasFunction(std::string_view symbol) const {
  return std::binary_search(function_hashes.begin(), function_hashes.end(),
                            std::hash<std::string_view>()(symbol));
}

}  // namespace klt::agent
