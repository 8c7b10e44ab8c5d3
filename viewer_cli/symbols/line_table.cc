#include "viewer_cli/symbols/line_table.h"

#include <dwarf.h>

#include <algorithm>

namespace klt::viewer {
namespace {

// Its operands are the calling row, counted from 1 within the sequence, and the callee's name.
constexpr uint8_t kInlinedCall = 0x90;

// Gives zeros once the bytes have run out.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes) : rest_(bytes) {}

  bool at_end() const { return rest_.empty(); }
  const char* position() const { return rest_.data(); }

  std::string_view Take(uint64_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  uint64_t Fixed(size_t size) {
    uint64_t value = 0;
    const std::string_view bytes = Take(size);
    for (size_t i = bytes.size(); i-- > 0;) value = value << 8 | static_cast<uint8_t>(bytes[i]);
    return value;
  }

  // LEB128. A negative number comes as its two's complement.
  uint64_t Varying(bool is_signed = false) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = Fixed(1);
      value |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      if (is_signed && byte >= 0x40 && shift + 7 < 64) value |= ~uint64_t{0} << (shift + 7);
      break;
    }
    return value;
  }

  std::string_view Text() {
    const std::string_view text = Take(rest_.find('\0'));
    Take(1);
    return text;
  }

 private:
  std::string_view rest_;
};

// Runs one compilation unit's line program, of DWARF 2 to 4.
class UnitReader {
 public:
  UnitReader(const char* section, const std::map<uint64_t, CodeAddress>& relocations,
             LineTable& table)
      : section_(section), relocations_(relocations), table_(table) {}

  void Read(Cursor unit) {
    const uint64_t version = unit.Fixed(2);
    if (version < 2 || version > 4) return;
    ReadHeader(Cursor(unit.Take(unit.Fixed(4))), version);
    if (line_range_ == 0) return;
    first_row_ = table_.rows.size();
    while (!unit.at_end()) Step(unit);
  }

 private:
  struct State {
    CodeAddress address{};
    uint64_t file = 1;
    uint64_t line = 1;
    uint64_t caller = 0;
  };

  void ReadHeader(Cursor header, uint64_t version) {
    step_bytes_ = header.Fixed(1);
    header.Take(version >= 4 ? 2 : 1);  // Operations in an instruction, and the default is_stmt.
    line_base_ = static_cast<int8_t>(header.Fixed(1));  // NOLINT(bugprone-signed-char-misuse)
    line_range_ = header.Fixed(1);
    operand_counts_ = header.Take(std::max<uint64_t>(header.Fixed(1), 1) - 1);
    std::vector<std::string_view> folders(1);
    for (std::string_view folder; !(folder = header.Text()).empty();) folders.push_back(folder);
    first_file_ = table_.files.size();
    for (std::string_view name; !(name = header.Text()).empty();) {
      const uint64_t folder = header.Varying();
      table_.files.push_back({folder < folders.size() ? folders[folder] : "", name,
                              header.Varying(), header.Varying()});
    }
  }

  void Step(Cursor& program) {
    const uint64_t opcode = program.Fixed(1);
    const uint64_t first_special = operand_counts_.size() + 1;
    if (opcode >= first_special) {
      state_.address.offset += (opcode - first_special) / line_range_ * step_bytes_;
      state_.line += line_base_ + (opcode - first_special) % line_range_;
      return AddRow();
    }
    switch (opcode) {
      case 0:
        return StepExtended(Cursor(program.Take(program.Varying())));
      case DW_LNS_copy:
        return AddRow();
      case DW_LNS_advance_pc:
        state_.address.offset += program.Varying() * step_bytes_;
        return;
      case DW_LNS_advance_line:
        state_.line += program.Varying(/*is_signed=*/true);
        return;
      case DW_LNS_set_file:
        state_.file = program.Varying();
        return;
      case DW_LNS_const_add_pc:
        state_.address.offset += (255 - first_special) / line_range_ * step_bytes_;
        return;
      case DW_LNS_fixed_advance_pc:
        state_.address.offset += program.Fixed(2);
        return;
      default:
        for (auto left = static_cast<uint8_t>(operand_counts_[opcode - 1]); left > 0; --left) {
          program.Varying();
        }
    }
  }

  void StepExtended(Cursor operation) {
    const uint64_t opcode = operation.Fixed(1);
    if (opcode == DW_LNE_end_sequence) {
      table_.row_from.try_emplace(state_.address, table_.rows.size());
      table_.rows.emplace_back();
      first_row_ = table_.rows.size();
      state_ = {};
    } else if (opcode == DW_LNE_set_address) {
      const auto base = relocations_.find(operation.position() - section_);
      state_.address = base != relocations_.end() ? base->second : CodeAddress{};
      state_.address.offset += operation.Fixed(8);
    } else if (opcode == kInlinedCall) {
      state_.caller = operation.Varying();
    }
  }

  // Of several rows at one address, the last is the innermost.
  void AddRow() {
    LineTable::Row row;
    if (state_.file - 1 < table_.files.size() - first_file_ && state_.line <= INT32_MAX) {
      row.file = first_file_ + state_.file - 1;
      row.line = state_.line;
    }
    if (state_.caller - 1 < table_.rows.size() - first_row_) {
      row.inlined_at = first_row_ + state_.caller - 1;
    }
    table_.row_from[state_.address] = table_.rows.size();
    table_.rows.push_back(row);
  }

  const char* const section_;
  const std::map<uint64_t, CodeAddress>& relocations_;
  LineTable& table_;
  uint64_t step_bytes_ = 0;
  int64_t line_base_ = 0;
  uint64_t line_range_ = 0;
  std::string_view operand_counts_;
  size_t first_file_ = 0;
  size_t first_row_ = 0;  // Of the sequence.
  State state_;
};

}  // namespace

LineTable ReadLineTable(std::string_view bytes,
                        const std::map<uint64_t, CodeAddress>& relocations) {
  LineTable table;
  for (Cursor units(bytes); !units.at_end();) {
    UnitReader(bytes.data(), relocations, table).Read(Cursor(units.Take(units.Fixed(4))));
  }
  return table;
}

}  // namespace klt::viewer
