#include "common/run/ranks.h"

#include <unistd.h>

#include <span>

#include "common/base/text.h"

namespace klt {
namespace {

std::optional<uint32_t> FirstNumber(std::span<const std::string_view> variables,
                                    const std::vector<std::string>& environment) {
  for (const std::string_view variable : variables) {
    for (const std::string_view entry : environment) {
      const size_t equals = entry.find('=');
      if (equals == entry.npos || entry.substr(0, equals) != variable) continue;
      const std::optional<uint64_t> number = ParseCount(entry.substr(equals + 1));
      if (number && *number <= UINT32_MAX) return static_cast<uint32_t>(*number);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> Environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

std::optional<uint32_t> RankIn(const std::vector<std::string>& environment) {
  return FirstNumber(kRankVariables, environment);
}

std::optional<uint32_t> JobSizeIn(const std::vector<std::string>& environment) {
  return FirstNumber(kJobSizeVariables, environment);
}

}  // namespace klt
