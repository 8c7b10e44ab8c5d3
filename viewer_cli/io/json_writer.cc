#include "viewer_cli/io/json_writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstdlib>
#include <new>

#include "viewer_cli/io/value_text.h"

namespace klt::viewer {
namespace {

constexpr size_t kDrainBytes = size_t{64} << 10;

}  // namespace

void* json::ThrowingAllocator::Realloc(void* block, size_t /*old_size*/, size_t size) {
  if (void* moved = std::realloc(block, size)) return moved;
  throw std::bad_alloc();
}

bool JsonWriter::HasLinePerItem() {
  return out_ != nullptr && (depth() == 1 || (depth() == 2 && level_stack_.Top<Level>()->inArray));
}

void JsonWriter::NewLine(size_t indents) {
  buffer_.Put('\n');
  if (is_spaced_) rapidjson::PutN(buffer_, ' ', 2 * indents);
}

void JsonWriter::Separate(rapidjson::Type type) {
  Prefix(type);
  if (depth() == 0) return;
  const Level& level = *level_stack_.Top<Level>();
  const bool follows_key = !level.inArray && level.valueCount % 2 == 0;
  if (!follows_key && HasLinePerItem()) {
    NewLine(depth());
  } else if (is_spaced_ && level.valueCount > 1) {
    buffer_.Put(' ');
  }
}

JsonWriter& JsonWriter::Begin(bool is_array) {
  Separate(is_array ? rapidjson::kArrayType : rapidjson::kObjectType);
  *level_stack_.Push<Level>() = Level(is_array);
  is_array ? WriteStartArray() : WriteStartObject();
  return *this;
}

JsonWriter& JsonWriter::End() {
  const Level level = *level_stack_.Top<Level>();
  if (level.valueCount > 0 && HasLinePerItem()) NewLine(depth() - 1);
  level.inArray ? EndArray() : EndObject();
  if (out_ != nullptr && (depth() == 0 || buffer_.GetSize() >= kDrainBytes)) {
    if (depth() == 0) NewLine(0);
    out_->write(buffer_.GetString(), static_cast<std::streamsize>(buffer_.GetSize()));
    buffer_.Clear();
  }
  return *this;
}

JsonWriter& JsonWriter::Literal(std::string_view json) {
  Separate(rapidjson::kObjectType);
  json.copy(buffer_.Push(json.size()), json.size());
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  Separate(rapidjson::kStringType);
  // RapidJSON takes a character at a time, and nearly all texts need no escape.
  if (std::all_of(text.begin(), text.end(),
                  [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; })) {
    buffer_.Put('"');
    text.copy(buffer_.Push(text.size()), text.size());
    buffer_.Put('"');
  } else {
    const std::string valid = ValidUtf8(text);
    WriteString(valid.data(), static_cast<rapidjson::SizeType>(valid.size()));
  }
  return *this;
}

JsonWriter& JsonWriter::Value(double number) {
  return Literal(std::isfinite(number) ? ExactNumber(number) : "null");
}

JsonWriter& JsonWriter::Value(float number) {
  if (!std::isfinite(number)) return Literal("null");
  std::array<char, 32> digits{};
  return Literal({digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr});
}

JsonWriter& JsonWriter::Microseconds(int64_t ns) {
  const uint64_t size = ns < 0 ? -static_cast<uint64_t>(ns) : ns;
  Literal(ns < 0 ? "-" : "");
  WriteUint64(size / 1000);
  char* const fraction = buffer_.Push(4);
  std::to_chars(fraction, fraction + 4, 1000 + size % 1000);
  *fraction = '.';
  return *this;
}

}  // namespace klt::viewer
