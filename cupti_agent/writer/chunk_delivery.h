#pragma once

#include <atomic>
#include <cstdint>
#include <future>
#include <memory>
#include <optional>
#include <string_view>

#include "cupti_agent/writer/disk_thread.h"
#include "cupti_agent/writer/output_file.h"
#include "proto/chunk_builder.h"

namespace klt::agent {

// Gets a recording's chunks into its file, whatever the disk does, or else accounts for them.
//
// While the program runs, a slow or full disk is waited for, and the sources count what their
// queues drop. Once the program waits too, the rest is given up in time to count it and to close
// the file with a chunk that has the count.
class ChunkDelivery {
 public:
  // From BeginEnding until IsOverdue, unless the disk is quick and there is much to encode.
  static constexpr int64_t kLongestEndingNs = 9'300'000'000;

  ChunkDelivery(std::unique_ptr<OutputFile> file, uint64_t run_id);

  // Any thread may call these four. Only the first call of BeginEnding counts; each returns its
  // time.
  OutputFile& file() { return *file_; }
  int64_t BeginEnding();
  // Whether the program has waited long enough for End to return.
  bool IsOverdue() const;
  int64_t disk_wait_ns() const { return disk_wait_ns_; }

  // The output of `builder`, to which the other calls refer as well.
  ClockSnapshot ReadClock();
  void Write(std::string_view chunk, ChunkBuilder& builder);

  // To be called each time that the sources have handed their counts of losses over.
  void CheckLosses(ChunkBuilder& builder);

  struct Outcome {
    std::optional<Notice> problem{};  // Why the trace is incomplete.
    bool is_stalled = false;          // A write has not returned, so this object must be leaked.
  };
  // Writes the recording's last chunk.
  Outcome End(ChunkBuilder& builder);

 private:
  // How far the file goes.
  struct Progress {
    uint64_t chunks = 0;
    uint64_t records = 0;
    std::optional<ClockSnapshot> clock{};
  };
  // From a failed write until the losses that it can have caused are known.
  struct Outage {
    int error = 0;
    uint64_t dropped_before = 0;
    bool is_over = false;
  };
  enum class Stage { kRunning, kLastChunk, kClosingChunk };

  bool HasWaited(int64_t patience_ns) const;
  bool AwaitAppend(int64_t patience_ns);
  void NoteFailedWrite(ChunkBuilder& builder);
  Outcome CloseAfterGivingUp(ChunkBuilder& builder);
  Notice Explain(uint64_t unwritten_records, bool is_stalled) const;

  const std::unique_ptr<OutputFile> file_;
  const uint64_t run_id_;
  std::atomic<int64_t> ending_since_ns_ = 0;
  std::atomic<int64_t> disk_wait_ns_ = 0;  // Since then.
  std::atomic<int64_t> latest_chunk_ns_ = 0;

  Stage stage_ = Stage::kRunning;
  ClockSnapshot latest_clock_;
  Progress written_;
  Progress appending_;       // What `written_` becomes if `append_` succeeds.
  std::future<int> append_;  // Valid until its result is in `error_`.
  int error_ = 0;
  bool has_given_up_ = false;
  bool is_last_chunk_in_hand_ = false;
  std::optional<Outage> outage_;
  bool has_told_of_outage_ = false;
  std::optional<Notice> loss_in_outage_;
  DiskThread disk_;
};

}  // namespace klt::agent
