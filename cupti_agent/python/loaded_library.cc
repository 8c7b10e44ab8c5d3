#include "cupti_agent/python/loaded_library.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <span>
#include <string>
#include <utility>

namespace klt::agent {
namespace {

template <typename Value>
Value* PointerTo(uintptr_t address) {
  return reinterpret_cast<Value*>(address);  // NOLINT(performance-no-int-to-ptr)
}

const Elf64_Phdr* SegmentOf(const dl_phdr_info& image, uint32_t type) {
  for (const Elf64_Phdr& segment : std::span(image.dlpi_phdr, image.dlpi_phnum)) {
    if (segment.p_type == type) return &segment;
  }
  return nullptr;
}

// Only in a writable section has the loader turned the offsets into addresses.
std::multimap<int64_t, uintptr_t> DynamicSectionOf(const dl_phdr_info& image) {
  const Elf64_Phdr* segment = SegmentOf(image, PT_DYNAMIC);
  if (segment == nullptr || (segment->p_flags & PF_W) == 0) return {};
  std::multimap<int64_t, uintptr_t> section;
  for (const auto* entry = PointerTo<const Elf64_Dyn>(image.dlpi_addr + segment->p_vaddr);
       entry->d_tag != DT_NULL; ++entry) {
    section.emplace(entry->d_tag, entry->d_un.d_ptr);
  }
  return section;
}

uintptr_t ValueOf(const std::multimap<int64_t, uintptr_t>& section, int64_t tag) {
  const auto found = section.find(tag);
  return found != section.end() ? found->second : 0;
}

// The numbers of the two machines do not overlap.
bool FillsInAddress(uint64_t relocation_type) {
  return relocation_type == R_X86_64_JUMP_SLOT || relocation_type == R_X86_64_GLOB_DAT ||
         relocation_type == R_AARCH64_JUMP_SLOT || relocation_type == R_AARCH64_GLOB_DAT;
}

}  // namespace

std::vector<LoadedLibrary> LoadedLibrary::Where(const Test& test) {
  struct Search {
    const Test& test;
    std::vector<std::pair<std::string, dl_phdr_info>> found{};
  } search{test};
  dl_iterate_phdr(
      [](dl_phdr_info* image, size_t, void* data) {
        auto& [is_wanted, found] = *static_cast<Search*>(data);
        if (is_wanted(*image)) found.emplace_back(image->dlpi_name, *image);
        return 0;
      },
      &search);
  std::vector<LoadedLibrary> libraries;
  for (const auto& [path, image] : search.found) {
    if (void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD)) {
      libraries.push_back(LoadedLibrary(handle, image));
    }
  }
  return libraries;
}

std::optional<LoadedLibrary> LoadedLibrary::Named(std::string_view prefix) {
  const std::vector<LoadedLibrary> libraries = Where([&](const dl_phdr_info& image) {
    const std::string_view path = image.dlpi_name;
    return path.substr(path.rfind('/') + 1).starts_with(prefix);
  });
  return libraries.empty() ? std::nullopt : std::optional(libraries.front());
}

std::vector<LoadedLibrary> LoadedLibrary::Needing(std::string_view name) {
  return Where([&](const dl_phdr_info& image) {
    const auto section = DynamicSectionOf(image);
    const auto* names = PointerTo<const char>(ValueOf(section, DT_STRTAB));
    const auto [first, last] = section.equal_range(DT_NEEDED);
    return std::any_of(first, last,
                       [&](const auto& entry) { return names + entry.second == name; });
  });
}

uint64_t LoadedLibrary::CountChanges() {
  uint64_t changes = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* image, size_t, void* count) {
        *static_cast<uint64_t*>(count) = image->dlpi_adds + image->dlpi_subs;
        return 1;
      },
      &changes);
  return changes;
}

bool LoadedLibrary::Holds(uintptr_t address) const {
  return std::ranges::any_of(
      std::span(image_.dlpi_phdr, image_.dlpi_phnum), [&](const Elf64_Phdr& segment) {
        return segment.p_type == PT_LOAD &&
               address - image_.dlpi_addr - segment.p_vaddr < segment.p_memsz;
      });
}

void* LoadedLibrary::Find(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) dlerror();  // The program must not find our error there.
  return address;
}

bool LoadedLibrary::Redirect(std::string_view symbol, void* replacement) const {
  const auto section = DynamicSectionOf(image_);
  const auto* symbols = PointerTo<const Elf64_Sym>(ValueOf(section, DT_SYMTAB));
  const auto* names = PointerTo<const char>(ValueOf(section, DT_STRTAB));
  bool has_redirected = false;
  for (const auto& [table, size] : {std::pair{DT_JMPREL, DT_PLTRELSZ}, {DT_RELA, DT_RELASZ}}) {
    const std::span relocations(PointerTo<const Elf64_Rela>(ValueOf(section, table)),
                                ValueOf(section, size) / sizeof(Elf64_Rela));
    // Most are of a kind that names no symbol, and those come first.
    const size_t skipped = table == DT_RELA ? ValueOf(section, DT_RELACOUNT) : 0;
    for (const Elf64_Rela& relocation : relocations.subspan(skipped)) {
      const uint64_t type = ELF64_R_TYPE(relocation.r_info);
      if (!FillsInAddress(type)) continue;
      if (names + symbols[ELF64_R_SYM(relocation.r_info)].st_name != symbol) continue;
      if (!Overwrite(image_.dlpi_addr + relocation.r_offset, replacement)) return false;
      has_redirected = true;
    }
  }
  return has_redirected;
}

bool LoadedLibrary::Overwrite(uintptr_t entry, void* value) const {
  const uintptr_t page_bytes = sysconf(_SC_PAGESIZE);
  const auto page_of = [&](uintptr_t address) { return address - address % page_bytes; };
  const Elf64_Phdr* sealed = SegmentOf(image_, PT_GNU_RELRO);
  const bool is_sealed = sealed != nullptr &&
                         entry >= page_of(image_.dlpi_addr + sealed->p_vaddr) &&
                         entry < page_of(image_.dlpi_addr + sealed->p_vaddr + sealed->p_memsz);
  void* page = PointerTo<void>(page_of(entry));
  if (is_sealed && mprotect(page, page_bytes, PROT_READ | PROT_WRITE) != 0) return false;
  __atomic_store_n(PointerTo<void*>(entry), value, __ATOMIC_RELEASE);
  if (is_sealed) mprotect(page, page_bytes, PROT_READ);
  return true;
}

}  // namespace klt::agent
