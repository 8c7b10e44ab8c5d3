#pragma once

#include <absl/status/status.h>

#include <cstdint>
#include <string>
#include <vector>

namespace klt::viewer {

// The trace of one `record`: each process writes a part file beside it, and they are joined when
// the program ends. An older trace is replaced only then.
class RunOutput {
 public:
  RunOutput(std::string path, bool force);

  const std::string& path() const { return path_; }
  uint64_t run_id() const { return run_id_; }

  // Before the program starts, so that a long run is not made in vain.
  absl::Status CheckWritable() const;

  // In the order in which their processes began to record.
  std::vector<std::string> Parts() const;
  // Parts that a process still writes stay where they are; readers find them there.
  absl::Status JoinParts() const;
  void DiscardParts() const;

 private:
  const std::string path_;
  const bool force_;
  const uint64_t run_id_;
};

}  // namespace klt::viewer
