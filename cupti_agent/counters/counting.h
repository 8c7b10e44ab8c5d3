#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "common/options/record_options.h"
#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/tracing/activity_tracer.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// The parts of a recording that taking counters needs. They outlive the Counting.
struct RecordingParts {
  CudaAccess& cuda;
  Subscription& subscription;
  ActivityTracer& tracer;
  TraceWriter& writer;
  const std::atomic<bool>& is_paused;  // What runs meanwhile is neither measured nor counted.
  const std::atomic<bool>& is_paused_work_running;  // It was submitted before the pause.
  // Makes the recording end before the exit handlers that exist now. CUPTI's collectors register
  // theirs as they are first used, and crash when they are called after them.
  std::function<void()> end_before_exit_handlers;
};

// One way to take hardware counters: by replay, in passes over the program's own launches, or by
// sampling.
class Counting {
 public:
  // Null if the options ask for none. Adds its handlers to the subscription.
  static std::unique_ptr<Counting> For(const RecordOptions& options, const RecordingParts& parts);

  virtual ~Counting() = default;

  // Whether the writer has been given all that was measured until then. Never waits.
  virtual bool HasPostedUpTo(int64_t /*time_ns*/) { return true; }

  // Begins nothing more, and ends or waits for what is under way. Returns false if it gave up
  // waiting: the recording's parts are then still in use, and must be leaked.
  virtual bool Stop() = 0;

  // After Stop: writes what is incomplete, and says why counters that were asked for are missing.
  virtual std::vector<Notice> Conclude() = 0;
};

}  // namespace klt::agent
