#pragma once

#include <rapidjson/stringbuffer.h>
#include <rapidjson/writer.h>

#include <concepts>
#include <cstdint>
#include <ostream>
#include <string>
#include <string_view>

namespace klt::viewer {
namespace json {

// RapidJSON does not check what its allocator returns.
struct ThrowingAllocator : rapidjson::CrtAllocator {
  static void* Realloc(void* block, size_t old_size, size_t size);
};

// UTF-8, but with escapes for the control characters that JSON allows and a terminal would obey.
struct HarmlessUtf8 : rapidjson::UTF8<> {
  template <typename Stream>
  static void EncodeUnsafe(Stream& out, unsigned code_point) {
    if (code_point < 0x7F || code_point >= 0xA0) return UTF8::EncodeUnsafe(out, code_point);
    const char* digits = "0123456789ABCDEF";
    for (const char c : {'\\', 'u', '0', '0', digits[code_point / 16], digits[code_point % 16]}) {
      out.Put(c);
    }
  }
};

using Buffer = rapidjson::GenericStringBuffer<rapidjson::UTF8<>, ThrowingAllocator>;
using Writer = rapidjson::Writer<Buffer, rapidjson::UTF8<>, HarmlessUtf8, ThrowingAllocator>;

}  // namespace json

// RapidJSON's writer, with exact numbers and a line for each row. A row is an element of an array
// in the top object.
class JsonWriter : json::Writer {
 public:
  enum class Layout : uint8_t { kDense, kSpaced };

  // Keeps the document, on one line, for text().
  JsonWriter() { Reset(buffer_); }
  // Streams it. All is written once the top value has ended.
  JsonWriter(std::ostream& out, Layout layout) : out_(&out), is_spaced_(layout == Layout::kSpaced) {
    Reset(buffer_);
  }

  JsonWriter& BeginObject() { return Begin(/*is_array=*/false); }
  JsonWriter& BeginArray() { return Begin(/*is_array=*/true); }
  JsonWriter& End();
  JsonWriter& Key(std::string_view key) { return Value(key); }

  // Bytes that are not UTF-8 become U+FFFD, since JSON cannot hold them.
  JsonWriter& Value(std::string_view text);
  JsonWriter& Value(double number);  // null unless it is finite.
  JsonWriter& Value(float number);
  template <std::integral Number>
  JsonWriter& Value(Number number) {
    Separate(rapidjson::kNumberType);
    if constexpr (std::same_as<Number, bool>) {
      WriteBool(number);
    } else if constexpr (std::signed_integral<Number>) {
      WriteInt64(number);
    } else {
      WriteUint64(number);
    }
    return *this;
  }
  JsonWriter& Literal(std::string_view json);  // A value that is JSON already.
  // Exact, where a double would round.
  JsonWriter& Microseconds(int64_t ns);

  JsonWriter& Add(std::string_view key, const auto& value) { return Key(key).Value(value); }
  JsonWriter& AddUnlessZero(std::string_view key, std::integral auto number) {
    return number ? Add(key, number) : *this;
  }
  JsonWriter& List(const auto& values) {
    BeginArray();
    for (const auto& value : values) Value(value);
    return End();
  }
  JsonWriter& AddList(std::string_view key, const auto& values) { return Key(key).List(values); }

  std::string text() const { return {buffer_.GetString(), buffer_.GetSize()}; }

 private:
  JsonWriter& Begin(bool is_array);
  void Separate(rapidjson::Type type);
  bool HasLinePerItem();
  void NewLine(size_t indents);
  size_t depth() const { return level_stack_.GetSize() / sizeof(Level); }

  json::Buffer buffer_;
  std::ostream* out_ = nullptr;
  bool is_spaced_ = false;
};

}  // namespace klt::viewer
