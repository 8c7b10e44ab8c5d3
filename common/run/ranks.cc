#include "common/run/ranks.h"

#include <unistd.h>

#include "common/base/text.h"

namespace klt {

std::vector<std::string> Environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    entries.emplace_back(*entry);
  }
  return entries;
}

std::optional<uint32_t> RankIn(const std::vector<std::string>& environment) {
  for (const std::string_view variable : kRankVariables) {
    for (const std::string_view entry : environment) {
      const size_t equals = entry.find('=');
      if (equals == entry.npos || entry.substr(0, equals) != variable) continue;
      const std::optional<uint64_t> rank = ParseCount(entry.substr(equals + 1));
      if (rank && *rank <= UINT32_MAX) return static_cast<uint32_t>(*rank);
    }
  }
  return std::nullopt;
}

}  // namespace klt
