#pragma once

#include <string>
#include <string_view>

#include "proto/failure.h"

namespace klt::agent {

// Running a launch a second time cannot be shown to be safe. The reason follows "no kernel is
// replayed if".
struct NotRepeatable : Failure {
  explicit NotRepeatable(const std::string& reason) : Failure(notice::kNoCheckpoint, reason) {}
};

// The reasons that mark a kernel as one that may talk to other GPUs or processes.
inline constexpr const char* kUsesPeerMemory = "it uses another GPU's memory";
inline constexpr const char* kReachesExportedMemory =
    "it can reach memory that another process or device can write";

inline bool InvolvesPeers(std::string_view reason) {
  return reason == kUsesPeerMemory || reason == kReachesExportedMemory;
}

}  // namespace klt::agent
