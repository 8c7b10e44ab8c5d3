// What each kernel that communicates did: the slices of the thread that launched it, joined to it.
// This is of all that was loaded, whatever is selected.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

// One of the operations that a name such as "_allgather_base" or a kernel's holds: "AllGather", as
// NCCL spells it. Empty if it holds none.
std::string_view OperationIn(std::string_view name);

// The first message of a launch to or from another rank.
struct Message {
  uint32_t peer = 0;
  std::optional<uint64_t> sequence{};
};

// The texts point into the trace. What the trace does not tell is missing or empty.
struct Collective {
  uint32_t process = 0;
  uint32_t work = kNoEvent;  // Its kernel, unless that never ended or was not recorded.
  int64_t entered_ns = 0;    // When the CPU handed it over.
  uint32_t python_stack = 0;
  std::string_view operation{};
  std::optional<uint64_t> communicator{};
  std::string_view process_group{};
  std::optional<uint32_t> ranks{};
  std::optional<uint32_t> rank{};
  std::optional<uint64_t> bytes{};
  uint64_t operations = 1;
  std::optional<uint64_t> sequence{};  // For a graph's node, that of its capture.
  std::optional<Message> sent{};
  std::optional<Message> received{};
  std::string_view algorithm{};
  std::string_view protocol{};
  std::optional<uint32_t> replay{};  // Of a graph's node: how often it had run before.
};

// By kernel: whether it communicates.
std::vector<bool> FindCommunicationKernels(const Trace& trace);

// Those that ran by their start, and then those that did not by their entry.
std::vector<Collective> FindCollectives(const Model& model);

}  // namespace klt::viewer
