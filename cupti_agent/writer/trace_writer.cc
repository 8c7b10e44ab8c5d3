#include "cupti_agent/writer/trace_writer.h"

#include <unistd.h>

#include <array>
#include <chrono>
#include <utility>

#include "common/run/output_report.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using namespace std::chrono_literals;

// Polling spares the program's threads the cost of waking this one.
constexpr auto kPollInterval = 20ms;
constexpr int64_t kChunkIntervalNs = 500'000'000;
// For Finish to tell of a problem.
constexpr int64_t kGraceNs = 300'000'000;
// `record` takes it off its own time for joining the parts.
constexpr int64_t kDelayToReportNs = 500'000'000;
constexpr auto kFirstChunkPatience = 500ms;
constexpr size_t kMaxWaitingTasks = 100'000;

std::atomic<int64_t> latest_finish_deadline_ns = 0;

// The others are choices, or the program's own mistakes, which the viewer tells of.
constexpr std::array kLossesToTellOf = {loss::kBacklog, loss::kCuptiDropped, loss::kBrokenBuffers,
                                        loss::kDropCountUnknown, loss::kNvtxDropped};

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

void Report(ChunkBuilder& builder, const Notice& notice) {
  Say(notice.message);
  builder.description().AddNotice(notice);
}

TraceWriter::TraceWriter(std::unique_ptr<OutputFile> file, uint64_t recording_id, uint64_t run_id,
                         ProcessInfo process, EventSource& last_source)
    : run_id_(run_id),
      delivery_(std::move(file), run_id),
      builder_(recording_id, run_id,
               {.read_clock = [this] { return delivery_.ReadClock(); },
                .write = [this](auto chunk) { delivery_.Write(chunk, builder_); }}),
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

void TraceWriter::Hurry() {
  const std::lock_guard lock(mutex_);
  is_hurried_ = true;
  changed_.notify_all();
}

bool TraceWriter::Finish() {
  const int64_t since_ns = delivery_.BeginEnding();
  std::unique_lock lock(mutex_);
  const bool is_first_call = !std::exchange(finishing_, true);
  changed_.notify_all();
  latest_finish_deadline_ns = since_ns + ChunkDelivery::kLongestEndingNs + kGraceNs;
  while (!finished_ && !delivery_.IsOverdue()) changed_.wait_for(lock, kPollInterval);
  const bool has_finished = finished_;
  const ChunkDelivery::Outcome outcome = outcome_;
  lock.unlock();
  if (!is_first_call) return has_finished && !outcome.is_stalled;
  write_failure_ = outcome.problem;
  is_stuck_ = !has_finished && !write_failure_;
  if (is_stuck_) {
    write_failure_ = {notice::kOutputFailed,
                      "gave up waiting for the last records, so the end of " +
                          TraceOfPart(file().path()) + " is missing. Record less with --trace."};
  }
  const OutputReport report{static_cast<uint32_t>(getpid()), delivery_.disk_wait_ns(),
                            write_failure_.value_or(Notice{})};
  if (write_failure_ || report.exit_delay_ns > kDelayToReportNs) {
    if (!SendToLauncher(run_id_, report) && write_failure_) Say(write_failure_->message);
  }
  return has_finished && !outcome.is_stalled;
}

std::chrono::nanoseconds TraceWriter::TimeLeftToFinish() {
  return std::chrono::nanoseconds(std::max<int64_t>(latest_finish_deadline_ns - NowNs(), 0));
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
    // Those who ask during this collection wait for the next, which has all that came before.
    const auto waiting = std::exchange(after_chunk_, {});
    Collect(Occasion::kChunkEnd);
    if (is_dormant_ && !builder_.HasNews()) {
      builder_.DropOpenRanges();
    } else {
      builder_.Flush();
    }
    for (const auto& done : waiting) done();
  }
  Collect(Occasion::kFinalChunk);
  const ChunkDelivery::Outcome outcome = delivery_.End(builder_);
  {
    const std::lock_guard lock(mutex_);
    outcome_ = outcome;
  }
  TellOfLosses(builder_.description());
}

bool TraceWriter::SleepUnlessFinishing(std::chrono::milliseconds time) {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, time, [this] { return finishing_ || std::exchange(is_hurried_, false); });
  return !finishing_;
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
  delivery_.CheckLosses(builder_);
}

}  // namespace klt::agent
