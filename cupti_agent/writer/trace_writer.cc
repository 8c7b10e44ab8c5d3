#include "cupti_agent/writer/trace_writer.h"

#include <array>
#include <chrono>
#include <system_error>
#include <utility>

#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using namespace std::chrono_literals;

// Polling spares the program's threads the cost of waking this one.
constexpr auto kPollInterval = 20ms;
constexpr int64_t kChunkIntervalNs = 500'000'000;
constexpr auto kStallLimit = 10s;
constexpr auto kRetryInterval = 500ms;
constexpr auto kFirstChunkPatience = 500ms;
constexpr size_t kMaxWaitingTasks = 100'000;

// The others are choices, or the program's own mistakes, which the viewer tells of.
constexpr std::array kLossesToTellOf = {loss::kBacklog,       loss::kCuptiDropped,
                                        loss::kBrokenBuffers, loss::kDropCountUnknown,
                                        loss::kNvtxDropped,   loss::kUnwrittenChunks};

void TellOfLosses(const Description& description) {
  for (const LossKind& kind : kLossesToTellOf) {
    const auto found = description.losses().find(kind.name);
    if (found == description.losses().end()) continue;
    Say(kind.name == loss::kDropCountUnknown.name
            ? "CUPTI could not say whether it dropped records, so an unknown number may be missing"
            : "the trace lacks " + std::to_string(found->second) + " " + std::string(kind.meaning));
  }
}

}  // namespace

void NameThreadOnce(ChunkBuilder& builder, uint32_t thread) {
  if (builder.description().IsNamed(thread)) return;
  builder.description().NameThread(
      thread, ReadSmallFile("/proc/self/task/" + std::to_string(thread) + "/comm"));
}

void AddCall(ChunkBuilder& builder, const CallEvent& call) {
  thread_local const uint32_t writer_thread = CurrentThreadId();
  if (call.thread == writer_thread) return;
  NameThreadOnce(builder, call.thread);
  builder.Add(call);
}

void Report(ChunkBuilder& builder, const Notice& notice) {
  Say(notice.message);
  builder.description().AddNotice(notice);
}

TraceWriter::TraceWriter(std::unique_ptr<OutputFile> file, uint64_t recording_id, uint64_t run_id,
                         ProcessInfo process, EventSource& last_source)
    : file_(std::move(file)),
      builder_(recording_id, run_id,
               {.read_clock = ReadClocks, .write = [this](auto chunk) { Write(chunk); }}),
      sources_{&last_source} {
  builder_.description().SetProcess(std::move(process));
  thread_ = StartQuietThread("kernelight", [this] {
    Guarded([this] { Run(); });
    const std::lock_guard lock(mutex_);
    finished_ = true;
    changed_.notify_all();
  });
  // A program that ends at once must leave a trace, by which the image after an exec knows its run.
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, kFirstChunkPatience, [this] { return has_begun_file_ || finished_; });
}

TraceWriter::~TraceWriter() {
  Finish();
  thread_.join();
}

void TraceWriter::AddSource(EventSource& source) {
  Post([this, &source](ChunkBuilder&) { sources_.insert(sources_.begin(), &source); });
}

void TraceWriter::Post(std::function<void(ChunkBuilder&)> task) {
  const std::lock_guard lock(mutex_);
  if (tasks_.size() < kMaxWaitingTasks) {
    tasks_.push_back(std::move(task));
  } else {
    ++dropped_tasks_;
  }
}

void TraceWriter::AddSpan(SpanKind kind, Interval time, uint64_t correlation) {
  Post([span = SpanEvent{kind, CurrentThreadId(), time, correlation}](ChunkBuilder& builder) {
    NameThreadOnce(builder, span.thread);
    builder.Add(span);
  });
}

void TraceWriter::CountLoss(const LossKind& kind) {
  Post([&kind](ChunkBuilder& builder) { builder.description().CountLoss(kind, 1); });
}

void TraceWriter::Store(Notice notice) {
  Post([notice = std::move(notice)](ChunkBuilder& builder) {
    builder.description().AddNotice(notice);
  });
}

void TraceWriter::Report(const Notice& notice) {
  Say(notice.message);
  Store(notice);
}

bool TraceWriter::Finish() {
  std::unique_lock lock(mutex_);
  finishing_ = true;
  changed_.notify_all();
  while (true) {
    const uint64_t before = chunks_written_;
    if (changed_.wait_for(lock, kStallLimit, [this] { return finished_; })) return true;
    if (chunks_written_ == before) return false;
  }
}

void TraceWriter::Run() {
  using Occasion = EventSource::Occasion;
  builder_.Flush();  // From now on the file is a trace, however the program ends.
  {
    const std::lock_guard lock(mutex_);
    has_begun_file_ = true;
    changed_.notify_all();
  }
  int64_t next_chunk_ns = NowNs() + kChunkIntervalNs;
  while (SleepUnlessFinishing(kPollInterval)) {
    if (NowNs() < next_chunk_ns && after_chunk_.empty()) {
      Collect(Occasion::kPoll);
      continue;
    }
    next_chunk_ns = NowNs() + kChunkIntervalNs;
    Collect(Occasion::kChunkEnd);
    if (is_dormant_ && !builder_.HasNews()) {
      builder_.DropOpenRanges();
    } else {
      builder_.Flush();
    }
    for (const auto& done : std::exchange(after_chunk_, {})) done();
  }
  Collect(Occasion::kFinalChunk);
  builder_.Finish();
  TellOfLosses(builder_.description());
}

bool TraceWriter::SleepUnlessFinishing(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, time, [this] { return finishing_; });
}

void TraceWriter::Collect(EventSource::Occasion occasion) {
  std::vector<std::function<void(ChunkBuilder&)>> tasks;
  {
    const std::lock_guard lock(mutex_);
    tasks.swap(tasks_);
    builder_.description().CountLoss(loss::kBacklog, std::exchange(dropped_tasks_, 0));
  }
  for (const auto& task : tasks) task(builder_);
  for (EventSource* source : sources_) source->Collect(builder_, occasion);
}

// A full disk is waited for like a slow one, while the queues count what they drop. Going on
// without this chunk would orphan the events of later ones, which use its names.
void TraceWriter::Write(std::string_view chunk) {
  const auto cannot_write = [this](int error) {
    return "cannot write " + file_->path() + ": " + std::generic_category().message(error) + ". ";
  };
  constexpr const char* kFix = "Free some space, or record to another disk with -o.";
  int error = file_->Append(chunk);
  if (error != 0 && !std::exchange(has_told_of_write_error_, true)) {
    Say(cannot_write(error) + "The program goes on, and the trace resumes once there is room. " +
        kFix);
  }
  for (bool may_wait = true; error != 0 && may_wait; error = file_->Append(chunk)) {
    may_wait = SleepUnlessFinishing(kRetryInterval);
  }
  ++chunks_written_;
  if (error == 0) return;
  builder_.description().CountLoss(loss::kUnwrittenChunks, 1);
  write_failure_ = {notice::kOutputFailed, cannot_write(error) + kFix};
}

}  // namespace klt::agent
