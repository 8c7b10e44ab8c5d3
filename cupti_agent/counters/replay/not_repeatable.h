#pragma once

#include <string>

#include "common/base/failure.h"

namespace klt::agent {

// Running a launch a second time cannot be shown to be safe. The reason follows "because".
struct NotRepeatable : Failure {
  explicit NotRepeatable(const std::string& reason) : Failure(notice::kNoCheckpoint, reason) {}
};

}  // namespace klt::agent
