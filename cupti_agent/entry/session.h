#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "cupti_agent/entry/cuda_recording.h"
#include "cupti_agent/writer/trace_writer.h"
#include "proto/record_options.h"

namespace klt::agent {

// One recording: its file, NVTX from the start, and CUDA once that is attached.
class Session {
 public:
  enum class Owner {
    kLauncher,     // `kernelight record` joins our part file and sums up.
    kEnvironment,  // LD_PRELOAD or the injection variables, with nobody waiting.
    kProgram,      // kernelight_start.
  };

  // `output` is the expanded path. Throws Failure.
  Session(RecordOptions options, const std::string& output, Owner owner, uint64_t run_id);

  Owner owner() const { return owner_; }

  // Throws Failure, after which the session goes on with NVTX alone.
  void AttachCuda(std::unique_ptr<CudaRecording> cuda);
  TraceWriter& writer() { return *writer_; }

  struct Outcome {
    bool may_destroy = false;  // False while some thread is stuck inside this session.
    std::optional<Notice> write_failure{};
  };
  Outcome End(Ending ending);

 private:
  const RecordOptions options_;
  const Owner owner_;
  std::unique_ptr<CudaRecording> cuda_;  // Declared first: the writer's thread uses it.
  std::unique_ptr<TraceWriter> writer_;
};

}  // namespace klt::agent
