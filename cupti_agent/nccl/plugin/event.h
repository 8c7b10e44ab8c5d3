#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace klt::agent {

// The start of NCCL's description of an event, as it is for a collective. Version 4 has a type of
// one byte and then padding. Version 5 has one of eight bytes, whose lowest is the same.
struct NcclEvent {
  uint8_t type = 0;
  void* parent = nullptr;
  int rank = 0;
  uint64_t sequence = 0;
  const char* function = nullptr;
  const void* source = nullptr;
  void* destination = nullptr;
  size_t count = 0;
  int root = 0;
  const char* element_type = nullptr;
  uint8_t channels = 0;
  uint8_t warps = 0;
  const char* algorithm = nullptr;
  const char* protocol = nullptr;
};
static_assert(std::endian::native == std::endian::little);

}  // namespace klt::agent
