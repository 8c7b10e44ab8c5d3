#include "viewer_cli/model/arguments.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// A float was widened on its way here, and 0.1f should not read as 0.10000000149011612.
std::string ShortestDigits(double value) {
  std::array<char, 32> digits{};
  const bool is_float = std::abs(value) < 0x1p24 && static_cast<float>(value) == value;
  return {digits.data(),
          is_float ? std::to_chars(digits.begin(), digits.end(), static_cast<float>(value)).ptr
                   : std::to_chars(digits.begin(), digits.end(), value).ptr};
}

nlohmann::json JsonValue(const Argument& argument) {
  switch (argument.type) {
    case ArgumentType::kUnsigned:
    case ArgumentType::kBytes:
    case ArgumentType::kCategory:
      return argument.bits;
    case ArgumentType::kSigned:
      return static_cast<int64_t>(argument.bits);
    case ArgumentType::kReal:
      // JSON has no number for a loss that has become NaN.
      if (const auto real = std::bit_cast<double>(argument.bits); std::isfinite(real)) return real;
      [[fallthrough]];
    default:
      return ValueText(argument);
  }
}

}  // namespace

std::string ValueText(const Argument& argument) {
  switch (argument.type) {
    case ArgumentType::kSigned:
      return absl::StrCat(static_cast<int64_t>(argument.bits));
    case ArgumentType::kReal:
      return ShortestDigits(std::bit_cast<double>(argument.bits));
    case ArgumentType::kText:
      return std::string(argument.text);
    case ArgumentType::kAddress:
      return absl::StrFormat("0x%x", argument.bits);
    case ArgumentType::kBytes:
      return BytesText(static_cast<double>(argument.bits));
    case ArgumentType::kColor:
      return absl::StrFormat("#%06x", argument.bits & 0xFFFFFF);
    case ArgumentType::kCategory:
      if (argument.text.empty()) break;
      return absl::StrCat(std::string(argument.text), " (", argument.bits, ")");
    case ArgumentType::kUnsigned:
      break;
  }
  return absl::StrCat(argument.bits);
}

std::string ArgumentsText(std::span<const Argument> arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    absl::StrAppend(&text, text.empty() ? "" : ", ", std::string(argument.name), "=",
                    ValueText(argument));
  }
  return text;
}

std::string ArgumentsJson(std::span<const Argument> arguments) {
  nlohmann::json object = nlohmann::json::object();
  std::map<std::string, int> uses;
  const auto add = [&](const std::string& name, nlohmann::json value) {
    const int use = ++uses[name];
    object[use == 1 ? name : absl::StrCat(name, " (", use, ")")] = std::move(value);
  };
  for (const Argument& argument : arguments) {
    const std::string name(argument.name);
    add(name, JsonValue(argument));
    if (argument.type == ArgumentType::kCategory && !argument.text.empty()) {
      add(name + " name", argument.text);
    }
  }
  return object.dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

const Argument* FindArgument(std::span<const Argument> arguments, ArgumentType type) {
  const auto found = std::find_if(arguments.begin(), arguments.end(),
                                  [&](const Argument& each) { return each.type == type; });
  return found != arguments.end() ? &*found : nullptr;
}

const Argument* FindArgument(std::span<const Argument> arguments, std::string_view name) {
  const auto found = std::find_if(arguments.begin(), arguments.end(),
                                  [&](const Argument& each) { return each.name == name; });
  return found != arguments.end() ? &*found : nullptr;
}

}  // namespace klt::viewer
