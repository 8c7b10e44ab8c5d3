// Text on a terminal: its width, its colours, and cutting text to fit.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace klt::viewer {

struct Terminal {
  size_t width = 100;
  bool has_colour = false;

  // COLUMNS overrides the width. Off a terminal there is no colour, and NO_COLOR holds.
  static Terminal Of(int descriptor);

  // `code` is an SGR parameter string such as "1;32".
  std::string Styled(std::string_view text, std::string_view code) const;
  std::string Bold(std::string_view text) const { return Styled(text, "1"); }
  std::string Dim(std::string_view text) const { return Styled(text, "2"); }
};

// These take text that Printable has made safe.
size_t DisplayWidth(std::string_view text);
// One string for each cell that the text covers; a wide character's second cell is empty.
std::vector<std::string> SplitIntoCells(std::string_view text);
// Ends in "…" if it had to be cut.
std::string Truncate(std::string_view text, size_t width);
std::string PadRight(std::string_view text, size_t width);
std::string PadLeft(std::string_view text, size_t width);
// Breaks at spaces. A longer word, such as a path or a metric, stays whole.
std::vector<std::string> Wrap(std::string_view text, size_t width);

}  // namespace klt::viewer
