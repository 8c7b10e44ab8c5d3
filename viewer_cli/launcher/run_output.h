#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

#include "common/run/name_claim.h"

namespace klt::viewer {

// The trace of one `record`: each process writes a part file beside it, and they are joined when
// the program ends. An older trace is replaced only then. No other run gets the name meanwhile.
class RunOutput {
 public:
  RunOutput(NameClaim claim, bool force);

  const std::string& path() const { return claim_.trace(); }
  const std::string& claim_file() const { return claim_.own_file(); }
  uint64_t run_id() const { return run_id_; }

  // Before the program starts, so that a long run is not made in vain.
  absl::Status CheckWritable() const;

  // In the order in which their processes began to record.
  std::vector<std::string> Parts() const;
  // Parts that a process may still write stay where they are, and so do those that are not copied
  // by the deadline, whose number it returns. Readers find both there. A failure leaves every chunk
  // in exactly one part, and an older trace as it was.
  absl::StatusOr<size_t> JoinParts(int64_t deadline_ns = INT64_MAX) const;
  void DiscardParts() const;

 private:
  NameClaim claim_;
  const bool force_;
  const uint64_t run_id_;
};

}  // namespace klt::viewer
