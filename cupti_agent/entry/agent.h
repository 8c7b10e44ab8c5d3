#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "cupti_agent/entry/late_attach.h"
#include "cupti_agent/entry/session.h"

namespace klt::agent {

// When this process records: the one session, and what loading, fork and exit do to it.
class Agent {
 public:
  // Leaked, since the program may use CUDA and NVTX until its very end.
  static Agent& Get();

  // The library was injected or preloaded: record from the first CUDA or NVTX call on.
  void RecordWholeProcess();
  void OnCudaInitializing();
  // CUDA will load that tool, which takes CUPTI whether or not we have it by then.
  void YieldTo(std::string library) { other_injection_ = std::move(library); }

  // Both return nothing or false if there is nothing for them to do, and throw Failure. The first
  // gives the path of the trace.
  std::optional<std::string> StartForProgram(std::string_view options);
  bool StopForProgram();
  bool IsRecording();

  // The exit handler, which may run many times.
  void OnExit();

 private:
  Agent() = default;
  void StartFromEnvironment();
  std::string OutputFromEnvironment(const std::string& pattern) const;
  bool EndForExit();  // False if the writer never got the last records.
  void EndForExitOnAnotherThread();
  static void OnForkInChild();

  // Held while a session starts or ends.
  std::mutex mutex_;
  std::unique_ptr<Session> session_;
  LateAttach late_attach_;
  std::atomic<bool> records_whole_process_ = false;
  // Whole-process recording starts once at most, and never in the child of a CUDA process.
  bool may_start_ = true;
  std::atomic<bool> cuda_seen_ = false;
  std::atomic<int64_t> ended_for_exit_ns_ = 0;  // 0 until then.
  std::atomic<uint32_t> exiting_thread_ = 0;    // The first to call exit.
  std::atomic<bool> is_exiting_from_signal_ = false;
  std::string other_injection_;
  std::string first_folder_;  // The working directory as the library loaded.
};

}  // namespace klt::agent
