#pragma once

#include <pthread.h>

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "cupti_agent/nccl/operation.h"
#include "cupti_agent/nccl/plugin/hooks.h"

namespace klt::agent {

class PythonRecorder;
class TraceWriter;

// Follows the program's calls of NCCL through the NVTX ranges that NCCL puts around them. It does
// so while nothing records too, so that all ranks number their operations alike. An operation is
// written as it is handed over, since a job that hangs never finishes it. Thread-safe.
class NcclCalls {
 public:
  // NVTX's callbacks take no user pointer, so there is one, and it is leaked.
  static NcclCalls& Get();

  struct Recording {
    TraceWriter* writer = nullptr;
    const std::atomic<bool>* is_paused = nullptr;
    PythonRecorder* python = nullptr;
  };
  // The recording before it is no longer used once this has returned.
  void Attach(Recording recording);

  // For the ranges of NCCL's domain. The result is the payload that one has as it ends.
  void Enter(std::string_view function, std::span<const Argument> payload);
  void NoteResult(std::span<const Argument> payload);
  void Leave();

  // On the thread that captures it.
  void AddCapturedNode(uint64_t node);
  void CopyNode(uint64_t original, uint64_t copy);

 private:
  using Operations = std::vector<std::shared_ptr<NcclOperation>>;

  struct Communicator {
    std::optional<uint64_t> ranks{};
    std::set<uint64_t> own_ranks{};  // Several where one process drives several GPUs.
    // By name and peer.
    std::map<std::pair<std::string, std::optional<uint64_t>>, uint64_t> calls{};
    std::map<std::pair<std::string, uint64_t>, NcclMethod> methods{};  // By name and bytes.
  };

  struct Caller {
    int open_ranges = 0;
    int open_groups = 0;
    Operations grouped{};
    Operations launching{};  // Until the call that handed them over returns.
  };

  NcclCalls() = default;
  static void OnCommunicator(uint64_t id, int ranks, int rank) noexcept;
  static void OnChoice(uint64_t communicator, const NcclChoice& choice) noexcept;

  // The caller of these holds mutex_.
  void AddCall(std::string_view name, uint64_t bytes, std::span<const Argument> payload,
               Caller& caller);
  void HandOver(Caller& caller);
  void AddNode(uint64_t node, const Operations& operations);
  void Post(const Operations& operations, const NcclEntry& entry);

  std::once_flag plugin_offer_;
  std::mutex mutex_;  // Taken before the locks of the writer and of Python's stacks.
  Recording recording_;
  std::map<uint64_t, Communicator> communicators_;
  std::map<pthread_t, Caller> callers_;
  std::map<uint64_t, Operations> nodes_;
};

}  // namespace klt::agent
