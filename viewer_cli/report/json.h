// A value for the page, held as its JSON: a report has too many to hold as a tree first.
#pragma once

#include <concepts>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "viewer_cli/io/json_writer.h"

namespace klt::viewer::report {

class Json {
 public:
  Json() = default;
  // Made Printable, so that the page shows the user's text as the terminal does.
  Json(std::string_view text) : text_(JsonWriter().Value(Printable(text)).text()) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(double value) : text_(JsonWriter().Value(value).text()) {}  // Null unless it is finite.
  Json(std::integral auto value) : text_(JsonWriter().Value(value).text()) {}
  template <typename Value>
  Json(const std::optional<Value>& value) : Json(value ? Json(*value) : Json()) {}
  template <typename Value>
  Json(const std::vector<Value>& values) : Json(Each(values, std::identity())) {}

  // By reference, since a value may be most of a report.
  struct Member {
    const char* key;
    const Json& value;
  };
  static Json Object(std::initializer_list<Member> members) {
    JsonWriter writer;
    writer.BeginObject();
    for (const auto& [key, value] : members) writer.Key(key).Literal(value.text_);
    return Of(writer.End());
  }
  // An array of `convert(item)`.
  static Json Each(const auto& items, const auto& convert) {
    JsonWriter writer;
    writer.BeginArray();
    for (const auto& item : items) writer.Literal(static_cast<const Json&>(convert(item)).text_);
    return Of(writer.End());
  }

  const std::string& text() const { return text_; }

 private:
  static Json Of(const JsonWriter& writer) {
    Json json;
    json.text_ = writer.text();
    return json;
  }

  std::string text_ = "null";
};

}  // namespace klt::viewer::report
