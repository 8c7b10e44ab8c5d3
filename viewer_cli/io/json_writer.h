#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;

namespace klt::viewer {

// Streams one JSON document to a file, with a line for each element of the top object's arrays.
// After an error, nothing more is written.
class JsonWriter {
 public:
  JsonWriter(const std::string& path, bool gzips);

  JsonWriter& BeginObject() { return Begin('{', '}'); }
  JsonWriter& BeginArray() { return Begin('[', ']'); }
  JsonWriter& End();
  JsonWriter& Key(std::string_view key);

  JsonWriter& Value(std::string_view text);
  JsonWriter& Value(double number);  // null unless it is finite.
  JsonWriter& Value(float number);
  template <std::integral Number>
  JsonWriter& Value(Number number) {
    if constexpr (std::same_as<Number, bool>) return Literal(number ? "true" : "false");
    return Literal(std::to_string(number));
  }
  JsonWriter& Literal(std::string_view json);  // A value that is JSON already.
  // Exact, where a double would round.
  JsonWriter& Microseconds(int64_t ns);

  JsonWriter& Add(std::string_view key, const auto& value) { return Key(key).Value(value); }
  JsonWriter& AddUnlessZero(std::string_view key, std::integral auto number) {
    return number ? Add(key, number) : *this;
  }
  JsonWriter& AddList(std::string_view key, const auto& values) {
    Key(key).BeginArray();
    for (const auto& value : values) Value(value);
    return End();
  }

  // Returns the first error; empty if there was none.
  std::string Close();

 private:
  JsonWriter& Begin(char opening, char closing);
  void Separate();
  void Drain();

  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::string pending_;
  std::string closings_;  // Of what is open, outermost first.
  bool needs_comma_ = false;
  std::string error_;
};

}  // namespace klt::viewer
