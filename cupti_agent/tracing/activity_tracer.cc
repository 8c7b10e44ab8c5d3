#include "cupti_agent/tracing/activity_tracer.h"

#include <chrono>
#include <optional>
#include <thread>

#include "cupti_agent/tracing/buffer_pool.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

// On a busy GPU one flush closes a buffer and only the next finds it complete, so a chunk needs
// two.
constexpr int64_t kFlushIntervalNs = 250'000'000;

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
  BufferPool::Buffer buffer;
  Guarded([&] { buffer = State().pool.Lend(); });
  *memory = buffer.data();
  *size = buffer.size();
  *max_records = 0;
}

void TakeBufferBack(CUcontext, uint32_t, uint8_t* memory, size_t, size_t filled_size) noexcept {
  Guarded([filled = BufferPool::Buffer(memory, filled_size)] {
    CallbackState& state = State();
    if (state.pool.Complete(filled)) return;
    state.backlog_drops += CountRecords(*state.cupti, filled);
    state.pool.Recycle(filled);
  });
}

uint64_t ReadTimestamp() noexcept { return NowNs(); }

}  // namespace

void ActivityTracer::Prepare() {
  const CuptiLibrary& cupti = cuda_.cupti;
  CallbackState& state = State();
  state.cupti = &cupti;
  // These came back after an earlier recording had ended.
  for (const BufferPool::Buffer buffer : state.pool.TakeCompleted()) state.pool.Recycle(buffer);
  state.backlog_drops = 0;

  // Both must be chosen before any record kind is enabled.
  cupti.SetThreadIdType(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM);
  cupti.ActivityRegisterTimestampCallback(&ReadTimestamp);
  cupti.ActivityRegisterCallbacks(&LendBuffer, &TakeBufferBack);
  // Now and for good: CUPTI 13.0 crashes on a graph that was made while this kind was off. It also
  // turns the records of a graph's nodes off.
  if (traces_whole_graphs_) cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
}

void ActivityTracer::TurnOn() {
  const std::lock_guard lock(flush_mutex_);
  if (finished_) return;
  switches_.TurnOn();
  is_on_ = true;
  if (are_kernels_suspended_) cuda_.cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
}

void ActivityTracer::TurnOff() {
  const std::lock_guard lock(flush_mutex_);
  if (!finished_) switches_.TurnOff();
  is_on_ = false;
}

void ActivityTracer::SuspendKernelRecords() {
  const std::lock_guard lock(flush_mutex_);
  if (finished_ || are_kernels_suspended_) return;
  Flush(0);
  if (is_on_) cuda_.cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  are_kernels_suspended_ = true;
}

void ActivityTracer::ResumeKernelRecords() {
  const std::lock_guard lock(flush_mutex_);
  if (std::exchange(are_kernels_suspended_, false) && is_on_ && !finished_) {
    Guarded([&] { cuda_.cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); });
  }
}

uint64_t ActivityTracer::MarkRecords() { return State().pool.next_loan(); }

bool ActivityTracer::HasDelivered(uint64_t mark) {
  const std::unique_lock lock(flush_mutex_, std::try_to_lock);
  if (!lock) return false;
  Flush(0);
  return finished_ || State().pool.CountLoans(mark) <= stuck_buffers_;
}

// The caller holds flush_mutex_.
void ActivityTracer::WaitForRecords(int64_t patience_ns) {
  const uint64_t mark = MarkRecords();
  const int64_t deadline_ns = NowNs() + patience_ns;
  Flush(0);
  while (!finished_ && State().pool.CountLoans(mark) > stuck_buffers_ && NowNs() < deadline_ns) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    Flush(0);
  }
}

// The caller holds flush_mutex_.
void ActivityTracer::Finish() {
  Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  finished_ = true;
}

void ActivityTracer::Drain(int64_t patience_ns) {
  const std::lock_guard lock(flush_mutex_);
  WaitForRecords(patience_ns);
  Finish();
}

void ActivityTracer::Stop(int64_t patience_ns) {
  const std::lock_guard lock(flush_mutex_);
  WaitForRecords(patience_ns);
  if (!finished_) switches_.TurnOff();
  Finish();
}

ActivityTracer::ReplayScope::ReplayScope(ActivityTracer& tracer)
    : tracer_(tracer), lock_(tracer.flush_mutex_) {
  tracer_.Flush(0);
  first_loan_ = State().pool.next_loan();
}

void ActivityTracer::ReplayScope::BeginOwnWork(uint32_t context) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.own_work_.Begin(context, CurrentThreadId(), NowNs());
}

void ActivityTracer::ReplayScope::EndOwnWork() {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.own_work_.End(NowNs());
}

void ActivityTracer::ReplayScope::StopKernelRecords() {
  if (has_stopped_kernels_ || tracer_.finished_) return;
  tracer_.Flush(0);
  tracer_.cuda_.cupti.ActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  has_stopped_kernels_ = true;
}

void ActivityTracer::ReplayScope::RememberKernelOf(uint64_t correlation) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.launches_to_remember_.push_back(correlation);
}

void ActivityTracer::ReplayScope::AddUnseenLaunch(uint64_t earlier_correlation,
                                                  const StreamWork& work) {
  const std::lock_guard lock(tracer_.replays_mutex_);
  tracer_.unseen_launches_.emplace_back(earlier_correlation, work);
}

ActivityTracer::ReplayScope::~ReplayScope() {
  if (has_stopped_kernels_ && !tracer_.finished_) {
    Guarded([&] { tracer_.cuda_.cupti.ActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL); });
  }
  tracer_.Flush(0);
  BufferPool& pool = State().pool;
  const size_t loans = pool.CountLoans();
  if (loans > pool.CountLoans(first_loan_)) ++tracer_.stuck_buffers_;
  if (loans > tracer_.stuck_buffers_) return;
  tracer_.Flush(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  tracer_.stuck_buffers_ = 0;
}

// The caller holds flush_mutex_. Without a flag, only buffers whose records are complete come back.
void ActivityTracer::Flush(uint32_t flags) {
  if (finished_) return;
  cuda_.cupti.ActivityFlushAll.Try(flags);
  size_t dropped = 0;
  if (cuda_.cupti.ActivityGetNumDroppedRecords.Try(nullptr, 0U, &dropped) == CUPTI_SUCCESS) {
    dropped_by_cupti_ += dropped;
  } else {
    ++failed_drop_queries_;
  }
}

void ActivityTracer::Collect(ChunkBuilder& builder, EventSource::Occasion occasion,
                             CallWatcher* watcher) {
  // CUPTI's own flush period delivers only full buffers, which a killed program would lose.
  if (occasion == EventSource::Occasion::kChunkEnd || NowNs() >= next_flush_ns_) {
    next_flush_ns_ = NowNs() + kFlushIntervalNs;
    if (const std::unique_lock lock(flush_mutex_, std::try_to_lock); lock) Flush(0);
  }
  CallbackState& state = State();
  std::unique_lock replays_lock(replays_mutex_);
  for (const uint64_t each : std::exchange(launches_to_remember_, {})) decoder_.Remember(each);
  const auto unseen_launches = std::exchange(unseen_launches_, {});
  const std::vector<BufferPool::Buffer> buffers = state.pool.TakeCompleted();
  const OwnWork own = buffers.empty() ? OwnWork() : own_work_;
  replays_lock.unlock();
  // After the buffers, so that it knows every call whose work they hold.
  std::optional<CorrelationSpans> inside;
  if (watcher != nullptr && !buffers.empty()) inside = watcher->Inside();
  for (const BufferPool::Buffer buffer : buffers) {
    decoder_.Decode(buffer, inside ? &*inside : nullptr, own, builder);
    state.pool.Recycle(buffer);
  }
  for (const auto& [earlier, work] : unseen_launches) decoder_.AddLike(earlier, work, builder);
  Description& description = builder.description();
  description.CountLoss(loss::kBacklog, state.backlog_drops.exchange(0));
  description.CountLoss(loss::kCuptiDropped, dropped_by_cupti_.exchange(0));
  description.CountLoss(loss::kDropCountUnknown, failed_drop_queries_.exchange(0));
  DescribeNewDevices(builder);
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
