#include "viewer_cli/io/json_writer.h"

#include <zlib.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <cstring>
#include <utility>

#include "viewer_cli/io/json_text.h"

namespace klt::viewer {
namespace {

constexpr size_t kDrainBytes = size_t{256} << 10;
// Level 3 is twice as fast as zlib's default, and T writes the bytes as they are.
constexpr const char* kPacked = "wb3";
constexpr const char* kPlain = "wbT";

}  // namespace

JsonWriter::JsonWriter(const std::string& path, bool gzips)
    : file_(gzopen(path.c_str(), gzips ? kPacked : kPlain), gzclose) {
  if (file_ == nullptr) error_ = std::strerror(errno);
}

void JsonWriter::Separate() {
  if (std::exchange(needs_comma_, true)) pending_ += ',';
  if (closings_ == "}]") pending_ += '\n';
}

JsonWriter& JsonWriter::Begin(char opening, char closing) {
  Separate();
  pending_ += opening;
  closings_ += closing;
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::End() {
  pending_ += closings_.back();
  closings_.pop_back();
  needs_comma_ = true;
  if (pending_.size() >= kDrainBytes) Drain();
  return *this;
}

JsonWriter& JsonWriter::Key(std::string_view key) {
  Value(key);
  pending_ += ':';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::Literal(std::string_view json) {
  Separate();
  pending_ += json;
  return *this;
}

JsonWriter& JsonWriter::Value(std::string_view text) {
  Separate();
  AppendJsonText(text, pending_);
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
  pending_ += std::to_string(size / 1000);
  std::string fraction = std::to_string(1000 + size % 1000);
  fraction.front() = '.';
  pending_ += fraction;
  return *this;
}

void JsonWriter::Drain() {
  if (error_.empty() && gzfwrite(pending_.data(), 1, pending_.size(), file_.get()) == 0) {
    error_ = std::strerror(errno);
  }
  pending_.clear();
}

std::string JsonWriter::Close() {
  pending_ += '\n';
  Drain();
  if (error_.empty() && gzclose(file_.release()) != Z_OK) error_ = std::strerror(errno);
  return error_;
}

}  // namespace klt::viewer
