#include "cupti_host/exported_symbols.h"

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <vector>

namespace klt {
namespace {

// Empty unless the whole table lies in the file.
template <typename Entry>
std::vector<Entry> ReadTable(std::ifstream& file, uint64_t file_bytes, uint64_t offset,
                             uint64_t bytes) {
  if (offset > file_bytes || bytes > file_bytes - offset) return {};
  std::vector<Entry> table(bytes / sizeof(Entry));
  file.seekg(static_cast<std::streamoff>(offset));
  file.read(reinterpret_cast<char*>(table.data()),
            static_cast<std::streamsize>(table.size() * sizeof(Entry)));
  return file ? table : std::vector<Entry>{};
}

}  // namespace

std::optional<std::set<std::string>> ExportedSymbols(const std::string& path,
                                                     std::string_view prefix) {
  std::error_code error;
  const uint64_t file_bytes = std::filesystem::file_size(path, error);
  if (error) return std::nullopt;
  std::ifstream file(path, std::ios::binary);
  const auto header = ReadTable<Elf64_Ehdr>(file, file_bytes, 0, sizeof(Elf64_Ehdr));
  if (header.empty() || std::memcmp(header[0].e_ident, ELFMAG, SELFMAG) != 0 ||
      header[0].e_ident[EI_CLASS] != ELFCLASS64) {
    return std::nullopt;
  }
  const auto sections = ReadTable<Elf64_Shdr>(file, file_bytes, header[0].e_shoff,
                                              header[0].e_shnum * sizeof(Elf64_Shdr));
  const auto table = std::find_if(sections.begin(), sections.end(), [](const Elf64_Shdr& section) {
    return section.sh_type == SHT_DYNSYM;
  });
  if (table == sections.end() || table->sh_link >= sections.size()) return std::nullopt;
  const Elf64_Shdr& name_table = sections[table->sh_link];
  auto names = ReadTable<char>(file, file_bytes, name_table.sh_offset, name_table.sh_size);
  names.push_back('\0');

  std::set<std::string> exported;
  for (const auto& symbol :
       ReadTable<Elf64_Sym>(file, file_bytes, table->sh_offset, table->sh_size)) {
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size()) continue;
    const std::string_view name = &names[symbol.st_name];
    if (name.starts_with(prefix)) exported.emplace(name);
  }
  return exported;
}

}  // namespace klt
