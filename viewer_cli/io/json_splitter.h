// Cuts JSON into values that a parser can take one by one. PyTorch's profiler writes names without
// escaping them, and one bad name must not cost the whole file, so this also mends what it can.
// Valid JSON keeps its meaning.
#pragma once

#include <cstdint>
#include <cstdio>
#include <streambuf>
#include <string>
#include <string_view>

namespace klt::viewer::json {

class Splitter {
 public:
  explicit Splitter(std::streambuf& source);

  // The next character that is no white space, without taking it; EOF at the end or at a limit.
  int Next();
  bool Take(char expected);

  // These return false where the text makes no sense, and otherwise leave the JSON in item().
  bool TakeKey();
  bool TakeValue(bool keeps = true);
  const std::string& item() const { return item_; }

  // After a failure inside an array of objects: goes on to the next object or the array's end.
  void SkipDamage();

  uint64_t offset() const { return dropped_bytes_ + at_; }
  // The limit of limits.h that was passed, as it follows the file's name; empty if none was.
  const std::string& passed_limit() const { return passed_limit_; }

 private:
  enum class Role : uint8_t { kKey, kKind, kEventName, kOther };  // Of a string.

  // Places are counted from the first character that is not taken yet.
  int Peek(size_t place) {
    return at_ + place < window_.size() || ReadUpTo(place)
               ? static_cast<unsigned char>(window_[at_ + place])
               : EOF;
  }
  bool ReadUpTo(size_t place);
  bool IsWithinLimit(size_t bytes);
  size_t AfterSpace(size_t place);
  bool HasKeyAt(size_t place, std::string_view key);
  bool HasAnyKeyAt(size_t place);
  bool EventGoesOnAt(size_t place);
  bool ValueEndsAt(size_t place);
  bool QuoteEndsString(size_t place, Role role, bool has_stray_quote);

  bool TakeToken(char first);
  bool TakeString(Role role);
  void TakeWord();

  std::streambuf& source_;
  std::string window_;
  size_t at_ = 0;
  uint64_t dropped_bytes_ = 0;
  std::string item_;
  std::string closings_;  // Of what is open in the item, outermost first.
  char previous_ = 0;     // The first character of the last token.
  std::string passed_limit_;
};

}  // namespace klt::viewer::json
