// How both exports spell kinds, and how the imports read them back.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string_view>

#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {

// By the enum's values.
template <size_t kCount>
struct Words {
  std::array<std::string_view, kCount> words;

  template <typename Enum>
  std::string_view Of(Enum value) const {
    const auto index = static_cast<size_t>(value);
    return words[index < kCount ? index : 0];
  }
  // The enum's zero for a word that is not here.
  template <typename Enum>
  Enum Parse(std::string_view word) const {
    return static_cast<Enum>((std::find(words.begin(), words.end(), word) - words.begin()) %
                             kCount);
  }
};

inline constexpr Words<3> kCacheWords{{"unknown", "warm", "cold"}};
inline constexpr Words<6> kMethodWords{
    {"unknown", "kernel replay", "later launches", "steps", "repetitions", "application runs"}};
inline constexpr Words<3> kStyleWords{{"push/pop", "start/end", "mark"}};
// As PyTorch has them.
inline constexpr Words<5> kSyncWords{
    {"Unknown", "Event Sync", "Stream Wait Event", "Stream Sync", "Context Sync"}};

inline bool IsDriverCall(std::string_view name) {
  return !name.starts_with("cuda") && !name.starts_with("__cuda") && !name.starts_with("hip");
}

}  // namespace klt::viewer
