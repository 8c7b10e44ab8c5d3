#include "viewer_cli/render/terminal.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <clocale>
#include <cstdlib>
#include <cwchar>

#include "common/base/text.h"

namespace klt::viewer {
namespace {

constexpr size_t kNarrowest = 40;
constexpr size_t kWidest = 2000;

size_t CellsOf(char32_t code_point) {
  if (code_point < 0x80) return 1;
  // Output is UTF-8 whatever the user's locale, which containers often leave unset.
  static const locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  const locale_t previous = uselocale(utf8);
  const int cells = wcwidth(static_cast<wchar_t>(code_point));
  uselocale(previous);
  return cells < 0 ? 1 : cells;
}

// Calls visit(bytes, cells) for each character.
template <typename Visitor>
void ForEachCharacter(std::string_view text, Visitor visit) {
  while (!text.empty()) {
    const auto [code_point, length] = DecodeUtf8(text);
    const std::string_view bytes = text.substr(0, std::max<size_t>(length, 1));
    visit(bytes, CellsOf(code_point));
    text.remove_prefix(bytes.size());
  }
}

}  // namespace

Terminal Terminal::Of(int descriptor) {
  Terminal terminal;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) terminal.width = size.ws_col;
  terminal.width = std::clamp<size_t>(ParseCount(Variable("COLUMNS")).value_or(terminal.width),
                                      kNarrowest, kWidest);
  terminal.has_colour =
      isatty(descriptor) != 0 && Variable("NO_COLOR").empty() && Variable("TERM") != "dumb";
  // The Python package turns the colours into HTML.
  if (!Variable("KERNELIGHT_COLOUR").empty()) terminal.has_colour = true;
  return terminal;
}

std::string Terminal::Styled(std::string_view text, std::string_view code) const {
  if (!has_colour || code.empty()) return std::string(text);
  return "\x1b[" + std::string(code) + "m" + std::string(text) + "\x1b[0m";
}

size_t DisplayWidth(std::string_view text) {
  size_t width = 0;
  ForEachCharacter(text, [&](std::string_view, size_t cells) { width += cells; });
  return width;
}

std::vector<std::string> SplitIntoCells(std::string_view text) {
  std::vector<std::string> cells;
  ForEachCharacter(text, [&](std::string_view bytes, size_t count) {
    if (count == 0 && !cells.empty()) cells.back() += bytes;
    if (count > 0) cells.emplace_back(bytes);
    if (count > 1) cells.emplace_back();
  });
  return cells;
}

std::string Truncate(std::string_view text, size_t width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  std::string kept;
  size_t used = 0;
  ForEachCharacter(text, [&](std::string_view bytes, size_t cells) {
    used += cells;
    if (used < width) kept += bytes;
  });
  return kept + "…";
}

std::string PadRight(std::string_view text, size_t width) {
  return std::string(text) + std::string(width - std::min(width, DisplayWidth(text)), ' ');
}

std::string PadLeft(std::string_view text, size_t width) {
  return std::string(width - std::min(width, DisplayWidth(text)), ' ') + std::string(text);
}

std::vector<std::string> Wrap(std::string_view text, size_t width) {
  if (DisplayWidth(text) <= width) return {std::string(text)};
  std::vector<std::string> lines(1);
  for (const std::string_view word : SplitList(text, " ")) {
    if (!lines.back().empty() && DisplayWidth(lines.back()) + 1 + DisplayWidth(word) > width) {
      lines.emplace_back();
    }
    if (!lines.back().empty()) lines.back() += ' ';
    lines.back() += word;
  }
  return lines;
}

}  // namespace klt::viewer
