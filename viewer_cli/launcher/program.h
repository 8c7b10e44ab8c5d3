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

struct ProgramEnd {
  int status = 0;                // As a shell gives it: 128 plus the signal if it was killed.
  bool was_interrupted = false;  // It was killed, or a signal asked it or the launcher to end.
};

// Runs the program with these variables added, and passes signals on to it.
absl::StatusOr<ProgramEnd> RunProgram(const std::vector<std::string>& command,
                                      const std::map<std::string, std::string>& variables);

}  // namespace klt::viewer
