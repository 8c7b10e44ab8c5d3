#include "cupti_agent/python/triton_config.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <vector>

#include "common/base/text.h"
#include "cupti_agent/python/hashing.h"
#include "cupti_agent/python/objects.h"

namespace klt::agent {
namespace {

constexpr size_t kLongestText = 32;
constexpr auto kOptions =
    std::to_array<std::string_view>({"num_warps", "num_stages", "num_ctas", "maxnreg"});

class Reader {
 public:
  explicit Reader(FrameWalker& walker)
      : memory_(walker.memory()), layout_(walker.interpreter().layout()) {}

  bool Is(Address object, std::string_view type) {
    return object != 0 &&
           ReadTypeName(memory_, memory_.At(object + PythonLayout::kObjectType)) == type;
  }

  std::vector<std::pair<std::string, Address>> ItemsOf(Address dictionary) {
    std::vector<std::pair<std::string, Address>> items;
    if (!Is(dictionary, "dict")) return items;
    for (const auto& [key, value] : ReadItems(memory_, layout_, dictionary)) {
      items.emplace_back(TextOf(key).value_or(""), value);
    }
    return items;
  }

  std::vector<Address> ElementsOf(Address sequence) {
    if (!Is(sequence, "list") && !Is(sequence, "tuple")) return {};
    return ReadElements(memory_, layout_, sequence);
  }

  // Nothing for any other type, such as a tl.dtype.
  std::optional<std::string> TextOf(Address object) {
    if (Is(object, "str")) return ReadText(memory_, layout_, object);
    if (Is(object, "float")) {
      std::array<char, kLongestText> digits{};
      const auto value = memory_.At<double>(object + PythonLayout::kFloatValue);
      return std::string(digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr);
    }
    const bool is_bool = Is(object, "bool");
    if (!is_bool && !Is(object, "int")) return std::nullopt;
    const std::optional<int64_t> value = ReadInteger(memory_, layout_, object);
    if (!value) return std::nullopt;
    return !is_bool ? std::to_string(*value) : *value != 0 ? "True" : "False";
  }

 private:
  Memory& memory_;
  const PythonLayout& layout_;
};

// Triton also makes a constant of each plain argument that is 1, such as a stride. By custom, the
// constants that an author declares are in capitals.
bool IsPlainOne(std::string_view name, std::string_view value) {
  return value == "1" &&
         std::ranges::any_of(name, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

}  // namespace

// `key` spells out the types, constants and options. Two functions with one key differ in `self`.
uint64_t TritonIdentityOf(FrameWalker& walker, const Frame& frame) {
  const Address key = walker.VariableOf(frame, "key");
  const uint64_t function = walker.FirstArgumentOf(frame);
  if (!Reader(walker).Is(key, "str")) return 0;
  return Mix(function, ReadCharacters(walker.memory(), walker.interpreter().layout(), key));
}

// From Triton 3.3 on, `specialization` has a pair for each of `bound_args`.
std::string TritonConfigOf(FrameWalker& walker, const Frame& frame) {
  Reader reader(walker);
  const auto arguments = reader.ItemsOf(walker.VariableOf(frame, "bound_args"));
  const auto kinds = reader.ElementsOf(walker.VariableOf(frame, "specialization"));
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(arguments.size(), kinds.size()); ++i) {
    const std::vector<Address> pair = reader.ElementsOf(kinds[i]);
    if (pair.empty() || reader.TextOf(pair[0]) != "constexpr") continue;
    const auto& [name, object] = arguments[i];
    const std::optional<std::string> value = reader.TextOf(object);
    if (value && value->size() <= kLongestText && !IsPlainOne(name, *value)) {
      parts.push_back(name + "=" + *value);
    }
  }
  const auto named = reader.ItemsOf(walker.VariableOf(frame, "kwargs"));
  for (const std::string_view option : kOptions) {
    const auto given =
        std::ranges::find(named, option, [](const auto& item) { return item.first; });
    const auto value = given != named.end() ? reader.TextOf(given->second) : std::nullopt;
    // The autotuner always passes num_ctas, which few authors ever set.
    if (!value || (option == "num_ctas" && value == "1")) continue;
    const std::string part = given->first + "=" + *value;
    if (std::ranges::count(parts, part) == 0) parts.push_back(part);
  }
  return Join(parts, ", ");
}

}  // namespace klt::agent
