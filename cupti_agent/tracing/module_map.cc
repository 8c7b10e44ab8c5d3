#include "cupti_agent/tracing/module_map.h"

#include <cstring>
#include <filesystem>
#include <string_view>

#include "common/base/aligned.h"
#include "cupti_agent/python/loaded_library.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

std::span<const ElfW(Phdr)> HeadersOf(const dl_phdr_info& loaded) {
  return {loaded.dlpi_phdr, loaded.dlpi_phnum};
}

std::string BuildIdIn(std::string_view notes, size_t alignment) {
  while (notes.size() >= sizeof(ElfW(Nhdr))) {
    ElfW(Nhdr) note{};
    std::memcpy(&note, notes.data(), sizeof note);
    const size_t content = Aligned(sizeof note + note.n_namesz, alignment);
    if (content + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with(ELF_NOTE_GNU)) {
      return std::string(notes.substr(content, note.n_descsz));
    }
    notes.remove_prefix(std::min(notes.size(), Aligned(content + note.n_descsz, alignment)));
  }
  return "";
}

std::string BuildIdOf(const dl_phdr_info& loaded) {
  for (const ElfW(Phdr) & header : HeadersOf(loaded)) {
    if (header.p_type != PT_NOTE) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers.
    const auto* notes = reinterpret_cast<const char*>(loaded.dlpi_addr + header.p_vaddr);
    std::string id = BuildIdIn({notes, header.p_memsz}, header.p_align == 8 ? 8 : 4);
    if (!id.empty()) return id;
  }
  return "";
}

// The loader has no name for the executable, and for a library the one that it was asked for.
std::string PathOf(const std::string& name) {
  std::error_code error;
  const auto path = std::filesystem::canonical(name.empty() ? "/proc/self/exe" : name, error);
  return error ? name : path.string();
}

}  // namespace

std::vector<StackFrame> ModuleMap::Locate(std::span<const uintptr_t> addresses) {
  RefreshIfStale();
  std::vector<StackFrame> frames;
  frames.reserve(addresses.size());
  for (const uintptr_t address : addresses) {
    const auto found = segments_.upper_bound(address);
    if (found != segments_.end() && found->second.start <= address) {
      frames.push_back({found->second.module, address - found->second.load_bias});
    } else {
      frames.push_back({nullptr, address});
    }
  }
  return frames;
}

void ModuleMap::RefreshIfStale() {
  const uint64_t changes = LoadedLibrary::CountChanges();
  if (std::exchange(loads_and_unloads_, changes) == changes) return;
  segments_.clear();
  dl_iterate_phdr(
      [](dl_phdr_info* loaded, size_t, void* self) {
        Guarded([&] { static_cast<ModuleMap*>(self)->Add(*loaded); });
        return 0;
      },
      this);
}

void ModuleMap::Add(const dl_phdr_info& loaded) {
  const auto [entry, is_new] = modules_.try_emplace({loaded.dlpi_name, BuildIdOf(loaded)});
  if (is_new) entry->second = {PathOf(entry->first.first), entry->first.second};
  for (const ElfW(Phdr) & header : HeadersOf(loaded)) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    const uintptr_t start = loaded.dlpi_addr + header.p_vaddr;
    segments_[start + header.p_memsz] = {start, loaded.dlpi_addr, &entry->second};
  }
}

}  // namespace klt::agent
