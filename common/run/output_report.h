// How an agent tells `record` of trouble with its file, which that file may be unable to hold.
#pragma once

#include <cstdint>
#include <vector>

#include "common/run/control_socket.h"
#include "proto/events.h"

namespace klt {

struct OutputReport {
  uint32_t pid = 0;
  int64_t exit_delay_ns = 0;  // How long the process's end waited for the disk.
  Notice problem{};           // Its code is empty if there is none.
};

// Never waits. Returns false if no launcher took it.
bool SendToLauncher(uint64_t run_id, const OutputReport& report);

// The launcher's end. The kernel keeps the first ten reports at least, and an agent prints a report
// that was not taken.
class OutputReportInbox {
 public:
  explicit OutputReportInbox(uint64_t run_id);

  // Those since the last call, oldest first.
  std::vector<OutputReport> Take() const;

 private:
  ControlSocket socket_;
};

}  // namespace klt
