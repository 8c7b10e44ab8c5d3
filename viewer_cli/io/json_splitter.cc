#include "viewer_cli/io/json_splitter.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <utility>

#include "viewer_cli/io/json_writer.h"
#include "viewer_cli/io/limits.h"

namespace klt::viewer::json {
namespace {

constexpr size_t kReadBytes = size_t{64} << 10;
constexpr std::array kEventKeys = {"pid", "tid", "ph", "cat", "name", "ts", "dur", "args"};

bool IsSpace(int c) { return c == ' ' || c == '\n' || c == '\r' || c == '\t'; }
bool IsEnd(int c) { return c == ',' || c == '}' || c == ']' || c == EOF; }

}  // namespace

Splitter::Splitter(std::streambuf& source) : source_(source) {
  if (Peek(0) == 0xEF && Peek(1) == 0xBB && Peek(2) == 0xBF) at_ = 3;
}

bool Splitter::IsWithinLimit(size_t bytes) {
  if (bytes > kMaxItemBytes) {
    passed_limit_ = absl::StrCat("has an event or a text of over ", kMaxItemBytes >> 20, " MiB");
  }
  return passed_limit_.empty();
}

bool Splitter::ReadUpTo(size_t place) {
  window_.erase(0, at_);
  dropped_bytes_ += std::exchange(at_, 0);
  while (place >= window_.size()) {
    const size_t size = window_.size();
    if (!IsWithinLimit(size) || source_.sgetc() == EOF) return false;
    window_.resize(size + kReadBytes);
    window_.resize(size + source_.sgetn(&window_[size], kReadBytes));
  }
  return true;
}

size_t Splitter::AfterSpace(size_t place) {
  while (IsSpace(Peek(place))) ++place;
  return place;
}

int Splitter::Next() {
  while (IsSpace(Peek(0))) ++at_;
  return passed_limit_.empty() ? Peek(0) : EOF;
}

bool Splitter::Take(char expected) {
  if (Next() != expected) return false;
  ++at_;
  return true;
}

bool Splitter::HasKeyAt(size_t place, std::string_view key) {
  place = AfterSpace(place);
  return Peek(place) == '"' &&
         std::all_of(key.begin(), key.end(), [&](char c) { return Peek(++place) == c; }) &&
         Peek(place + 1) == '"' && Peek(AfterSpace(place + 2)) == ':';
}

bool Splitter::HasAnyKeyAt(size_t place) {
  place = AfterSpace(place);
  if (Peek(place++) != '"') return false;
  while (Peek(place) != '"' && Peek(place) != EOF) place += Peek(place) == '\\' ? 2 : 1;
  return Peek(AfterSpace(place + 1)) == ':';
}

// With a further member of the event, or with the next event. No string of valid JSON holds that.
bool Splitter::EventGoesOnAt(size_t place) {
  const auto take = [&](char expected) {
    place = AfterSpace(place);
    if (Peek(place) != expected) return false;
    ++place;
    return true;
  };
  if (take('}') ? !take(',') || !take('{') : !take(',')) return false;
  return std::any_of(kEventKeys.begin(), kEventKeys.end(),
                     [&](const char* key) { return HasKeyAt(place, key); });
}

bool Splitter::ValueEndsAt(size_t place) {
  place = AfterSpace(place);
  if (!IsEnd(Peek(place))) return false;
  const int after = Peek(AfterSpace(place + 1));
  if (Peek(place) != ',') return IsEnd(after) || after == '{';
  return closings_.ends_with(']') || after == '}' || HasAnyKeyAt(place + 1);
}

bool Splitter::QuoteEndsString(size_t place, Role role, bool has_stray_quote) {
  if (role == Role::kKey) return Peek(AfterSpace(place + 1)) == ':';
  // A name with quotes may well be JSON itself.
  return role == Role::kEventName && has_stray_quote ? EventGoesOnAt(place + 1)
                                                     : ValueEndsAt(place + 1);
}

// A quote ends the string only if what follows it could follow a string.
bool Splitter::TakeString(Role role) {
  const bool is_free_text = role == Role::kEventName || role == Role::kOther;
  bool is_plain = true;
  bool has_stray_quote = false;
  size_t end = 1;
  for (;; ++end) {
    const int c = Peek(end);
    if (c == '"' && QuoteEndsString(end, role, has_stray_quote)) break;
    if (c == EOF || (c == '"' && !is_free_text) || (c == '{' && HasKeyAt(end + 1, "ph"))) {
      at_ += end;
      previous_ = ',';
      return false;
    }
    has_stray_quote = has_stray_quote || c == '"';
    is_plain = is_plain && c >= ' ' && c <= '~' && c != '\\';
    if (c == '\\' && Peek(end + 1) != EOF && (Peek(end + 1) != '"' || !EventGoesOnAt(end + 2)))
      ++end;
  }
  const std::string_view quoted(&window_[at_], end + 1);
  if (!has_stray_quote && (is_plain || nlohmann::json::accept(quoted))) {
    item_ += quoted;
  } else {
    // Its writer escaped nothing, so each backslash stands for itself.
    item_ += JsonWriter().Value(quoted.substr(1, end - 1)).text();
  }
  at_ += quoted.size();
  return true;
}

void Splitter::TakeWord() {
  size_t size = 1;
  for (int c = Peek(size); !IsEnd(c) && !IsSpace(c) && c != '{' && c != '"';) c = Peek(++size);
  const absl::string_view word(&window_[at_], size);
  at_ += size;
  // As C and Python print them.
  const absl::string_view name = absl::StripPrefix(word, "-");
  const bool is_finite =
      absl::ascii_isdigit(word.back()) ||
      !(absl::EqualsIgnoreCase(name, "nan") || absl::StartsWithIgnoreCase(name, "inf"));
  is_finite ? item_.append(word.data(), size) : item_.append("null");
  item_ += ' ';  // Or two words would become one.
}

bool Splitter::TakeToken(char first) {
  const bool is_key = closings_.ends_with('}') && previous_ != ':';
  if (first == '"') {
    if (is_key || closings_.size() != 1) return TakeString(is_key ? Role::kKey : Role::kOther);
    if (item_.ends_with("\"ph\":") || item_.ends_with("\"cat\":")) return TakeString(Role::kKind);
    return TakeString(item_.ends_with("\"name\":") ? Role::kEventName : Role::kOther);
  }
  if (first == '{' || first == '[') {
    if (is_key) return false;
    closings_ += first == '{' ? '}' : ']';
    if (closings_.size() > kMaxJsonDepth) {
      passed_limit_ = absl::StrCat("nests over ", kMaxJsonDepth, " levels deep");
    }
  } else if (first == '}' || first == ']') {
    if (!closings_.ends_with(first)) return false;
    closings_.pop_back();
    if (item_.ends_with(',')) item_.pop_back();
  } else if (first != ',' && first != ':') {
    TakeWord();
    return true;
  }
  if (previous_ == ':' && IsEnd(first)) item_ += "null";  // PyTorch leaves out some empty values.
  item_ += first;
  ++at_;
  return true;
}

bool Splitter::TakeKey() {
  item_.clear();
  return Next() == '"' && TakeString(Role::kKey) && Take(':');
}

bool Splitter::TakeValue(bool keeps) {
  item_.clear();
  closings_.clear();
  previous_ = 0;
  do {
    if (!keeps) item_.clear();
    const int first = Next();
    if (first == EOF || !TakeToken(static_cast<char>(first))) return false;
    previous_ = static_cast<char>(first);
  } while (IsWithinLimit(item_.size()) && !closings_.empty());
  return passed_limit_.empty();
}

void Splitter::SkipDamage() {
  for (int c = Next(); c != EOF; c = Next()) {
    if (c == ']' && previous_ == '}') return;
    if (c == '{' && previous_ != ':' && previous_ != '[' && HasAnyKeyAt(1)) return;
    previous_ = static_cast<char>(c);
    ++at_;
  }
}

}  // namespace klt::viewer::json
