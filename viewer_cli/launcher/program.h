// Running the user's program with the agent injected.
#pragma once

#include <absl/status/statusor.h>

#include <map>
#include <string>
#include <vector>

namespace klt::viewer {

// libkernelight.so, in the lib folder beside this executable's bin, or beside the executable.
absl::StatusOr<std::string> FindAgent();

// Fails if another tool has claimed CUDA's injection variable.
absl::Status CheckNoOtherInjection();

// Runs the program with these variables added, passes signals on to it, and returns its status as
// a shell would: 128 plus the signal if it was killed.
absl::StatusOr<int> RunProgram(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables);

}  // namespace klt::viewer
