#include "cupti_agent/tracing/packed_arguments.h"

#include <algorithm>
#include <cstring>

namespace klt::agent {
namespace {

// Followed by the name and the text.
struct [[gnu::packed]] Header {
  uint64_t bits;
  uint32_t name_bytes;
  uint32_t text_bytes;
  ArgumentType type;
};

}  // namespace

void AppendPacked(const Argument& argument, std::string& packed) {
  const Header header{argument.bits, static_cast<uint32_t>(argument.name.size()),
                      static_cast<uint32_t>(argument.text.size()), argument.type};
  packed.append(reinterpret_cast<const char*>(&header), sizeof header);
  packed.append(argument.name).append(argument.text);
}

std::vector<Argument> Unpack(std::string_view packed) {
  std::vector<Argument> arguments;
  while (!packed.empty()) {
    Header header{};
    std::memcpy(&header, packed.data(), sizeof header);
    packed.remove_prefix(sizeof header);
    arguments.push_back({packed.substr(0, header.name_bytes), header.type, header.bits,
                         packed.substr(header.name_bytes, header.text_bytes)});
    packed.remove_prefix(header.name_bytes + header.text_bytes);
  }
  return arguments;
}

void MergePacked(std::string_view later, std::string& packed) {
  if (packed.empty() || later.empty()) {
    packed += later;
    return;
  }
  const std::vector<Argument> replacements = Unpack(later);
  std::string kept;
  for (const Argument& argument : Unpack(packed)) {
    const auto replaces = [&](const Argument& each) { return each.name == argument.name; };
    if (std::none_of(replacements.begin(), replacements.end(), replaces)) {
      AppendPacked(argument, kept);
    }
  }
  packed = kept.append(later);
}

}  // namespace klt::agent
