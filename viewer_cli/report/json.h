// JSON for the page, composed as text: a report has too many values to hold as a tree first.
#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace klt::viewer::report {

class Json {
 public:
  Json() = default;
  // Made Printable, so that the page shows the user's text as the terminal does.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(double value);  // Null unless it is finite.
  template <std::integral Whole>
  Json(Whole value) : text_(std::to_string(value)) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename Value>
  Json(const std::vector<Value>& values) : text_("[") {
    for (const Value& value : values) Append(value);
    text_ += ']';
  }

  static Json Object(std::initializer_list<std::pair<const char*, Json>> members);
  // An array of `convert(item)`.
  template <typename Items, typename Convert>
  static Json Each(const Items& items, const Convert& convert) {
    Json array;
    array.text_ = "[";
    for (const auto& item : items) array.Append(convert(item));
    array.text_ += ']';
    return array;
  }

  const std::string& text() const { return text_; }

 private:
  void Append(const Json& element);

  std::string text_ = "null";
};

}  // namespace klt::viewer::report
