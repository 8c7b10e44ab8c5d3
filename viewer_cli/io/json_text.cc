#include "viewer_cli/io/json_text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdint>

#include "common/base/text.h"

namespace klt::viewer {
namespace {

bool IsPlain(char byte) { return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\'; }

void AppendCharacter(char32_t character, std::string& json) {
  constexpr std::u32string_view kWithLetter = U"\"\\\b\f\n\r\t";
  if (const size_t place = kWithLetter.find(character); place != std::u32string_view::npos) {
    json += {'\\', "\"\\bfnrt"[place]};
  } else if (character < 0xA0) {
    json += "\\u" + Hex(character).substr(12);
  } else {
    AppendUtf8(character, json);
  }
}

}  // namespace

void AppendJsonText(std::string_view text, std::string& json) {
  json += '"';
  while (true) {
    const size_t plain = std::find_if_not(text.begin(), text.end(), IsPlain) - text.begin();
    json += text.substr(0, plain);
    text.remove_prefix(plain);
    if (text.empty()) break;
    const auto [character, length] = DecodeUtf8(text);
    AppendCharacter(length > 0 ? character : U'\uFFFD', json);
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  json += '"';
}

std::string ExactNumber(double value) {
  if (value == std::floor(value) && std::abs(value) < 1e18) {
    return std::to_string(static_cast<int64_t>(value));
  }
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr};
}

}  // namespace klt::viewer
