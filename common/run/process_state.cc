#include "common/run/process_state.h"

#include <sys/stat.h>

#include <fstream>
#include <string>

#include "common/base/text.h"

namespace klt {

std::optional<ProcessState> StateOfProcess(pid_t pid) {
  constexpr size_t kState = 0;
  constexpr size_t kParent = 1;
  constexpr size_t kStart = 19;
  std::string line;
  std::getline(std::ifstream("/proc/" + std::to_string(pid) + "/stat"), line, '\0');
  // The name before these fields may hold anything, parentheses too.
  const auto fields = SplitList(std::string_view(line).substr(line.rfind(')') + 1), " ");
  if (fields.size() <= kStart || fields[kState] == "Z") return std::nullopt;
  return ProcessState{static_cast<pid_t>(ParseCount(fields[kParent]).value_or(0)),
                      ParseCount(fields[kStart]).value_or(0)};
}

uint64_t PidNamespace() {
  struct stat status {};
  stat("/proc/self/ns/pid", &status);
  return status.st_ino;
}

}  // namespace klt
