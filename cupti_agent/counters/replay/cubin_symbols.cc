#include "cupti_agent/counters/replay/cubin_symbols.h"

#include <algorithm>
#include <functional>
#include <set>

#include "cupti_agent/counters/replay/polling_code.h"
#include "cupti_agent/cupti/cubin_sections.h"

namespace klt::agent {
namespace {

constexpr unsigned char kKernelFlag = 0x10;  // In a symbol's st_other.

size_t HashOf(std::string_view symbol) { return std::hash<std::string_view>()(symbol); }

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
  // Without relocatable code, a kernel's section also holds the functions that it calls.
  std::set<size_t> kernel_sections;
  std::set<size_t> callee_sections;
  const auto polls = [&](size_t section) {
    return CanPoll(sections.ContentOf(section), sections.Architecture());
  };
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
      symbols.function_hashes.push_back(HashOf(name));
      const bool is_kernel = (symbol.st_other & kKernelFlag) != 0;
      (is_kernel ? kernel_sections : callee_sections).insert(home);
      if (is_kernel && polls(home)) symbols.polling_hashes.push_back(HashOf(name));
    } else if (symbol.st_size > 0 && !IsCompilersText(name) &&
               HoldsVariables(TextAt(cubin, section_names + sections.At(home).sh_name))) {
      symbols.variables.emplace_back(name);
    }
  }
  symbols.has_polling_callee = std::ranges::any_of(callee_sections, [&](size_t section) {
    return !kernel_sections.contains(section) && polls(section);
  });
  std::ranges::sort(symbols.function_hashes);
  std::ranges::sort(symbols.polling_hashes);
  return symbols;
}

bool CubinSymbols::HasFunction(std::string_view symbol) const {
  return std::ranges::binary_search(function_hashes, HashOf(symbol));
}

bool CubinSymbols::MayWait(std::string_view symbol) const {
  return has_polling_callee || std::ranges::binary_search(polling_hashes, HashOf(symbol));
}

}  // namespace klt::agent
