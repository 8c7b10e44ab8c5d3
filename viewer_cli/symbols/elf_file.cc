#include "viewer_cli/symbols/elf_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace klt::viewer {

absl::StatusOr<ElfFile> ElfFile::Open(const std::string& path) {
  // The path comes from a trace, and opening a pipe or a device could block.
  struct stat facts {};
  if (stat(path.c_str(), &facts) != 0) return absl::NotFoundError(std::strerror(errno));
  if (!S_ISREG(facts.st_mode)) return absl::NotFoundError("not a regular file");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return absl::NotFoundError(std::strerror(errno));
  elf_version(EV_CURRENT);
  ElfFile file;
  file.elf_.reset(elf_begin(descriptor, ELF_C_READ_MMAP, nullptr));
  const bool is_elf = elf_kind(file.elf()) == ELF_K_ELF && elf_cntl(file.elf(), ELF_C_FDREAD) == 0;
  close(descriptor);
  if (!is_elf) return absl::NotFoundError("not an ELF file");
  file.ReadSymbols();
  return file;
}

void ElfFile::ReadSymbols() {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    if (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM) continue;
    Elf_Data* const data = elf_getdata(section, nullptr);
    GElf_Sym symbol{};
    for (int i = 0; gelf_getsym(data, i, &symbol) != nullptr; ++i) {
      if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
      const char* const name = elf_strptr(elf(), header.sh_link, symbol.st_name);
      if (name == nullptr || symbol.st_size == 0) continue;
      symbols_.push_back(
          {symbol.st_value, symbol.st_size, name, GELF_ST_BIND(symbol.st_info) == STB_LOCAL});
    }
  }
  // Of the names of one function, the last is used, and so a public one if it has any.
  std::stable_sort(symbols_.begin(), symbols_.end(), [](const Symbol& a, const Symbol& b) {
    return std::pair(a.start, b.is_local) < std::pair(b.start, a.is_local);
  });
}

// Not by dwelf_elf_gnu_build_id, which would link in libdwfl.
std::string_view ElfFile::BuildId() const {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf(), section)) != nullptr;) {
    GElf_Shdr header{};
    gelf_getshdr(section, &header);
    Elf_Data* const data = header.sh_type == SHT_NOTE ? elf_getdata(section, nullptr) : nullptr;
    if (data == nullptr) continue;
    GElf_Nhdr note{};
    size_t owner = 0;
    size_t content = 0;
    for (size_t next = 0; (next = gelf_getnote(data, next, &note, &owner, &content)) != 0;) {
      const auto* const bytes = static_cast<const char*>(data->d_buf);
      if (note.n_type == NT_GNU_BUILD_ID &&
          std::string_view(bytes + owner, note.n_namesz).starts_with(ELF_NOTE_GNU)) {
        return {bytes + content, note.n_descsz};
      }
    }
  }
  return {};
}

std::string_view ElfFile::DebugLink() const {
  GElf_Word checksum = 0;
  const char* const name = dwelf_elf_gnu_debuglink(elf(), &checksum);
  return name != nullptr ? name : "";
}

std::string_view ElfFile::FunctionAt(uint64_t address) const {
  const auto after = std::partition_point(
      symbols_.begin(), symbols_.end(), [&](const Symbol& each) { return each.start <= address; });
  if (after == symbols_.begin()) return {};
  const Symbol& symbol = *std::prev(after);
  if (address - symbol.start >= symbol.size) return {};
  return symbol.name.substr(0, symbol.name.find_first_of(".@"));
}

std::optional<uint64_t> ElfFile::AddressOf(std::string_view symbol) const {
  for (const Symbol& each : symbols_) {
    if (!each.is_local && each.name == symbol) return each.start;
  }
  return std::nullopt;
}

}  // namespace klt::viewer
