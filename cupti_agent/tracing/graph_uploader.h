#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "cupti_agent/cupti/cuda_access.h"
#include "cupti_agent/cupti/subscription.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// A graph's first launch uploads it through its stream's queue of commands, and waits for the
// stream's earlier work if the queue is too short for that. Records of nodes make the upload
// several times as long. So a launch would wait that does not wait without a profiler, and for ever
// if the earlier work spins until the launch has returned. This uploads a large graph just before
// its first launch, through an empty stream. Thread-safe.
class GraphUploader {
 public:
  GraphUploader(const CudaAccess& cuda, Subscription& subscription, TraceWriter& writer);

  // For an executable graph of the agent's own. The program's are seen as they are made.
  void NoteInstance(CUgraph graph, CUgraphExec executable);

 private:
  void UploadIfNew(CUgraphExec executable, CUstream its_stream);
  bool StaysBusy(CUstream stream);

  const DriverLibrary& driver_;
  TraceWriter& writer_;
  // The program may launch many graphs behind one kernel, so for a while each vain wait halves the
  // next one.
  std::atomic<int64_t> halved_patience_ns_ = 0;
  std::atomic<int64_t> halved_until_ns_ = 0;
  std::once_flag has_told_;
  std::mutex mutex_;
  std::map<CUgraphExec, bool> not_uploaded_;  // With whether it allocates.
};

}  // namespace klt::agent
