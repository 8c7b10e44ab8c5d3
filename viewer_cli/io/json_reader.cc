#include "viewer_cli/io/json_reader.h"

#include <absl/strings/str_cat.h>

#include <cmath>
#include <cstdlib>

#include "viewer_cli/io/json_splitter.h"

namespace klt::viewer::json {
namespace {

class Reader {
 public:
  Reader(std::streambuf& source, const Visitors& visitors)
      : splitter_(source), visitors_(visitors) {}

  // Returns what is wrong with the file, as it follows its name; empty if nothing is.
  std::string Read(Content& content) {
    const bool is_whole = splitter_.Next() == '[' ? ReadValue("", content) : ReadMembers(content);
    if (!splitter_.passed_limit().empty()) {
      return splitter_.passed_limit() + ", as no real trace does";
    }
    if (splitter_.Next() == EOF) return is_whole ? "" : "is cut: its JSON does not end";
    return absl::StrCat("is not valid JSON at byte ", splitter_.offset());
  }

 private:
  using Visitor = Visitors::mapped_type;

  void Visit(const Visitor& visit, Content& content) const {
    const Json item = Json::parse(splitter_.item(), nullptr, /*allow_exceptions=*/false);
    if (item.is_discarded()) {
      ++content.unreadable_items;
    } else {
      visit(item);
    }
  }

  bool ReadElements(const Visitor& visit, Content& content) {
    while (!splitter_.Take(']')) {
      if (splitter_.Next() == EOF) return false;
      if (splitter_.Take(',')) continue;
      const bool is_container = splitter_.Next() == '{' || splitter_.Next() == '[';
      if (is_container && splitter_.TakeValue()) {
        Visit(visit, content);
      } else {
        ++content.unreadable_items;
        splitter_.SkipDamage();
      }
    }
    return true;
  }

  bool ReadValue(const std::string& key, Content& content) {
    const auto visitor = visitors_.find(key);
    if (visitor == visitors_.end()) return splitter_.TakeValue(/*keeps=*/false);
    content.keys.insert(key);
    if (splitter_.Take('[')) return ReadElements(visitor->second, content);
    if (!splitter_.TakeValue()) return false;
    Visit(visitor->second, content);
    return true;
  }

  bool ReadMembers(Content& content) {
    if (!splitter_.Take('{')) return false;
    while (!splitter_.Take('}')) {
      if (splitter_.Take(',')) continue;
      if (!splitter_.TakeKey() || !ReadValue(Json::parse(splitter_.item()), content)) return false;
    }
    return true;
  }

  Splitter splitter_;
  const Visitors& visitors_;
};

const Json& Null() {
  static const Json kNull;
  return kNull;
}

}  // namespace

absl::StatusOr<Content> Read(UnpackedFile& file, const Visitors& visitors) {
  Content content;
  const std::string problem = Reader(file, visitors).Read(content);
  if (!file.status().ok()) return file.status();
  if (problem.empty()) return content;
  return absl::DataLossError(file.path() + " " + problem + ". Copy or export it again.");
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
