#include "cupti_agent/tracing/nvtx_recorder.h"

#include <utility>

#include "cupti_agent/tracing/packed_arguments.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

constexpr size_t kMaxStartedRanges = 200'000;
constexpr size_t kMaxThreadNames = 4096;
// Of threads that began since the writer last came.
constexpr size_t kMaxWaitingLogs = 16'384;
// Every chunk lists the open ranges in case it is the last. Only the real last one lists them all.
constexpr size_t kOpenRangesPerChunk = 1024;

thread_local NvtxThreadLog* this_thread_log = nullptr;

void OnThreadEnd(void* log_pointer) {
  auto* log = static_cast<NvtxThreadLog*>(log_pointer);
  if (this_thread_log != log) return;  // Inherited across a fork.
  this_thread_log = nullptr;
  log->MarkThreadEnded();
}

bool IsNamedBy(std::string_view pattern, std::string_view name, std::string_view domain) {
  if (!pattern.starts_with(name)) return false;
  const std::string_view rest = pattern.substr(name.size());
  return rest.empty() || rest == "@*" || (rest.starts_with('@') && rest.substr(1) == domain);
}

}  // namespace

NvtxRecorder::NvtxRecorder() { pthread_key_create(&thread_end_key_, OnThreadEnd); }

NvtxNames& NvtxRecorder::Names() {
  static auto* const names = new NvtxNames;
  return *names;
}

void NvtxRecorder::ResetAfterFork() {
  // Built over the old one, whose locks may be held by threads that the child does not have.
  new (&Get()) NvtxRecorder;
  this_thread_log = nullptr;
}

void NvtxRecorder::StartRecording() {
  Names().RenewCategories();
  const std::lock_guard lock(mutex_);
  for (const auto& log : logs_) log->Skip();
  thread_names_changed_ = true;
  has_writer_ = true;
  latest_start_at_stop_ns_ = 0;
}

void NvtxRecorder::StopRecording() {
  const std::lock_guard lock(mutex_);
  keeps_names_ = false;
  for (std::atomic<uint32_t>& name : watched_names_) name = 0;
  watchers_ = {};
  latest_start_at_stop_ns_ = latest_start_ns_.exchange(0);
}

void NvtxRecorder::Watch(Purpose purpose, std::string_view name, Watcher watcher) {
  const uint32_t handle = Names().Register(name);
  const std::lock_guard lock(mutex_);
  watchers_[static_cast<size_t>(purpose)] = std::move(watcher);
  watched_names_[static_cast<size_t>(purpose)] = handle;
}

inline uint8_t NvtxRecorder::AnnounceIfWatched(uint32_t domain, std::string_view name) {
  uint8_t watchers = 0;
  for (size_t i = 0; i < watched_names_.size(); ++i) {
    const uint32_t handle = watched_names_[i].load(std::memory_order_acquire);
    if (handle != 0 && IsNamedBy(Names().Find(handle), name, Names().Find(domain))) [[unlikely]]
      watchers |= 1U << i;
  }
  if (watchers != 0) Announce(watchers, /*begins=*/true);
  return watchers;
}

void NvtxRecorder::Announce(uint8_t watchers, bool begins) {
  std::unique_lock lock(mutex_);
  const auto all = watchers_;
  lock.unlock();
  for (size_t turn = 0; turn < all.size(); ++turn) {
    const size_t i = begins ? turn : all.size() - 1 - turn;
    if ((watchers & 1U << i) != 0 && all[i]) all[i](begins);
  }
}

OpenRanges NvtxRecorder::RangesOpenHere() {
  OpenRanges ranges;
  if (this_thread_log != nullptr) ranges.pushed = this_thread_log->KeptRanges();
  const std::lock_guard lock(mutex_);
  for (const auto& [id, range] : started_) {
    ranges.started.push_back({range.name, std::string(Names().Find(range.domain))});
  }
  return ranges;
}

bool NvtxRecorder::AddGraphNode(uint64_t node) {
  return this_thread_log != nullptr && this_thread_log->AddGraphNode(node);
}

inline void NvtxRecorder::BeforeEvent() {
  // Threads that arrive together all call it, and so all wait until the recording has begun.
  if (const auto hook = first_event_hook_.load(std::memory_order_acquire)) {
    hook();
    first_event_hook_ = nullptr;
  }
}

inline NvtxThreadLog& NvtxRecorder::LogOfThisThread() {
  NvtxThreadLog* log = this_thread_log;
  return log != nullptr ? *log : AddLogForThisThread();
}

NvtxThreadLog& NvtxRecorder::AddLogForThisThread() {
  const std::lock_guard lock(mutex_);
  if (!has_writer_) {
    std::erase_if(logs_, [](const auto& log) { return log->has_ended_with_nothing_open(); });
  } else if (++logs_since_collect_ > kMaxWaitingLogs) {
    // The disk has stalled under a program that keeps starting threads.
    logs_since_collect_ = 0;
    std::erase_if(logs_, [this](const auto& log) {
      const bool has_ended = log->has_ended_with_nothing_open();
      if (has_ended) dropped_with_logs_ += log->Skip();
      return has_ended;
    });
  }
  this_thread_log =
      logs_.emplace_back(std::make_shared<NvtxThreadLog>(CurrentThreadId(), Names(), has_writer_))
          .get();
  pthread_setspecific(thread_end_key_, this_thread_log);
  return *this_thread_log;
}

int NvtxRecorder::Push(uint32_t domain, std::string_view name) {
  BeforeEvent();
  const uint8_t watchers = AnnounceIfWatched(domain, name);
  NvtxThreadLog& log = LogOfThisThread();
  const int depth = log.Push(domain, name, NowNs(), watchers);
  if (keeps_names_.load(std::memory_order_relaxed)) [[unlikely]]
    log.KeepName(domain, depth, name);
  return depth;
}

int NvtxRecorder::Pop(uint32_t domain) {
  const int64_t now_ns = NowNs();
  const auto popped =
      LogOfThisThread().Pop(domain, now_ns, latest_start_ns_.load(std::memory_order_relaxed));
  if (popped.watchers != 0) Announce(popped.watchers, /*begins=*/false);
  return popped.depth;
}

void NvtxRecorder::Amend(uint32_t domain, std::string_view name, std::string_view arguments) {
  if (!name.empty() || !arguments.empty()) LogOfThisThread().Amend(domain, name, arguments);
}

void NvtxRecorder::CountUnreadPayloads(uint64_t count) {
  BeforeEvent();
  if (latest_start_ns_ == INT64_MAX) LogOfThisThread().CountUnreadPayloads(count);
}

uint64_t NvtxRecorder::Start(uint32_t domain, std::string_view name, std::string_view arguments) {
  BeforeEvent();
  const uint8_t watchers = AnnounceIfWatched(domain, name);
  NvtxThreadLog& log = LogOfThisThread();
  const std::lock_guard lock(mutex_);
  if (started_.size() == kMaxStartedRanges) {
    // The oldest is the likeliest never to end.
    last_evicted_id_ = started_.extract(started_.begin()).key();
    ++evicted_and_not_ended_;
    log.CountDropped();
  }
  started_[++last_range_id_] = {
      NowNs(),           log.thread(),          domain, RangeStyle::kStartEnd, watchers,
      std::string(name), std::string(arguments)};
  return last_range_id_;
}

void NvtxRecorder::End(uint64_t id, std::string_view name, std::string_view arguments) {
  const int64_t now_ns = NowNs();
  NvtxThreadLog& log = LogOfThisThread();
  std::unique_lock lock(mutex_);
  if (const auto range = started_.extract(id)) {
    range.mapped().Amend(name, arguments);
    AddEnded(range.mapped(), now_ns);
    lock.unlock();
    if (range.mapped().watchers != 0) Announce(range.mapped().watchers, /*begins=*/false);
  } else if (id != 0 && id <= last_evicted_id_ && evicted_and_not_ended_ > 0) {
    --evicted_and_not_ended_;
  } else {
    log.CountUnmatchedEnd();
  }
}

void NvtxRecorder::Mark(uint32_t domain, std::string_view name, std::string_view arguments) {
  BeforeEvent();
  const int64_t now_ns = NowNs();
  AddEnded({now_ns, LogOfThisThread().thread(), domain, RangeStyle::kMark, /*watchers=*/0,
            std::string(name), std::string(arguments)},
           now_ns);
}

// This thread's log must exist already if the caller holds mutex_.
void NvtxRecorder::AddEnded(const OpenRange& range, int64_t end_ns) {
  if (range.start_ns <= latest_start_ns_) LogOfThisThread().AddEnded(range, end_ns);
}

void NvtxRecorder::NameThread(uint32_t thread, std::string_view name) {
  const std::lock_guard lock(mutex_);
  if (thread_names_.size() == kMaxThreadNames) thread_names_.erase(thread_names_.begin());
  thread_names_[thread] = name;
  thread_names_changed_ = true;
}

void NvtxRecorder::Collect(ChunkBuilder& builder, Occasion occasion) {
  const size_t open_limit = occasion == Occasion::kPoll       ? 0
                            : occasion == Occasion::kChunkEnd ? kOpenRangesPerChunk
                                                              : SIZE_MAX;
  WriteThreadNames(builder);
  stream_names_.WriteTo(builder.description());
  for (const auto& [key, name] : Names().TakeNewCategories()) {
    builder.description().NameCategory(std::string(Names().Find(key.first)), key.second,
                                       Names().Find(name));
  }
  std::vector<std::shared_ptr<NvtxThreadLog>> logs;
  {
    const std::lock_guard lock(mutex_);
    logs = logs_;
    logs_since_collect_ = 0;
    builder.description().CountLoss(loss::kNvtxDropped, std::exchange(dropped_with_logs_, 0));
    // Such a log gets no more, so this reading is its last.
    std::erase_if(logs_, [](const auto& log) { return log->has_ended_with_nothing_open(); });
  }
  // Writing can stall on the disk, so it happens under no lock that the program waits for.
  std::vector<OpenRange> open;
  for (const auto& log : logs) log->Write(builder, open, open_limit);
  {
    const std::lock_guard lock(mutex_);
    for (auto it = started_.begin(); it != started_.end() && open.size() < open_limit; ++it) {
      open.push_back(it->second);
    }
    const int64_t latest_ns = std::max(latest_start_ns_.load(), latest_start_at_stop_ns_);
    std::erase_if(open, [&](const OpenRange& range) { return range.start_ns > latest_ns; });
  }
  const int64_t now_ns = NowNs();
  for (const OpenRange& range : open) {
    NameThreadOnce(builder, range.thread);
    const bool fits = builder.AddOpenRange({range.thread,
                                            {range.start_ns, now_ns},
                                            range.name,
                                            Names().Find(range.domain),
                                            range.style,
                                            Unpack(range.arguments)});
    if (!fits && occasion == Occasion::kFinalChunk) {
      builder.description().CountLoss(loss::kNvtxDropped, 1);
    }
  }
  if (occasion == Occasion::kFinalChunk) has_writer_ = false;
}

void NvtxRecorder::WriteThreadNames(ChunkBuilder& builder) {
  const std::lock_guard lock(mutex_);
  if (!std::exchange(thread_names_changed_, false)) return;
  for (const auto& [thread, name] : thread_names_) builder.description().NameThread(thread, name);
}

}  // namespace klt::agent
