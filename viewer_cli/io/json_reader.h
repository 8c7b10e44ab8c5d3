// Reads a JSON file of any size a piece at a time, and takes values from it whatever their type.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <string>

#include "viewer_cli/io/unpacked_file.h"

namespace klt::viewer::json {

using Json = nlohmann::json;

// By the key of a member of the top object. Each gets the elements of an array one by one, and any
// other value whole. The empty key stands for an array at the top.
using Visitors = std::map<std::string, std::function<void(const Json&)>>;

struct Content {
  std::set<std::string> keys{};   // Those of the visitors that the file has.
  uint64_t unreadable_items = 0;  // They were skipped.
};

absl::StatusOr<Content> Read(UnpackedFile& file, const Visitors& visitors);

// These give null, 0 or an empty text for what is absent or of another type.
const Json& Member(const Json& object, const char* key);
const Json& Element(const Json& array, size_t index);
const std::string& TextOf(const Json& value);
// Old versions of PyTorch quote some numbers, and another tool may have made 5.0 of 5.
std::optional<long double> NumberOf(const Json& value);
std::optional<int64_t> IntegerOf(const Json& value);

inline const std::string& Text(const Json& object, const char* key) {
  return TextOf(Member(object, key));
}
inline int64_t Integer(const Json& object, const char* key) {
  return IntegerOf(Member(object, key)).value_or(0);
}
inline uint64_t Id(const Json& object, const char* key) { return Integer(object, key); }
inline uint32_t Small(const Json& object, const char* key) {
  return static_cast<uint32_t>(Integer(object, key));
}

}  // namespace klt::viewer::json
