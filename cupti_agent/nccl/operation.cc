#include "cupti_agent/nccl/operation.h"

#include <algorithm>
#include <array>
#include <vector>

#include "proto/slice_kinds.h"

namespace klt::agent {
namespace {

// The size of the whole buffer, as nccl-tests has it.
std::optional<uint64_t> WholeBytes(const NcclOperation& operation) {
  constexpr auto kInParts = std::to_array<std::string_view>(
      {"AllGather", "ReduceScatter", "AlltoAll", "Gather", "Scatter"});
  if (std::ranges::count(kInParts, operation.name) == 0) return operation.bytes;
  return operation.ranks ? std::optional(operation.bytes * *operation.ranks) : std::nullopt;
}

}  // namespace

void WriteOperation(const NcclOperation& operation, const NcclEntry& entry, ChunkBuilder& builder) {
  std::vector<Argument> arguments;
  const auto add = [&](std::string_view name, std::optional<uint64_t> value,
                       ArgumentType type = ArgumentType::kUnsigned) {
    if (value) arguments.push_back({name, type, *value});
  };
  const auto add_text = [&](std::string_view name, const std::string& text) {
    if (!text.empty()) arguments.push_back({name, ArgumentType::kText, 0, text});
  };
  add(slice::kBytes, WholeBytes(operation), ArgumentType::kBytes);
  add(slice::kCommunicator, operation.communicator, ArgumentType::kAddress);
  add(slice::kRanks, operation.ranks);
  add(slice::kRank, operation.rank);
  add(slice::kPeer, operation.peer);
  add(slice::kSequence, operation.sequence);
  if (operation.calls > 1) add(slice::kOperations, operation.calls);
  add_text(slice::kAlgorithm, operation.method.algorithm);
  add_text(slice::kProtocol, operation.method.protocol);
  if (entry.graph_node != 0) add(slice::kGraphNode, entry.graph_node);
  builder.Add(SliceEvent{.track = {.kind = slice::kCollective, .thread = entry.thread},
                         .time = {entry.time_ns, entry.time_ns},
                         .name = operation.name,
                         .arguments = arguments,
                         .python_stack = entry.python_stack});
}

}  // namespace klt::agent
