// The kinds of slices that the agent writes, and the words in them that readers look for. Traces
// carry these, so they never change.
#pragma once

#include <array>
#include <string_view>

namespace klt::slice {

inline constexpr std::string_view kMigration = "migration";
inline constexpr std::string_view kHostFunction = "host function";
inline constexpr std::string_view kDecompression = "decompression";
inline constexpr std::string_view kDeviceGraph = "device graph";
inline constexpr std::string_view kGreenContext = "green context";
inline constexpr std::string_view kThreadState = "thread state";
inline constexpr std::string_view kWorkerState = "worker state";

// The names of the slices of those two.
inline constexpr std::string_view kRunning = "running";
inline constexpr std::string_view kPreempted = "preempted";
inline constexpr std::string_view kBlocked = "blocked";
inline constexpr std::string_view kWaitingForGil = "waiting for the GIL";
inline constexpr std::string_view kCollectingGarbage = "collecting garbage";

// The names of migrations, which are those of Nsight Systems, in the order of its numbers.
inline constexpr std::array<std::string_view, 3> kMigrationNames = {
    "Unified Host-to-Device", "Unified Device-to-Host", "Unified Device-to-Device"};

// By the numbers that both CUPTI and Nsight Systems have for them.
inline constexpr std::array<std::string_view, 6> kMigrationCauses = {
    "unknown",  "prefetch call",  "page fault", "speculative prefetch",
    "eviction", "access counters"};

// Names of arguments.
inline constexpr std::string_view kBytes = "bytes";
inline constexpr std::string_view kAddress = "address";
inline constexpr std::string_view kCause = "cause";
inline constexpr std::string_view kSourceDevice = "source device";
inline constexpr std::string_view kSmCount = "SMs";
inline constexpr std::string_view kPayload = "payload";

// A thread hands an operation to NCCL. The slice has no length, and is named as NCCL's function is:
// "AllReduce". The slices of one group of calls have the same time, and the kernels that run them
// are the next that the thread launches. Arguments that are not known are left out.
inline constexpr std::string_view kCollective = "collective";
inline constexpr std::string_view kCommunicator = "communicator";   // NCCL's hash of it.
inline constexpr std::string_view kProcessGroup = "process group";  // In its place, in an import.
inline constexpr std::string_view kRanks = "ranks";                 // Of the communicator.
inline constexpr std::string_view kRank = "rank";                   // In it, as is the peer.
inline constexpr std::string_view kPeer = "peer";
// How many operations of this name came before it on the communicator, with the same peer.
inline constexpr std::string_view kSequence = "sequence";
inline constexpr std::string_view kOperations = "operations";  // That it stands for, if several.
inline constexpr std::string_view kAlgorithm = "algorithm";
inline constexpr std::string_view kProtocol = "protocol";
// It was captured, and runs whenever this node does.
inline constexpr std::string_view kGraphNode = "graph node";

}  // namespace klt::slice
