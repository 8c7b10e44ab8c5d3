// What can go wrong while recording, and what can be missing from a trace.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt {

// Values of Notice::code. Traces and JSON output carry them, so they never change.
namespace notice {

// These end the tracing of CUDA.
inline constexpr const char* kNoDriver = "no_driver";
inline constexpr const char* kNoCupti = "no_cupti";
inline constexpr const char* kCuptiVersion = "cupti_version";
inline constexpr const char* kOtherProfiler = "other_profiler";
inline constexpr const char* kTracingFailed = "tracing_failed";
inline constexpr const char* kBadOptions = "bad_options";
inline constexpr const char* kOutputFailed = "output_failed";

// After these, tracing goes on.
inline constexpr const char* kNoCounterPermission = "no_counter_permission";
inline constexpr const char* kCountersBusy = "counters_busy";
inline constexpr const char* kCountersFailed = "counters_failed";
inline constexpr const char* kUnknownMetric = "unknown_metric";
inline constexpr const char* kNoKernelMatched = "no_kernel_matched";
inline constexpr const char* kKernelsLeftOut = "kernels_left_out";
inline constexpr const char* kNoCheckpoint = "no_checkpoint";
inline constexpr const char* kPartOfSetMissing = "part_of_set_missing";
inline constexpr const char* kNoRepetition = "no_repetition";
inline constexpr const char* kPassesMissing = "passes_missing";
inline constexpr const char* kRunsDiffer = "runs_differ";
inline constexpr const char* kSamplesLost = "samples_lost";
inline constexpr const char* kWorkOverdue = "work_overdue";
inline constexpr const char* kNoKernelRecords = "no_kernel_records";
inline constexpr const char* kSlowDisk = "slow_disk";
inline constexpr const char* kWorkNotRecorded = "work_not_recorded";
inline constexpr const char* kNoPythonStacks = "no_python_stacks";
inline constexpr const char* kNoForwardLines = "no_forward_lines";
inline constexpr const char* kGraphsSampled = "graphs_sampled";
inline constexpr const char* kGraphHeld = "graph_held";

inline bool EndsTracing(std::string_view code) {
  return code == kNoDriver || code == kNoCupti || code == kCuptiVersion || code == kOtherProfiler ||
         code == kTracingFailed || code == kBadOptions || code == kOutputFailed;
}

// Whether a recording with these notices is incomplete because of its disk.
inline bool AnyBlamesDisk(const std::vector<Notice>& notices) {
  return std::any_of(notices.begin(), notices.end(), [](const Notice& each) {
    return each.code == kOutputFailed || each.code == kSlowDisk;
  });
}

}  // namespace notice

struct LossKind {
  std::string_view name;     // Stored in traces; never changes.
  std::string_view meaning;  // Follows a count.
};

namespace loss {

inline constexpr LossKind kCuptiDropped{"cupti_dropped_records", "records that CUPTI dropped"};
inline constexpr LossKind kDropCountUnknown{
    "drop_count_unknown", "times that CUPTI could not say whether it had dropped records"};
inline constexpr LossKind kBacklog{
    "backlog_dropped_records", "records dropped because the disk did not keep up with the program"};
inline constexpr LossKind kUnknownRecords{"unknown_records",
                                          "CUPTI records of a kind that this version cannot read"};
inline constexpr LossKind kBrokenBuffers{"broken_buffers",
                                         "CUPTI buffers that ended in an unreadable record"};
inline constexpr LossKind kNvtxDropped{
    "nvtx_dropped_ranges",
    "NVTX ranges dropped because too many were open or waiting for the disk"};
inline constexpr LossKind kNvtxUnmatched{"nvtx_unmatched_ends",
                                         "NVTX pops or ends without an open range"};
inline constexpr LossKind kNvtxUnread{
    "nvtx_unread_payloads",
    "NVTX payloads left out in whole or in part: deferred, too large, or unlike their schema"};
inline constexpr LossKind kUnwrittenChunks{"unwritten_chunks",
                                           "chunks that could not be written to the file"};
inline constexpr LossKind kUnwrittenRecords{
    "unwritten_records", "records in chunks that could not be written to the file"};
inline constexpr LossKind kSkippedPeerKernels{
    "skipped_peer_kernels",
    "launches not replayed because the kernel waits for other GPUs (NCCL, NVSHMEM)"};
inline constexpr LossKind kSkippedWaitingKernels{
    "skipped_waiting_kernels",
    "launches not measured because the kernel did not end while the program was held"};
inline constexpr LossKind kSkippedGraphLaunches{
    "skipped_graph_launches", "CUDA graph launches, whose kernels are traced but not replayed"};
inline constexpr LossKind kSkippedBusy{
    "skipped_busy_launches",
    "launches not measured because earlier GPU work, another thread's CUDA call or a stream "
    "capture had not ended"};
inline constexpr LossKind kFailedReplays{"failed_replays", "replays that gave no counters"};
inline constexpr LossKind kLaunchesInPasses{
    "launches_in_passes", "launches that ran during counter passes, and so were not traced"};
inline constexpr LossKind kDroppedSamples{
    "dropped_samples", "samples of counters that were overwritten before they could be read"};
inline constexpr LossKind kUnfinishedRecords{
    "unfinished_records", "records of work that was still running when they had to be written"};
inline constexpr LossKind kUnreadPythonStacks{
    "unread_python_stacks", "Python stacks left out because they could not be read safely"};

inline constexpr std::array kAll = {
    kCuptiDropped,       kDropCountUnknown,     kBacklog,
    kUnknownRecords,     kBrokenBuffers,        kNvtxDropped,
    kNvtxUnmatched,      kUnwrittenChunks,      kUnwrittenRecords,
    kSkippedPeerKernels, kSkippedGraphLaunches, kSkippedBusy,
    kFailedReplays,      kLaunchesInPasses,     kDroppedSamples,
    kUnfinishedRecords,  kNvtxUnread,           kSkippedWaitingKernels,
    kUnreadPythonStacks};

// The name itself for a kind that a later version added.
inline std::string_view Meaning(std::string_view name) {
  for (const LossKind& kind : kAll) {
    if (kind.name == name) return kind.meaning;
  }
  return name;
}

}  // namespace loss
}  // namespace klt
