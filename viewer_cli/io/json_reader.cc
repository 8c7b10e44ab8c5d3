#include "viewer_cli/io/json_reader.h"

#include <absl/strings/str_cat.h>

#include <cmath>
#include <cstdlib>
#include <istream>

#include "viewer_cli/io/limits.h"

namespace klt::viewer::json {
namespace {

// Builds only the item in hand, so that the document is never in memory.
class ItemParser : public nlohmann::json_sax<Json> {
 public:
  ItemParser(UnpackedFile& file, const Visitors& visitors) : file_(file), visitors_(visitors) {}

  std::set<std::string> keys;
  std::string problem;

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_unsigned(uint64_t value) override { return Add(value); }
  bool number_float(double value, const std::string&) override { return Add(value); }
  bool string(std::string& value) override { return Add(value); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return Open(Json::value_t::object); }
  bool start_array(size_t) override { return Open(Json::value_t::array); }
  bool end_object() override { return Close(); }
  bool end_array() override { return Close(); }

  bool key(std::string& key) override {
    if (depth_ == 1) Select(key);
    key_ = key;
    return true;
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    // It quotes the last token, however long.
    constexpr size_t kLongestQuote = 200;
    const std::string_view what = error.what();
    if (has_begun_) {
      problem = "is cut or is not valid JSON (" +
                std::string(what.substr(what.find(' ') + 1, kLongestQuote)) + ")";
    }
    return false;
  }

 private:
  void Select(const std::string& key) {
    const auto found = visitors_.find(key);
    visit_ = found != visitors_.end() ? &found->second : nullptr;
    if (visit_ != nullptr) keys.insert(key);
  }

  Json& Store(Json value) {
    if (open_.empty()) return item_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[key_] = std::move(value);
  }

  void VisitIfWhole(bool has_item) {
    if (!open_.empty()) return;
    if (has_item) (*visit_)(item_);
    file_.Allow(kMaxItemBytes);
  }

  bool Add(Json value) {
    if (visit_ != nullptr) Store(std::move(value));
    VisitIfWhole(visit_ != nullptr);
    return true;
  }

  bool Open(Json::value_t type) {
    const bool is_array = type == Json::value_t::array;
    has_begun_ = has_begun_ || !is_array;
    if (++depth_ > kMaxJsonDepth) {
      problem = absl::StrCat("nests over ", kMaxJsonDepth, " levels deep, as no real trace does");
      return false;
    }
    if (depth_ == 1) {
      is_array_at_top_ = is_array;
      if (is_array) Select("");
    } else if (visit_ != nullptr && (depth_ > 2 || !is_array || is_array_at_top_)) {
      open_.push_back(&Store(Json(type)));
    }
    return true;
  }

  bool Close() {
    --depth_;
    const bool was_in_item = !open_.empty();
    if (was_in_item) open_.pop_back();
    VisitIfWhole(was_in_item);
    return true;
  }

  UnpackedFile& file_;
  const Visitors& visitors_;
  const Visitors::mapped_type* visit_ = nullptr;  // Null in a member that nobody wants.
  size_t depth_ = 0;
  bool is_array_at_top_ = false;
  bool has_begun_ = false;
  std::string key_;
  Json item_;
  std::vector<Json*> open_;  // Inside item_.
};

const Json& Null() {
  static const Json kNull;
  return kNull;
}

}  // namespace

absl::StatusOr<std::set<std::string>> Read(UnpackedFile& file, const Visitors& visitors) {
  ItemParser parser(file, visitors);
  std::istream stream(&file);
  file.Allow(kMaxItemBytes);
  const bool is_valid = Json::sax_parse(stream, &parser);
  if (!file.status().ok()) return file.status();
  if (file.went_beyond_allowance()) {
    parser.problem = absl::StrCat("has an event or a text of over ", kMaxItemBytes >> 20,
                                  " MiB, as no real trace does");
  }
  if (!parser.problem.empty()) {
    return absl::DataLossError(file.path() + " " + parser.problem + ". Copy or export it again.");
  }
  if (!is_valid) parser.keys.clear();
  return std::move(parser.keys);
}

const Json& Member(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() ? *found : Null();
}

const Json& Element(const Json& array, size_t index) {
  return array.is_array() && index < array.size() ? array[index] : Null();
}

const std::string& TextOf(const Json& value) {
  static const std::string kEmpty;
  return value.is_string() ? value.get_ref<const std::string&>() : kEmpty;
}

std::optional<long double> NumberOf(const Json& value) {
  if (value.is_number()) return value.get<long double>();
  const std::string& text = TextOf(value);
  if (text.empty()) return std::nullopt;
  char* end = nullptr;
  const long double number = std::strtold(text.c_str(), &end);
  return *end == '\0' ? std::optional(number) : std::nullopt;
}

std::optional<int64_t> IntegerOf(const Json& value) {
  if (value.is_number_integer()) return value.get<int64_t>();
  const std::optional<long double> number = NumberOf(value);
  if (!number || !(std::abs(*number) < 9e18L)) return std::nullopt;
  return static_cast<int64_t>(*number);
}

}  // namespace klt::viewer::json
