#include "viewer_cli/symbols/cubin.h"

#include <gelf.h>

#include <string>

namespace klt::viewer {
namespace {

// Deeper than any compiler inlines, and it bounds the work for a damaged file.
constexpr size_t kMaxInlining = 200;

// An entry of .nv.info has a form, a kind, and two bytes: a value, or the size of what follows.
constexpr size_t kInfoEntryBytes = 4;
constexpr char kSizedForm = 4;
constexpr char kBarrierCountKind = 0x4c;
// Older toolkits keep the count in the flags of the kernel's section.
constexpr unsigned kBarrierFlagsShift = 20;
constexpr uint32_t kBarrierFlagsMask = 0x7f;

Elf* OpenElf(std::string_view bytes) {
  elf_version(EV_CURRENT);
  // libelf writes to the image only when it is asked to update it.
  return elf_memory(const_cast<char*>(bytes.data()), bytes.size());
}

GElf_Shdr HeaderOf(Elf* elf, size_t section) {
  GElf_Shdr header{};
  gelf_getshdr(elf_getscn(elf, section), &header);
  return header;
}

Elf_Data* DataOf(Elf* elf, size_t section) {
  return section != 0 ? elf_getdata(elf_getscn(elf, section), nullptr) : nullptr;
}

}  // namespace

Cubin::Cubin(std::string_view bytes) : elf_(OpenElf(bytes), elf_end) {
  if (elf_kind(elf_.get()) != ELF_K_ELF) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_.get(), section)) != nullptr;) {
    sections_.try_emplace(SectionName(elf_ndxscn(section)), elf_ndxscn(section));
  }
  ReadFunctions();
  lines_ = ReadLineTable(ContentOf(SectionNamed(".debug_line")), RelocationsOf(".debug_line"));
}

std::string_view Cubin::SectionName(uint32_t section) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_.get(), &names) != 0) return "";
  const char* const name = elf_strptr(elf_.get(), names, HeaderOf(elf_.get(), section).sh_name);
  return name != nullptr ? name : "";
}

uint32_t Cubin::SectionNamed(std::string_view name) const {
  const auto found = sections_.find(name);
  return found != sections_.end() ? found->second : 0;
}

std::string_view Cubin::ContentOf(uint32_t section) const {
  const Elf_Data* const data = DataOf(elf_.get(), section);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

void Cubin::ReadFunctions() {
  const uint32_t table = SectionNamed(".symtab");
  Elf_Data* const symbols = DataOf(elf_.get(), table);
  const size_t names = HeaderOf(elf_.get(), table).sh_link;
  GElf_Sym symbol{};
  for (int i = 0; gelf_getsym(symbols, i, &symbol) != nullptr; ++i) {
    if (GELF_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF) continue;
    const char* const name = elf_strptr(elf_.get(), names, symbol.st_name);
    if (name == nullptr) continue;
    const Function function{name, static_cast<uint32_t>(i), {symbol.st_shndx, symbol.st_value}};
    const auto [entry, is_new] = functions_.try_emplace(name, function);
    if (is_new) by_start_.try_emplace(function.start, &entry->second);
  }
}

std::map<uint64_t, CodeAddress> Cubin::RelocationsOf(std::string_view name) const {
  std::map<uint64_t, CodeAddress> targets;
  Elf_Data* const symbols = DataOf(elf_.get(), SectionNamed(".symtab"));
  const auto add = [&](uint64_t offset, uint64_t info, uint64_t addend) {
    GElf_Sym symbol{};
    if (gelf_getsym(symbols, static_cast<int>(GELF_R_SYM(info) & INT32_MAX), &symbol) != nullptr) {
      targets[offset] = {symbol.st_shndx, symbol.st_value + addend};
    }
  };
  Elf_Data* const plain = DataOf(elf_.get(), SectionNamed(".rel" + std::string(name)));
  GElf_Rel rel{};
  for (int i = 0; gelf_getrel(plain, i, &rel) != nullptr; ++i) add(rel.r_offset, rel.r_info, 0);
  Elf_Data* const with_addends = DataOf(elf_.get(), SectionNamed(".rela" + std::string(name)));
  GElf_Rela rela{};
  for (int i = 0; gelf_getrela(with_addends, i, &rela) != nullptr; ++i) {
    add(rela.r_offset, rela.r_info, rela.r_addend);
  }
  return targets;
}

const Cubin::Function* Cubin::Find(std::string_view symbol) const {
  const auto found = functions_.find(symbol);
  return found != functions_.end() ? &found->second : nullptr;
}

const Cubin::Function* Cubin::FunctionAt(CodeAddress address) const {
  const auto after = by_start_.upper_bound(address);
  if (after == by_start_.begin()) return nullptr;
  const Function* const function = std::prev(after)->second;
  return function->start.section == address.section ? function : nullptr;
}

uint16_t Cubin::OperationAt(CodeAddress address) const {
  const std::string_view code = ContentOf(address.section);
  if (code.size() < 2 || address.offset > code.size() - 2) return 0;
  return static_cast<uint8_t>(code[address.offset]) | (code[address.offset + 1] & 0xf) << 8;
}

uint32_t Cubin::BarriersOf(const Function& kernel) const {
  const std::string_view info = ContentOf(SectionNamed(".nv.info." + std::string(kernel.symbol)));
  for (size_t next = 0; next + kInfoEntryBytes <= info.size(); next += kInfoEntryBytes) {
    const auto byte = [&](size_t i) { return static_cast<uint8_t>(info[next + i]); };
    if (info[next + 1] == kBarrierCountKind) return byte(2);
    if (info[next] == kSizedForm) next += byte(2) + 256 * byte(3);
  }
  return HeaderOf(elf_.get(), kernel.start.section).sh_flags >> kBarrierFlagsShift &
         kBarrierFlagsMask;
}

std::vector<LineTable::Row> Cubin::LinesAt(CodeAddress address) const {
  const Function* const function = FunctionAt(address);
  const auto after = lines_.row_from.upper_bound(address);
  // The compiler's own helpers, as for division, have no rows, and would get their neighbour's.
  if (function == nullptr || after == lines_.row_from.begin() ||
      std::prev(after)->first < function->start) {
    return {};
  }
  std::vector<LineTable::Row> chain;
  std::optional<uint32_t> next = std::prev(after)->second;
  for (size_t depth = 0; next && depth < kMaxInlining; ++depth) {
    const LineTable::Row& row = lines_.rows[*next];
    if (row.line != 0) chain.push_back(row);
    next = row.inlined_at;
  }
  return chain;
}

}  // namespace klt::viewer
