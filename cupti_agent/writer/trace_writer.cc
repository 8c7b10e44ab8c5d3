#include "cupti_agent/writer/trace_writer.h"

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
constexpr size_t kMaxWaitingTasks = 100'000;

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
  int64_t next_chunk_ns = NowNs() + kChunkIntervalNs;
  while (true) {
    {
      std::unique_lock lock(mutex_);
      if (changed_.wait_for(lock, kPollInterval, [this] { return finishing_; })) break;
    }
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
  for (const auto& [name, count] : builder_.description().losses()) {
    if (name == loss::kBacklog.name || name == loss::kCuptiDropped.name) {
      Say("the trace lacks " + std::to_string(count) + " " + std::string(loss::Meaning(name)));
    }
  }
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

void TraceWriter::Write(std::string_view chunk) {
  const int error = file_->Append(chunk);
  ++chunks_written_;
  if (error == 0) return;
  builder_.description().CountLoss(loss::kUnwrittenChunks, 1);
  if (write_failure_) return;
  write_failure_ = {notice::kOutputFailed,
                    "cannot write " + file_->path() + ": " +
                        std::generic_category().message(error) +
                        ". The program goes on, and the trace has a gap until there is room. "
                        "Free some space, or record to another disk with -o."};
  Say(write_failure_->message);
}

}  // namespace klt::agent
