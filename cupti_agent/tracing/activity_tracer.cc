#include "cupti_agent/tracing/activity_tracer.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <thread>

#include "common/base/kernel_name.h"
#include "cupti_agent/tracing/buffer_pool.h"
#include "cupti_agent/writer/host.h"
#include "proto/versions.h"

namespace klt::agent {
namespace {

// On a busy GPU one flush closes a buffer and only the next finds it complete, so a chunk needs
// two.
constexpr int64_t kFlushIntervalNs = 250'000'000;
// Most buffers are back by then, and need not be looked into.
constexpr int64_t kHeldAfterNs = 750'000'000;
constexpr int64_t kPatienceAfterOffNs = 100'000'000;
constexpr int64_t kPatienceForLockNs = 1'000'000'000;

// CUPTI's buffer callbacks take no user pointer, and can come after a recording has ended. So
// their state belongs to the process, and is leaked.
struct CallbackState {
  BufferPool pool;
  std::atomic<const CuptiLibrary*> cupti = nullptr;
  std::atomic<uint64_t> backlog_drops = 0;
};

CallbackState& State() {
  static auto* const state = new CallbackState;
  return *state;
}

void LendBuffer(uint8_t** memory, size_t* size, size_t* max_records) noexcept {
  // Never declined for being over budget: a null buffer crashes CUPTI before 12.9.
  std::span<uint8_t> buffer;
  Guarded([&] { buffer = State().pool.Lend(); });
  *memory = buffer.data();
  *size = buffer.size();
  *max_records = 0;
}

void TakeBufferBack(CUcontext, uint32_t, uint8_t* memory, size_t, size_t filled_size) noexcept {
  Guarded([filled = std::span(memory, filled_size)] {
    CallbackState& state = State();
    const std::optional<BufferPool::Buffer> refused = state.pool.Complete(filled);
    if (!refused) return;
    state.backlog_drops += CountRecords(*state.cupti, filled);
    state.pool.Recycle(*refused);
  });
}

std::atomic<void (*)(int64_t) noexcept> visit_clock = nullptr;

uint64_t ReadTimestamp() noexcept {
  const int64_t now_ns = NowNs();
  if (const auto visit = visit_clock.load(std::memory_order_relaxed)) visit(now_ns);
  return now_ns;
}

void Pause() { std::this_thread::sleep_for(std::chrono::milliseconds(1)); }

std::string FirstKernelOf(const HeldRecords::Survey& survey) {
  if (survey.first_kernel.empty()) return "";
  return " The first unfinished kernel was '" + FunctionName(survey.first_kernel) + "'.";
}

std::optional<Notice> NoticeOfUnfinishedWork(const HeldRecords::Survey& survey) {
  if (!survey.oldest_unfinished) return std::nullopt;
  return Notice{notice::kWorkOverdue,
                "the trace lacks at least " + std::to_string(survey.unfinished) +
                    " of the launches and copies. When it was last written, they had not ended or "
                    "were queued behind unfinished work." +
                    FirstKernelOf(survey)};
}

Notice NoticeOfGivenUpWork(const HeldRecords::Survey& survey) {
  return {notice::kWorkOverdue,
          "GPU work that did not end held the records of later launches back, so they were forced "
          "out. What was still in flight has no times." +
              FirstKernelOf(survey) +
              " If the work is slow rather than endless, raise --flush-timeout, or give it 0."};
}

}  // namespace

ActivityTracer::ActivityTracer(CudaAccess& cuda, const TraceOptions& options)
    : cuda_(cuda),
      traces_whole_graphs_(options.whole_graphs),
      expects_kernels_(options.gpu_work),
      switches_(cuda, options),
      decoder_(cuda),
      held_(cuda, State().pool),
      stall_(options.flush_timeout_ns) {}

void ActivityTracer::OnClock(void (*visit)(int64_t) noexcept) { visit_clock = visit; }

void ActivityTracer::Prepare() {
  const CuptiLibrary& cupti = cuda_.cupti;
  CallbackState& state = State();
  state.cupti = &cupti;

  // Both must be chosen before any record kind is enabled.
  cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cupti.ActivityRegisterTimestampCallback(&ReadTimestamp);
  // Otherwise CUPTI zeroes each buffer once more, on the program's thread.
  uint8_t is_zeroed = 1;
  size_t size = sizeof(is_zeroed);
  cupti.ActivitySetAttribute.Try(CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER, &size, &is_zeroed);
  cupti.ActivityRegisterCallbacks(&LendBuffer, &TakeBufferBack);
  // What an earlier recording left behind, which must neither be written nor waited for.
  if (state.pool.CountLoans() > 0) ForceFlush(MarkRecords());
  for (const BufferPool::Buffer& buffer : state.pool.TakeCompleted()) state.pool.Recycle(buffer);
  state.backlog_drops = 0;
  // From the start: CUPTI 13.0 crashes on a graph that was made while this kind was off. It also
  // turns the records of a graph's nodes off.
  if (traces_whole_graphs_) cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

void ActivityTracer::TurnOn() {
  const std::lock_guard lock(flush_mutex_);
  if (finished_) return;
  switches_.TurnOn();
  is_on_ = true;
  if (!is_work_suspended_) return;
  for (const CUpti_ActivityKind kind : kKindsOfGpuWork) cuda_.cupti.ActivityDisable(kind);
}

void ActivityTracer::TurnOff() {
  const std::lock_guard lock(flush_mutex_);
  if (!finished_) switches_.TurnOff();
  is_on_ = false;
}

// All records of GPU work go off, not only those of kernels. CUPTI 13.0 never completes the record
// of a launch that it replays, nor that of a large memset while kernel records are off.
void ActivityTracer::SuspendWorkRecords() {
  const std::lock_guard lock(flush_mutex_);
  SuspendWhileLocked();
}

void ActivityTracer::ResumeWorkRecords() {
  const std::lock_guard lock(flush_mutex_);
  ResumeWhileLocked();
}

void ActivityTracer::SuspendWhileLocked() {
  if (finished_ || is_work_suspended_) return;
  Flush(0);
  is_work_suspended_ = true;  // First, so that a failure is undone too.
  expects_kernels_ = false;
  if (!is_on_) return;
  for (const CUpti_ActivityKind kind : kKindsOfGpuWork) cuda_.cupti.ActivityDisable(kind);
}

void ActivityTracer::ResumeWhileLocked() {
  if (!std::exchange(is_work_suspended_, false) || !is_on_ || finished_) return;
  for (const CUpti_ActivityKind kind : kKindsOfGpuWork) cuda_.cupti.ActivityEnable.Tolerate(kind);
}

uint64_t ActivityTracer::MarkRecords() { return State().pool.next_loan(); }

// Returns false once the buffers from before `mark` have all come back.
bool ActivityTracer::FlushUnlessDelivered(uint64_t mark) {
  const std::unique_lock lock(flush_mutex_, std::try_to_lock);
  return !lock || (Flush(0) && State().pool.CountLoans(mark) > 0);
}

ActivityTracer::WorkProgress::WorkProgress(ActivityTracer& tracer)
    : tracer_(tracer),
      mark_(MarkRecords()),
      held_(tracer.cuda_, State().pool),
      next_look_ns_(NowNs() + kFlushIntervalNs) {}

bool ActivityTracer::WorkProgress::HasMoved() {
  if (NowNs() < next_look_ns_) return false;
  next_look_ns_ = NowNs() + kFlushIntervalNs;
  tracer_.FlushUnlessDelivered(mark_);
  const auto reached = held_.Inspect(State().pool.Loans(mark_)).oldest_unfinished;
  return std::exchange(position_, reached) != reached;
}

void ActivityTracer::AwaitWork(int64_t patience_ns, bool renews) {
  last_mark_ = MarkRecords();
  int64_t deadline_ns = NowNs() + patience_ns;
  WorkProgress progress(*this);
  for (; FlushUnlessDelivered(last_mark_) && NowNs() < deadline_ns; Pause()) {
    if (renews && progress.HasMoved()) deadline_ns = NowNs() + patience_ns;
  }
}

void ActivityTracer::End(bool turns_off) {
  // A replay whose kernel hangs keeps the lock for ever.
  int64_t deadline_ns = NowNs() + kPatienceForLockNs;
  std::unique_lock lock(flush_mutex_, std::defer_lock);
  while (!lock.try_lock() && NowNs() < deadline_ns) Pause();
  if (lock) {
    if (turns_off && !finished_) {
      switches_.TurnOff();
      // Other threads are in the middle of records, which a forced flush would take from them.
      const uint64_t mark = MarkRecords();
      deadline_ns = NowNs() + kPatienceAfterOffNs;
      while (Flush(0) && State().pool.CountLoans(mark) > 0 && NowNs() < deadline_ns) {
        Pause();
      }
    }
    kept_buffers_ += ForceFlush(last_mark_);
  }
  missed_last_flush_ = !lock;
  finished_ = true;
}

void ActivityTracer::TurnOffAfterDrain() {
  const std::unique_lock lock(flush_mutex_, std::try_to_lock);
  if (!lock) return;
  switches_.TurnOff();
  if (traces_whole_graphs_) cuda_.cupti.ActivityDisable.Tolerate(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

ActivityTracer::ReplayScope::ReplayScope(ActivityTracer& tracer, uint64_t correlation)
    : tracer_(tracer), lock_(tracer.flush_mutex_), correlation_(correlation) {
  tracer_.Flush(0);
}

void ActivityTracer::ReplayScope::BeginOwnWork(uint32_t context) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.own_work_.Begin(context, CurrentThreadId(), correlation_, NowNs());
}

void ActivityTracer::ReplayScope::EndOwnWork() {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.own_work_.End(NowNs());
}

void ActivityTracer::ReplayScope::RememberKernel(uint64_t graph_node) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.launches_to_remember_.emplace_back(correlation_, graph_node);
}

void ActivityTracer::ReplayScope::AddUnseenLaunch(RecordDecoder::LaunchId earlier,
                                                  const StreamWork& work) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.unseen_launches_.emplace_back(earlier, work);
}

ActivityTracer::ReplayScope::~ReplayScope() {
  tracer_.ResumeWhileLocked();
  tracer_.Flush(0);
}

// The caller holds flush_mutex_. Without a flag, only buffers whose records are complete come back.
bool ActivityTracer::Flush(uint32_t flags) {
  if (finished_) return false;
  const bool has_flushed = cuda_.cupti.ActivityFlushAll.Tolerate(flags);
  State().pool.StartSmall();
  size_t dropped = 0;
  if (cuda_.cupti.ActivityGetNumDroppedRecords.Try(nullptr, 0U, &dropped) == CUPTI_SUCCESS) {
    dropped_by_cupti_ += dropped;
  } else {
    ++failed_drop_queries_;
  }
  return has_flushed;
}

// The caller holds flush_mutex_. Returns how many buffers from before `mark` even this did not
// bring back. The mark must be old, since one that a thread has only just taken may stay out.
size_t ActivityTracer::ForceFlush(uint64_t mark) {
  BufferPool& pool = State().pool;
  pool.SetForcing(true);
  const bool has_flushed = Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  pool.SetForcing(false);
  return has_flushed ? pool.WriteOff(mark) : 0;
}

// Nothing if CUPTI cannot be flushed now.
std::optional<ActivityTracer::Flushed> ActivityTracer::FlushAndInspect(uint64_t awaited_mark,
                                                                       bool is_due) {
  const std::unique_lock lock(flush_mutex_, std::try_to_lock);
  if (!lock || !Flush(0)) return std::nullopt;
  BufferPool& pool = State().pool;
  const std::vector<BufferPool::Loan> loans =
      pool.Loans(awaited_mark, is_due ? NowNs() - kHeldAfterNs : 0);
  Flushed flushed{.survey = held_.Inspect(loans)};
  if (flushed.survey.has_records_to_take) Flush(0);
  flushed.was_forced = std::exchange(must_give_up_, false) ||
                       (is_due && stall_.IsOverdue(flushed.survey, held_, NowNs()));
  if (flushed.was_forced) kept_buffers_ += ForceFlush(loans.empty() ? 0 : loans.front().number + 1);
  flushed.has_delivered = pool.CountLoans(awaited_mark) == 0;
  return flushed;
}

bool ActivityTracer::Collect(ChunkBuilder& builder, EventSource::Occasion occasion,
                             CallWatcher* watcher, std::optional<uint64_t> awaited_mark) {
  Description& description = builder.description();
  // CUPTI's own flush period delivers only full buffers, which a killed program would lose.
  const bool is_due = occasion == EventSource::Occasion::kChunkEnd || NowNs() >= next_flush_ns_;
  if (is_due) next_flush_ns_ = NowNs() + kFlushIntervalNs;
  const bool had_finished = finished_;
  const std::optional<Flushed> flushed =
      is_due || awaited_mark ? FlushAndInspect(awaited_mark.value_or(0), is_due) : std::nullopt;
  const uint64_t unfinished =
      DecodeRecords(flushed && flushed->survey.has_records_to_take, builder, watcher);
  description.CountLoss(loss::kUnfinishedRecords, unfinished);
  if (flushed && flushed->was_forced) {
    description.SetInterimNotice(std::nullopt);
    if (unfinished > 0 && !std::exchange(has_reported_overdue_, true)) {
      Report(builder, NoticeOfGivenUpWork(flushed->survey));
    }
  } else if (flushed) {
    description.SetInterimNotice(NoticeOfUnfinishedWork(flushed->survey));
  }
  if (watcher != nullptr) watcher->WriteTo(builder, decoder_);
  description.CountLoss(loss::kBacklog, State().backlog_drops.exchange(0));
  description.CountLoss(loss::kCuptiDropped, dropped_by_cupti_.exchange(0));
  description.CountLoss(loss::kDropCountUnknown, failed_drop_queries_.exchange(0));
  DescribeNewDevices(builder);
  for (const Failure& failure : cuda_.cupti.TakeToleratedFailures()) {
    Report(builder,
           {failure.code(), std::string("the trace may lack something: ") + failure.what()});
  }
  if (occasion == EventSource::Occasion::kFinalChunk) {
    description.SetInterimNotice(std::nullopt);
    ReportWhatIsMissing(builder);
  }
  return had_finished || (flushed && flushed->has_delivered);
}

// Returns how many records a forced flush took before their work had ended.
uint64_t ActivityTracer::DecodeRecords(bool takes_held, ChunkBuilder& builder,
                                       CallWatcher* watcher) {
  BufferPool& pool = State().pool;
  OwnWork own;
  std::optional<CorrelationSpans> inside;
  // After the records are known, so that these know every call whose work they hold.
  const auto learn_what_to_keep = [&] {
    if (watcher != nullptr) inside = watcher->Inside();
    const std::lock_guard lock(replays_mutex_);
    for (const auto& each : std::exchange(launches_to_remember_, {})) decoder_.Remember(each);
    own = own_work_;
  };
  uint64_t unfinished = 0;
  bool was_forced = false;
  const auto decode = [&](std::span<uint8_t> records, const RecordDecoder::Filter& is_wanted) {
    return decoder_.Decode(records, is_wanted, inside ? &*inside : nullptr, own,
                           was_forced ? &unfinished : nullptr, builder);
  };
  if (takes_held) {
    learn_what_to_keep();
    held_.TakeFinished(decode);
  }

  std::unique_lock replays_lock(replays_mutex_);
  const auto unseen_launches = std::exchange(unseen_launches_, {});
  replays_lock.unlock();
  const std::vector<BufferPool::Buffer> buffers = pool.TakeCompleted();
  if (!buffers.empty()) learn_what_to_keep();
  for (const BufferPool::Buffer& buffer : buffers) {
    was_forced = buffer.was_forced;
    const bool is_whole = held_.TakeRest(buffer, decode);
    if (!is_whole && was_forced) ++unfinished;  // A thread was writing the last record.
    if (!is_whole && !was_forced) builder.description().CountLoss(loss::kBrokenBuffers, 1);
    pool.Recycle(buffer);
  }
  for (const auto& [earlier, work] : unseen_launches) decoder_.AddLike(earlier, work, builder);
  return unfinished;
}

void ActivityTracer::ReportWhatIsMissing(ChunkBuilder& builder) {
  const uint64_t launches = decoder_.launches().LaunchesWithoutAnyKernel();
  const auto& losses = builder.description().losses();
  const bool has_lost_records =
      losses.contains(loss::kCuptiDropped.name) || losses.contains(loss::kBacklog.name);
  if (missed_last_flush_) {
    Report(builder, {notice::kWorkOverdue,
                     "a replay or a flush had not ended when the recording did, so the last "
                     "records are missing. If a replayed kernel hangs, leave it out with -k."});
  } else if (kept_buffers_ > 0) {
    Report(builder, {notice::kOtherProfiler,
                     "CUPTI never gave back " + std::to_string(kept_buffers_) +
                         " of its buffers, so records are missing. That happens when another "
                         "profiler in the process takes them over. Run without it."});
  } else if (launches > 0 && expects_kernels_ && !has_lost_records) {
    Report(builder,
           {notice::kNoKernelRecords,
            "the program launched kernels (" + std::to_string(launches) + "), but CUPTI " +
                CuptiVersionText(cuda_.cupti.version()) + " (" + cuda_.cupti.path() +
                ") recorded none. Unless they were only captured into a graph, it is too old for "
                "this GPU: set KERNELIGHT_CUPTI to a newer one."});
  }
}

// Here rather than in a callback, where calling the driver is not supported.
void ActivityTracer::DescribeNewDevices(ChunkBuilder& builder) {
  for (const uint32_t index : decoder_.devices()) {
    if (described_devices_.insert(index).second) {
      builder.description().SetDevice(cuda_.driver.Describe(index));
    }
  }
}

}  // namespace klt::agent
