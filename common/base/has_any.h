#pragma once

#include <algorithm>
#include <initializer_list>
#include <string_view>

namespace klt {

// Whether one of the parts stands anywhere in the text.
template <typename Parts = std::initializer_list<std::string_view>>
bool HasAny(std::string_view text, const Parts& parts) {
  return std::ranges::any_of(parts,
                             [&](std::string_view part) { return text.find(part) != text.npos; });
}

}  // namespace klt
