#include "common/base/text.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <numeric>

namespace klt {
namespace {

constexpr std::string_view kWhiteSpace = " \t\r\n";
constexpr std::string_view kHexDigits = "0123456789abcdef";

size_t EditDistance(std::string_view from, std::string_view to) {
  std::vector<size_t> row(to.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : from) {
    size_t diagonal = row[0]++;
    for (size_t i = 1; i < row.size(); ++i) {
      const size_t substitution = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = row[i];
      row[i] = std::min({substitution, row[i] + 1, row[i - 1] + 1});
    }
  }
  return row.back();
}

bool IsScalarValue(char32_t code_point) {
  return code_point <= 0x10FFFF && (code_point < 0xD800 || code_point > 0xDFFF);
}

// C0 and C1 controls, and the marks that reverse the direction of what follows.
bool SteersTerminal(char32_t c) {
  return c < 0x20 || (c >= 0x7F && c <= 0x9F) || (c >= 0x202A && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

bool IsPlainWord(std::string_view word) {
  return !word.empty() && std::all_of(word.begin(), word.end(), [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+=.,:/@%").find(static_cast<char>(c)) != std::string_view::npos;
  });
}

}  // namespace

std::string_view Trim(std::string_view text) {
  const size_t first = text.find_first_not_of(kWhiteSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kWhiteSpace) - first + 1);
}

std::vector<std::string_view> SplitList(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> items;
  while (!text.empty()) {
    const size_t end = std::min(text.find_first_of(separators), text.size());
    if (const std::string_view item = Trim(text.substr(0, end)); !item.empty()) {
      items.push_back(item);
    }
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return items;
}

std::string Join(const std::vector<std::string>& items, std::string_view separator) {
  std::string joined;
  for (const std::string& item : items) {
    if (&item != &items.front()) joined += separator;
    joined += item;
  }
  return joined;
}

std::string ListSome(const std::set<std::string>& names) {
  constexpr size_t kNamesToList = 20;
  std::vector<std::string> listed(names.begin(), names.end());
  if (listed.size() > kNamesToList) {
    listed.resize(kNamesToList);
    listed.push_back("and " + std::to_string(names.size() - kNamesToList) + " more");
  }
  return listed.empty() ? "none" : Join(listed, ", ");
}

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<uint64_t> ParseCount(std::string_view text, int base) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string Hex(uint64_t value) {
  std::string digits;
  for (int shift = 60; shift >= 0; shift -= 4) digits += kHexDigits[(value >> shift) & 0xF];
  return digits;
}

std::string Nearest(std::string_view word, const std::vector<std::string>& candidates) {
  std::string nearest;
  size_t fewest_edits = SIZE_MAX;
  for (const std::string& candidate : candidates) {
    if (const size_t edits = EditDistance(word, candidate); edits < fewest_edits) {
      fewest_edits = edits;
      nearest = candidate;
    }
  }
  return nearest;
}

Utf8Character DecodeUtf8(std::string_view text) {
  const auto lead = static_cast<uint8_t>(text.front());
  if (lead < 0x80) return {lead, 1};
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return {};
  char32_t code_point = lead & (0x7FU >> length);
  for (size_t i = 1; i < length; ++i) {
    const auto byte = static_cast<uint8_t>(text[i]);
    if ((byte & 0xC0) != 0x80) return {};
    code_point = code_point << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 5> kSmallestOfLength = {0, 0, 0x80, 0x800, 0x10000};
  if (code_point < kSmallestOfLength[length] || !IsScalarValue(code_point)) return {};
  return {code_point, length};
}

void AppendUtf8(char32_t code_point, std::string& text) {
  if (!IsScalarValue(code_point)) code_point = 0xFFFD;
  if (code_point < 0x80) {
    text += static_cast<char>(code_point);
    return;
  }
  const int trailing = code_point < 0x800 ? 1 : code_point < 0x10000 ? 2 : 3;
  text += static_cast<char>((0xFF80U >> trailing) | (code_point >> (6 * trailing)));
  for (int i = trailing - 1; i >= 0; --i) {
    text += static_cast<char>(0x80 | ((code_point >> (6 * i)) & 0x3F));
  }
}

std::string Printable(std::string_view text) {
  std::string printable;
  while (!text.empty()) {
    const auto [code_point, length] = DecodeUtf8(text);
    const std::string_view bytes = text.substr(0, std::max<size_t>(length, 1));
    text.remove_prefix(bytes.size());
    if (length > 0 && !SteersTerminal(code_point)) {
      printable += bytes;
    } else if (code_point == '\n' || code_point == '\t') {
      printable += code_point == '\n' ? "\\n" : "\\t";
    } else {
      for (const unsigned char byte : bytes) {
        printable += {'\\', 'x', kHexDigits[byte >> 4], kHexDigits[byte & 0xF]};
      }
    }
  }
  return printable;
}

std::optional<std::vector<std::string>> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  bool in_word = false;
  char open_quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (open_quote == 0 && kWhiteSpace.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (!in_word) words.emplace_back();
    in_word = true;
    const char next = i + 1 < text.size() ? text[i + 1] : '\0';
    const bool escapes_next =
        c == '\\' &&
        (open_quote == 0 ? next != 0 : open_quote == '"' && (next == '"' || next == c));
    if (escapes_next) {
      words.back() += text[++i];
    } else if (open_quote == 0 && (c == '\'' || c == '"')) {
      open_quote = c;
    } else if (open_quote != 0 && c == open_quote) {
      open_quote = 0;
    } else {
      words.back() += c;
    }
  }
  if (open_quote != 0) return std::nullopt;
  return words;
}

std::string JoinWords(const std::vector<std::string>& words) {
  std::vector<std::string> quoted;
  for (const std::string& word : words) {
    if (IsPlainWord(word)) {
      quoted.push_back(word);
      continue;
    }
    std::string& text = quoted.emplace_back("'");
    for (const char c : word) text += c == '\'' ? "'\\''" : std::string(1, c);
    text += '\'';
  }
  return Join(quoted, " ");
}

}  // namespace klt
