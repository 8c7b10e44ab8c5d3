// The ways of naming particular launches, beyond -k.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "proto/events.h"

namespace klt {

// Nsight Compute's CONTEXT:STREAM:[regex:]NAME:INVOCATION. An empty part matches everything.
struct KernelId {
  std::optional<uint64_t> context{};
  std::optional<uint64_t> stream{};
  std::string name{};        // A pattern of KernelFilter.
  std::string invocation{};  // One too, for the number in decimal. It counts from 1.

  // Throws Failure.
  static KernelId Parse(const std::string& text);
};

// A kernel as its launch call shows it. The symbol is hashed, since it can be longer than a
// variable may be.
struct LaunchKey {
  uint64_t symbol_hash = 0;
  Dim3 grid{};
  Dim3 block{};
  uint32_t dynamic_shared_bytes = 0;

  static uint64_t Hash(std::string_view symbol);
  std::strong_ordering operator<=>(const LaunchKey&) const = default;
};

// How the launcher hands the agent what --top chose.
struct PickedLaunch {
  LaunchKey key{};
  uint64_t earlier_launches = 0;  // With the same key.

  std::string Text() const;
  // Throws Failure.
  static PickedLaunch Parse(std::string_view text);
};

}  // namespace klt
