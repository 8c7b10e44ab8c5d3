#include "cupti_agent/writer/chunk_delivery.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "common/run/output_report.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using namespace std::chrono_literals;

// The rest of the ending is for the write under way, the counting and the closing chunk.
constexpr int64_t kPatienceForEventsNs = 6'500'000'000;
constexpr int64_t kPatienceForClosingNs = 9'000'000'000;
constexpr int64_t kRetryIntervalNs = 500'000'000;
constexpr auto kDiskPollInterval = 20ms;

uint64_t DroppedFromQueues(const Description& description) {
  uint64_t dropped = 0;
  for (const LossKind& kind : {loss::kBacklog, loss::kNvtxDropped}) {
    const auto found = description.losses().find(kind.name);
    if (found != description.losses().end()) dropped += found->second;
  }
  return dropped;
}

}  // namespace

ChunkDelivery::ChunkDelivery(std::unique_ptr<OutputFile> file, uint64_t run_id)
    : file_(std::move(file)), run_id_(run_id), disk_(*file_) {}

int64_t ChunkDelivery::BeginEnding() {
  int64_t none = 0;
  ending_since_ns_.compare_exchange_strong(none, NowNs());
  return ending_since_ns_;
}

// The latest clock of a recording is its end. The wait for the disk is not the program's time, and
// the time whose events were given up must not read as idle.
ClockSnapshot ChunkDelivery::ReadClock() {
  if (stage_ == Stage::kClosingChunk && written_.clock) return *written_.clock;
  const int64_t end_ns = ending_since_ns_;
  const ClockSnapshot now = ReadClocks();
  const int64_t waited_ns = end_ns != 0 ? now.monotonic_ns - end_ns : 0;
  return latest_clock_ = {now.monotonic_ns - waited_ns, now.unix_ns - waited_ns};
}

// Going on without a chunk would orphan the events of later ones, which use its names.
void ChunkDelivery::Write(std::string_view chunk, ChunkBuilder& builder) {
  using Place = OutputFile::Place;
  const bool is_closing = stage_ == Stage::kClosingChunk;
  latest_chunk_ns_ = NowNs();
  is_last_chunk_in_hand_ = stage_ != Stage::kRunning;
  appending_ = {written_.chunks + 1, builder.records(), latest_clock_};
  while (true) {
    const bool is_last_try = HasWaited(0);
    append_ =
        disk_.Append(std::string(chunk), is_last_chunk_in_hand_ ? Place::kLast : Place::kInner);
    if (!AwaitAppend(is_closing ? kPatienceForClosingNs : kPatienceForEventsNs)) break;
    if (error_ == 0) return;
    if (is_last_try) break;
    NoteFailedWrite(builder);
    for (const int64_t retry_ns = NowNs() + kRetryIntervalNs;
         NowNs() < retry_ns && !HasWaited(0);) {
      std::this_thread::sleep_for(kDiskPollInterval);
    }
  }
  disk_.Interrupt();
  has_given_up_ = true;
  builder.DiscardEvents();
}

// Where most of the time goes into encoding, as on a busy host, the disk is no reason to give up.
bool ChunkDelivery::HasWaited(int64_t patience_ns) const {
  const int64_t since_ns = ending_since_ns_;
  return since_ns != 0 && NowNs() - since_ns >= patience_ns && disk_wait_ns_ >= patience_ns / 3;
}

bool ChunkDelivery::IsOverdue() const {
  const int64_t quiet_since_ns = std::max<int64_t>(ending_since_ns_, latest_chunk_ns_);
  return HasWaited(kLongestEndingNs) || NowNs() - quiet_since_ns >= kLongestEndingNs;
}

// Returns false if it is still under way.
bool ChunkDelivery::AwaitAppend(int64_t patience_ns) {
  while (append_.valid()) {
    const int64_t start_ns = NowNs();
    const bool is_ready = append_.wait_for(kDiskPollInterval) == std::future_status::ready;
    // A much longer wait is this thread's for a core.
    if (HasWaited(0)) disk_wait_ns_ += std::min(NowNs() - start_ns, 2 * kDiskPollInterval / 1ns);
    if (is_ready) {
      error_ = append_.get();
      if (error_ == 0) written_ = appending_;
    } else if (HasWaited(patience_ns)) {
      return false;
    }
  }
  return true;
}

void ChunkDelivery::NoteFailedWrite(ChunkBuilder& builder) {
  outage_ = {.error = error_,
             .dropped_before =
                 outage_ ? outage_->dropped_before : DroppedFromQueues(builder.description())};
  if (std::exchange(has_told_of_outage_, true)) return;
  const std::string message = CannotWriteMessage(TraceOfPart(file_->path()), error_);
  Say(message + " The program goes on, and the trace resumes once there is room.");
  // The process may be killed before it can say more.
  SendToLauncher(run_id_, {.pid = static_cast<uint32_t>(getpid()),
                           .problem = {notice::kOutputFailed, message}});
}

// A source that was asked before the write failed tells of its losses only the next time.
void ChunkDelivery::CheckLosses(ChunkBuilder& builder) {
  if (!outage_) return;
  if (!loss_in_outage_ && DroppedFromQueues(builder.description()) > outage_->dropped_before) {
    loss_in_outage_ = {notice::kOutputFailed,
                       "records were dropped while the disk took none: " +
                           CannotWriteMessage(TraceOfPart(file_->path()), outage_->error)};
    builder.description().AddNotice(*loss_in_outage_);
  }
  if (std::exchange(outage_->is_over, true)) outage_.reset();
}

ChunkDelivery::Outcome ChunkDelivery::End(ChunkBuilder& builder) {
  stage_ = Stage::kLastChunk;
  builder.Finish(/*is_complete=*/!loss_in_outage_);
  return has_given_up_ ? CloseAfterGivingUp(builder) : Outcome{loss_in_outage_};
}

ChunkDelivery::Outcome ChunkDelivery::CloseAfterGivingUp(ChunkBuilder& builder) {
  const bool is_stalled = !AwaitAppend(kPatienceForClosingNs);
  if (!is_stalled && error_ == 0 && is_last_chunk_in_hand_) return {loss_in_outage_};
  const uint64_t unwritten = builder.records() - written_.records;
  if (is_stalled) return {Explain(unwritten, is_stalled), is_stalled};

  std::optional<Notice> problem = unwritten > 0 ? Explain(unwritten, false) : loss_in_outage_;
  builder.description().CountLoss(loss::kUnwrittenRecords, unwritten);
  if (problem) builder.description().AddNotice(*problem);
  if (!problem) written_.clock.reset();
  stage_ = Stage::kClosingChunk;
  builder.FinishAfterDiscarding(written_.chunks, /*is_complete=*/!problem);
  // Without that chunk the file does not say what it lacks.
  if (append_.valid() || error_ != 0) problem = Explain(unwritten, append_.valid());
  return {problem, append_.valid()};
}

Notice ChunkDelivery::Explain(uint64_t unwritten_records, bool is_stalled) const {
  const std::string path = TraceOfPart(file_->path());
  const std::string loss = unwritten_records == 0
                               ? "its last chunk"
                               : (is_stalled ? "up to " : "") + std::to_string(unwritten_records) +
                                     " " + std::string(loss::kUnwrittenRecords.meaning);
  if (is_stalled) {
    return {notice::kOutputFailed, "gave up waiting for the disk, so " + path + " lacks " + loss +
                                       ". Record to a faster disk with -o."};
  }
  if (error_ == 0 || error_ == ECANCELED) {
    return {notice::kSlowDisk,
            "the disk is too slow, and the program's end waits 10 seconds at "
            "most, so " +
                path + " lacks " + loss + ". Record to a faster disk with -o."};
  }
  return {notice::kOutputFailed,
          CannotWriteMessage(path, error_) + " The trace lacks " + loss + "."};
}

}  // namespace klt::agent
