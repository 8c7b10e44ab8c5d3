// How the plugin reports to the agent, which sets these before NCCL can call it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace klt::agent {

// NCCL's names, any of which may be null.
struct NcclChoice {
  const char* function;
  size_t count;
  const char* type;
  const char* algorithm;
  const char* protocol;
};

struct NcclHooks {
  void (*on_communicator)(uint64_t id, int ranks, int rank) noexcept;
  void (*on_choice)(uint64_t communicator, const NcclChoice& choice) noexcept;
};

inline constexpr const char* kNcclHooksSymbol = "kernelight_nccl_hooks";

}  // namespace klt::agent
