#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "proto/chunk_builder.h"

namespace klt::agent {

struct NcclMethod {
  std::string algorithm{};
  std::string protocol{};
};

// The calls of one name that a group makes on one communicator. slice_kinds.h explains the parts.
struct NcclOperation {
  std::string name{};
  std::optional<uint64_t> communicator{};
  std::optional<uint64_t> ranks{};
  std::optional<uint64_t> rank{};
  std::optional<uint64_t> peer{};
  std::optional<uint64_t> sequence{};
  uint64_t calls = 0;
  uint64_t first_bytes = 0;  // As NCCL counts them: for some operations, of one rank's part.
  uint64_t bytes = 0;        // Likewise, of all its calls.
  NcclMethod method{};
};

struct NcclEntry {
  uint32_t thread = 0;
  int64_t time_ns = 0;
  PythonStack python_stack{};
  uint64_t graph_node = 0;
};

void WriteOperation(const NcclOperation& operation, const NcclEntry& entry, ChunkBuilder& builder);

}  // namespace klt::agent
