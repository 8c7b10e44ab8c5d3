#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "common/options/record_options.h"
#include "cupti_agent/entry/cuda_recording.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// One recording: its file, NVTX from the start, and CUDA once that is attached.
class Session {
 public:
  enum class Owner {
    kLauncher,     // `kernelight record` joins our part file and sums up.
    kEnvironment,  // LD_PRELOAD or the injection variables, with nobody waiting.
    kProgram,      // kernelight_start.
  };

  // What the processes that are recorded together share.
  struct Run {
    uint64_t id = 0;
    int64_t start_ns = 0;
  };

  // `output` is a pattern of -o, or the launcher's path. Throws Failure.
  Session(RecordOptions options, const std::string& output, Owner owner, Run run);

  Owner owner() const { return owner_; }
  const RecordOptions& options() const { return options_; }

  // `cuda` may be null. Throws Failure, after which the session goes on with NVTX alone.
  void AttachCuda(std::unique_ptr<CudaRecording> cuda);
  TraceWriter& writer() { return *writer_; }

  struct Outcome {
    bool may_destroy = false;  // False while some thread is stuck inside this session.
    std::optional<Notice> write_failure{};
    bool is_writer_stuck = false;
  };
  Outcome End(Ending ending);

  // In a forked child, which must not keep the parent's lock and socket alive.
  void CloseDescriptorsAfterFork();

 private:
  const RecordOptions options_;
  const Owner owner_;
  // Declared before the writer, whose thread uses them.
  std::unique_ptr<CudaRecording> cuda_;
  std::unique_ptr<CaptureSwitch> capture_;
  std::unique_ptr<TraceWriter> writer_;
  // Shared with a thread that is inside an NVTX call as the session ends.
  std::shared_ptr<WindowSchedule> schedule_;
};

}  // namespace klt::agent
