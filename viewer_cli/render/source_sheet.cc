#include "viewer_cli/render/source_sheet.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "viewer_cli/analysis/source/code_words.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/render/section_charts.h"

namespace klt::viewer {
namespace {

constexpr size_t kWideTerminal = 120;
constexpr size_t kWidestLabel = 32;
// With less room beside the numbers, text goes under them.
constexpr size_t kNarrowestText = 24;

struct Counted {
  Tally tally;
  const char* heading;
  const char* short_heading;
};

constexpr auto kCounted = std::to_array<Counted>({
    {Tally::kSamples, "Samples", "Samples"},
    {Tally::kInstructions, "Instructions", "Instr."},
    {Tally::kExcessGlobalSectors, "Excess sectors", "Excess"},
    {Tally::kExcessSharedWavefronts, "Bank conflicts", "Conflicts"},
});

std::string RoundedCount(double count) {
  constexpr std::array kPrefixes = {"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; count >= 999.5; ++prefix) count /= 1000;
  return absl::StrFormat("%.3g%s", count, kPrefixes[prefix]);
}

std::string ShareText(double percent) {
  if (percent == 0) return "";
  return percent < 0.1 ? "<0.1%" : absl::StrFormat("%.1f%%", percent);
}

std::string Shown(const std::string& text) {
  return Printable(absl::StrReplaceAll(text, {{"\t", "    "}}));
}

// Keeps the indentation, and also breaks a word that is longer than a line, as source has.
std::vector<std::string> Folded(const std::string& text, size_t room) {
  if (DisplayWidth(text) <= room) return {text};
  const std::string indent(std::min(text.find_first_not_of(' '), room / 4), ' ');
  const size_t width = room - indent.size();
  std::vector<std::string> lines;
  for (const std::string& line : Wrap(Trim(text), width)) {
    const std::vector<std::string> cells = SplitIntoCells(line);
    lines.push_back(indent);
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i > 0 && i % width == 0) lines.push_back(indent);
      lines.back() += cells[i];
    }
  }
  return lines;
}

// What stands left of the text: first for the headings, and then for each row.
class Margins {
 public:
  Margins(const Sheet& sheet, const CodeProfile& code, const Terminal& terminal)
      : sheet_(sheet), lines_(sheet.rows.size() + 1) {
    const bool is_wide = terminal.width >= kWideTerminal;
    Add(sheet.label_heading, sheet.is_listing ? PadLeft : PadRight,
        [](const SheetRow& row) { return Truncate(Shown(row.label), kWidestLabel); });
    bool has_bar = false;
    for (const Counted& column : kCounted) {
      if (code.total[column.tally] == 0) continue;
      Add(is_wide ? column.heading : column.short_heading, PadLeft, [&](const SheetRow& row) {
        if (row.cost == nullptr) return std::string();
        const auto count = static_cast<double>((*row.cost)[column.tally]);
        return is_wide ? NumberText(count) : RoundedCount(count);
      });
      if (!std::exchange(has_bar, true)) AddShare(code, column.tally, is_wide ? 8 : 4, terminal);
    }
  }

  size_t width() const { return width_; }
  const std::string& operator[](size_t line) const { return lines_[line]; }

 private:
  template <typename CellOf>
  void Add(const char* heading, std::string (*pad)(std::string_view, size_t), CellOf cell_of) {
    std::vector<std::string> cells = {heading};
    for (const SheetRow& row : sheet_.rows) cells.push_back(cell_of(row));
    size_t width = 0;
    for (const std::string& cell : cells) width = std::max(width, DisplayWidth(cell));
    for (size_t i = 0; i < cells.size(); ++i) lines_[i] += pad(cells[i], width) + "  ";
    width_ += width + 2;
  }

  void AddShare(const CodeProfile& code, Tally tally, size_t bar_width, const Terminal& terminal) {
    constexpr size_t kPercentWidth = 6;
    const size_t width = kPercentWidth + bar_width + 2;
    lines_[0] += PadRight(PadLeft("Share", kPercentWidth), width);
    for (size_t i = 0; i < sheet_.rows.size(); ++i) {
      const CodeCost* const cost = sheet_.rows[i].cost;
      const double percent = cost != nullptr ? ShareOf(code, *cost, tally).value_or(0) : 0;
      lines_[i + 1] +=
          PadLeft(ShareText(percent), kPercentWidth) + " " +
          terminal.Styled(PadRight(BarText(percent / 100, bar_width), bar_width), "31") + " ";
    }
    width_ += width;
  }

  const Sheet& sheet_;
  std::vector<std::string> lines_;
  size_t width_ = 0;
};

void WriteTrimmed(const std::string& line, std::ostream& out) {
  out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
}

}  // namespace

void DrawSheet(const Sheet& sheet, const CodeProfile& code, const Terminal& terminal,
               std::ostream& out) {
  if (sheet.rows.empty()) return;
  const Margins margins(sheet, code, terminal);
  const bool is_beside = margins.width() + kNarrowestText <= terminal.width;
  const std::string indent(is_beside ? margins.width() : 4, ' ');
  const size_t room = terminal.width - indent.size();
  out << '\n' << terminal.Bold(Printable(sheet.title)) << '\n';
  WriteTrimmed(terminal.Dim(margins[0] + (is_beside ? sheet.text_heading : "")), out);
  for (size_t i = 0; i < sheet.rows.size(); ++i) {
    const SheetRow& row = sheet.rows[i];
    const std::string text = Shown(row.text);
    if (row.label.empty()) {
      out << terminal.Dim(Truncate(text, terminal.width)) << '\n';
      continue;
    }
    std::vector<std::string> lines;
    if (!text.empty())
      lines = row.cost == nullptr ? std::vector{Truncate(text, room)} : Folded(text, room);
    for (const std::string& remark : row.remarks) {
      for (const std::string& line : Folded(Shown(remark), room))
        lines.push_back(terminal.Dim(line));
    }
    const bool starts_beside = is_beside && !lines.empty();
    WriteTrimmed(margins[i + 1] + (starts_beside ? lines.front() : ""), out);
    for (size_t next = starts_beside ? 1 : 0; next < lines.size(); ++next) {
      out << indent << lines[next] << '\n';
    }
  }
}

}  // namespace klt::viewer
