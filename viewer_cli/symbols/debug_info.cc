#include "viewer_cli/symbols/debug_info.h"

#include <dwarf.h>

#include <algorithm>
#include <filesystem>
#include <functional>

namespace klt::viewer {
namespace {

// Deeper than any compiler nests, and it bounds the recursion in a damaged file.
constexpr int kMaxDepth = 500;

// Visits the children of `parent`, and theirs where `visit` returns true.
void Walk(Dwarf_Die parent, const std::function<bool(Dwarf_Die&)>& visit, int depth = 0) {
  Dwarf_Die die{};
  if (depth > kMaxDepth || dwarf_child(&parent, &die) != 0) return;
  do {
    if (visit(die)) Walk(die, visit, depth + 1);
  } while (dwarf_siblingof(&die, &die) == 0);
}

const char* TextOf(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute{};
  return dwarf_formstring(dwarf_attr_integrate(&die, name, &attribute));
}

std::optional<uint64_t> NumberOf(Dwarf_Die die, unsigned name) {
  Dwarf_Attribute attribute{};
  Dwarf_Word value = 0;
  if (dwarf_attr(&die, name, &attribute) == nullptr ||
      (dwarf_formaddr(&attribute, &value) != 0 && dwarf_formudata(&attribute, &value) != 0)) {
    return std::nullopt;
  }
  return value;
}

std::string SymbolOf(Dwarf_Die function) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const char* text = TextOf(function, name)) return text;
  }
  return "";
}

void SetSource(Dwarf_Die unit, const char* file, uint64_t line, SourceFrame& frame) {
  if (file == nullptr || line == 0) return;
  const char* const folder = TextOf(unit, DW_AT_comp_dir);
  frame.file = (std::filesystem::path(folder != nullptr ? folder : "") / file).lexically_normal();
  frame.line = static_cast<uint32_t>(line);
}

void SetSourceOfCall(Dwarf_Die unit, Dwarf_Die inlined, SourceFrame& frame) {
  Dwarf_Files* files = nullptr;
  const std::optional<uint64_t> file = NumberOf(inlined, DW_AT_call_file);
  if (!file || dwarf_getsrcfiles(&unit, &files, nullptr) != 0) return;
  SetSource(unit, dwarf_filesrc(files, *file, nullptr, nullptr),
            NumberOf(inlined, DW_AT_call_line).value_or(0), frame);
}

// `function` and those inlined into it at `address`, outermost first.
std::vector<Dwarf_Die> InlinedAt(Dwarf_Die function, uint64_t address) {
  std::vector<Dwarf_Die> chain = {function};
  Walk(function, [&](Dwarf_Die& die) {
    if (dwarf_haspc(&die, address) != 1) return false;
    if (dwarf_tag(&die) == DW_TAG_inlined_subroutine) chain.push_back(die);
    return true;
  });
  return chain;
}

struct CallSite {
  Dwarf_Die die{};
  uint64_t address = 0;  // The last byte of the instruction, or for some jumps the first.
  bool is_jump = false;
};

// In the forms of DWARF 5, and of GNU's extension to DWARF 4.
std::vector<CallSite> CallSitesIn(Dwarf_Die function) {
  std::vector<CallSite> sites;
  Walk(function, [&](Dwarf_Die& die) {
    const int tag = dwarf_tag(&die);
    if (tag != DW_TAG_call_site && tag != DW_TAG_GNU_call_site) return tag != DW_TAG_subprogram;
    const bool is_gnu = tag == DW_TAG_GNU_call_site;
    const std::optional<uint64_t> end = NumberOf(die, is_gnu ? DW_AT_low_pc : DW_AT_call_return_pc);
    sites.push_back(
        {die, end ? *end - 1 : NumberOf(die, DW_AT_call_pc).value_or(0),
         dwarf_hasattr(&die, is_gnu ? DW_AT_GNU_tail_call : DW_AT_call_tail_call) != 0});
    return false;
  });
  return sites;
}

}  // namespace

DebugInfo::DebugInfo(ElfFile file)
    : file_(std::move(file)),
      dwarf_(dwarf_begin_elf(file_.elf(), DWARF_C_READ, nullptr), dwarf_end) {
  // From the units themselves, since Clang writes no table of addresses.
  Dwarf_Die die{};
  for (Dwarf_CU* unit = nullptr;
       dwarf_get_units(dwarf_.get(), unit, &unit, nullptr, nullptr, &die, nullptr) == 0;) {
    AddExtents(die, units_);
  }
}

// Returns the end of the code that the linker discarded.
uint64_t DebugInfo::AddExtents(Dwarf_Die die, Extents& extents) {
  uint64_t discarded_end = 0;
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (ptrdiff_t next = 0; (next = dwarf_ranges(&die, next, &base, &start, &end)) > 0;) {
    if (start <= 1) {
      discarded_end = std::max(discarded_end, end);
    } else if (start < end) {
      extents.try_emplace(start, Extent{end, die});
    }
  }
  return discarded_end;
}

std::optional<Dwarf_Die> DebugInfo::Find(const Extents& extents, uint64_t address) {
  const auto after = extents.upper_bound(address);
  if (after == extents.begin() || std::prev(after)->second.end <= address) return std::nullopt;
  return std::prev(after)->second.die;
}

const DebugInfo::Unit& DebugInfo::Indexed(Dwarf_Die unit) {
  const auto [entry, is_new] = indexed_.try_emplace(dwarf_dieoffset(&unit));
  Unit& index = entry->second;
  if (!is_new) return index;
  // Everywhere, since a lambda's code is described inside the function that defines it.
  Walk(unit, [&](Dwarf_Die& die) {
    if (dwarf_tag(&die) == DW_TAG_subprogram) {
      index.discarded_end = std::max(index.discarded_end, AddExtents(die, index.functions));
    }
    return true;
  });
  return index;
}

std::optional<Dwarf_Die> DebugInfo::FunctionAt(uint64_t address) {
  const std::optional<Dwarf_Die> unit = Find(units_, address);
  return unit ? Find(Indexed(*unit).functions, address) : std::nullopt;
}

std::vector<SourceFrame> DebugInfo::FramesAt(Frame code) {
  const std::string symbol(file_.FunctionAt(code.address));
  const std::optional<Dwarf_Die> function = FunctionAt(code.address);
  if (!function) return {{code, symbol}};
  Dwarf_Die unit = *Find(units_, code.address);
  const std::vector<Dwarf_Die> chain = InlinedAt(*function, code.address);
  std::vector<SourceFrame> frames;
  for (size_t i = chain.size(); i-- > 0;) {
    // DWARF has only the bare name of a function that is local to its file.
    frames.push_back({code, i == 0 && !symbol.empty() ? symbol : SymbolOf(chain[i])});
    if (i + 1 < chain.size()) SetSourceOfCall(unit, chain[i + 1], frames.back());
  }
  Dwarf_Line* const row = dwarf_getsrc_die(&unit, code.address);
  int line = 0;
  if (code.address >= Indexed(unit).discarded_end && dwarf_lineno(row, &line) == 0) {
    SetSource(unit, dwarf_linesrc(row, nullptr, nullptr), line, frames.front());
  }
  return frames;
}

std::optional<uint64_t> DebugInfo::TargetOf(Dwarf_Die call_site) const {
  const bool is_gnu = dwarf_tag(&call_site) == DW_TAG_GNU_call_site;
  Dwarf_Attribute attribute{};
  Dwarf_Die target{};
  if (dwarf_formref_die(
          dwarf_attr(&call_site, is_gnu ? DW_AT_abstract_origin : DW_AT_call_origin, &attribute),
          &target) == nullptr) {
    return std::nullopt;
  }
  Extents extents;
  AddExtents(target, extents);
  return extents.empty() ? file_.AddressOf(SymbolOf(target)) : extents.begin()->first;
}

std::vector<SourceFrame> DebugInfo::FramesLostBetween(Frame callee, Frame caller) {
  const std::optional<Dwarf_Die> calling = FunctionAt(caller.address);
  if (!calling) return {};
  const std::vector<CallSite> calls = CallSitesIn(*calling);
  const auto call = std::find_if(calls.begin(), calls.end(), [&](const CallSite& site) {
    return site.address == caller.address;
  });
  const std::optional<uint64_t> entry = call != calls.end() ? TargetOf(call->die) : std::nullopt;
  const auto holds_callee = [&](uint64_t address) {
    std::optional<Dwarf_Die> function = FunctionAt(address);
    return function && callee.module == caller.module &&
           dwarf_haspc(&*function, callee.address) == 1;
  };
  const std::optional<Dwarf_Die> called = entry ? FunctionAt(*entry) : std::nullopt;
  if (!called || holds_callee(*entry)) return {};

  std::vector<CallSite> jumps = CallSitesIn(*called);
  std::erase_if(jumps, [](const CallSite& site) { return !site.is_jump; });
  if (jumps.empty()) return {};
  if (jumps.size() > 1) {
    std::erase_if(jumps, [&](const CallSite& jump) {
      const std::optional<uint64_t> target = TargetOf(jump.die);
      return !target || !holds_callee(*target);
    });
  }
  if (jumps.size() == 1) return FramesAt({caller.module, jumps.front().address});
  const Frame code{caller.module, *entry};
  return {{code, FramesAt(code).back().symbol}};
}

}  // namespace klt::viewer
