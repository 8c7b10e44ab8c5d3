// String helpers for code that cannot use Abseil.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace klt {

std::string_view Trim(std::string_view text);

// Splits at any of `separators`, trims each item and drops the empty ones.
std::vector<std::string_view> SplitList(std::string_view text, std::string_view separators);

std::string Join(const std::vector<std::string>& items, std::string_view separator);

// "a, b, and 7 more" if there are many; "none" if there are none.
std::string ListSome(const std::set<std::string>& names);

// The value of an environment variable; empty if it is not set.
std::string Variable(const char* name);

std::optional<uint64_t> ParseCount(std::string_view text, int base = 10);

// Sixteen hexadecimal digits.
std::string Hex(uint64_t value);

// The candidate that the fewest edits turn `word` into; empty if there is no candidate.
std::string Nearest(std::string_view word, const std::vector<std::string>& candidates);

// Valid UTF-8 that cannot steer a terminal: control characters and stray bytes become escapes
// such as \n and \x1b.
std::string Printable(std::string_view text);

// Splits at white space as a shell would, with quotes and backslashes but no expansion. Gives
// nothing if a quote is left open.
std::optional<std::vector<std::string>> SplitWords(std::string_view text);

// The inverse of SplitWords; the result can also be pasted into a shell.
std::string JoinWords(const std::vector<std::string>& words);

// Decodes the UTF-8 character that `text` starts with. Its length is 0 if the bytes are invalid.
struct Utf8Character {
  char32_t code_point = 0;
  size_t length = 0;
};
Utf8Character DecodeUtf8(std::string_view text);
void AppendUtf8(char32_t code_point, std::string& text);

}  // namespace klt
