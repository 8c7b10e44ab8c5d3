#include "cupti_agent/entry/agent.h"

#include <pthread.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <future>
#include <thread>
#include <utility>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "common/run/output_report.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/entry/crash_hold.h"
#include "cupti_agent/entry/exit_hold.h"
#include "cupti_agent/entry/exit_order.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/tracing/startup_timer.h"
#include "cupti_agent/writer/host.h"
#include "cupti_host/cupti_search.h"

namespace klt::agent {
namespace {

// CUDA does not work in a process forked from one that had started it, and CUPTI hangs there.
bool forked_from_cuda_process = false;

// Longer than the wait for running GPU work at exit.
constexpr std::chrono::seconds kPatienceInSignalHandler{5};
constexpr std::chrono::seconds kHeadStartOfFirstExit{2};

// Empty if it has been removed.
std::string WorkingDirectory() {
  std::error_code ignored;
  return std::filesystem::current_path(ignored);
}

RecordOptions OptionsFromEnvironment() {
  try {
    return ParseRecordOptions(Variable(kOptionsVariable));
  } catch (const Failure& failure) {
    throw Failure(failure.code(), std::string(kOptionsVariable) + ": " + failure.what());
  }
}

Session::Run RunFromEnvironment() {
  return {.id = ParseCount(Variable(kRunVariable), 16).value_or(RandomId()),
          .start_ns = ReadStamp(Variable(kRunStartVariable))};
}

bool IsTheApplication(bool launched) {
  const std::optional<uint64_t> first = ParseCount(Variable(kRunPidVariable));
  return !first || *first == static_cast<uint64_t>(launched ? getppid() : getpid());
}

bool NeedsCupti(const RecordOptions& options) {
  return options.trace.gpu_work || options.windows.trigger == Trigger::kProfilerApi;
}

void Dispose(std::unique_ptr<Session> session, bool may_destroy) {
  if (!may_destroy) [[maybe_unused]]
    const Session* leaked = session.release();
}

// As the library loads: a child forked while another thread builds one would wait for it for ever.
void BuildStaticsThatAChildUses() {
  NvtxRecorder::Get();
  NvtxRecorder::Names();
  RecordFlags();
  MetricSets();
}

void LockForFork() {
  ExitHandlerMutex().lock();
  NvtxRecorder::Names().mutex().lock();
}

void UnlockAfterFork() {
  NvtxRecorder::Names().mutex().unlock();
  ExitHandlerMutex().unlock();
}

}  // namespace

Agent& Agent::Get() {
  static auto* const agent = [] {
    BuildStaticsThatAChildUses();
    pthread_atfork(LockForFork, UnlockAfterFork, OnForkInChild);
    return new Agent;
  }();
  return *agent;
}

void Agent::RecordWholeProcess() {
  first_folder_ = WorkingDirectory();
  records_whole_process_ = true;
  NvtxRecorder::Get().OnFirstEvent([] {
    Agent& agent = Get();
    const std::lock_guard lock(agent.mutex_);
    agent.StartFromEnvironment();
  });
}

// A relative -o is meant for where the program was started, wherever it has gone since.
std::string Agent::OutputFromEnvironment(const std::string& pattern) const {
  if (first_folder_ == WorkingDirectory()) return pattern;
  std::string escaped;
  for (const char letter : first_folder_) escaped.append(letter == '%' ? 2 : 1, letter);
  return std::filesystem::path(escaped) / pattern;
}

// The caller holds mutex_.
void Agent::StartFromEnvironment() {
  if (!std::exchange(may_start_, false)) return;
  try {
    RecordOptions options = OptionsFromEnvironment();
    const std::string launcher_output = Variable(kLauncherOutputVariable);
    const bool launched = !launcher_output.empty();
    if (!options.follows_children && !IsTheApplication(launched)) return;
    const std::string output = launched ? launcher_output : OutputFromEnvironment(options.output);
    session_ = std::make_unique<Session>(
        std::move(options), output,
        launched ? Session::Owner::kLauncher : Session::Owner::kEnvironment, RunFromEnvironment());
    RenewExitHandler();
  } catch (const Failure& failure) {
    Say("not recording: " + std::string(failure.what()));
    if (failure.code() != std::string_view(notice::kOutputFailed)) return;
    SendToLauncher(RunFromEnvironment().id,
                   {.pid = static_cast<uint32_t>(getpid()), .problem = failure.notice()});
  }
}

void Agent::OnCudaInitializing() {
  const int64_t start_ns = NowNs();
  if (forked_from_cuda_process || cuda_seen_.exchange(true)) return;
  records_whole_process_ = true;
  WatchThisThreadsExit();
  const std::lock_guard lock(mutex_);
  StartFromEnvironment();
  if (session_ == nullptr) return;
  try {
    if (const RecordOptions& options = session_->options(); NeedsCupti(options)) {
      session_->AttachCuda(std::make_unique<CudaRecording>(options, /*may_be_late=*/false));
    }
    RenewExitHandler();
  } catch (const Failure& failure) {
    session_->writer().Report(
        {failure.code(), std::string("CUDA is not traced: ") + failure.what()});
  }
  session_->writer().AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
  TimeRestOfInitialization();
}

std::optional<std::string> Agent::StartForProgram(std::string_view options_text) {
  RecordOptions options = ParseRecordOptions(options_text);
  if (records_whole_process_) return std::nullopt;
  if (!other_injection_.empty()) {
    throw Failure(notice::kOtherProfiler,
                  OtherInjectionMessage(other_injection_) + SentenceOnLoadedProfilers());
  }
  if (options.trace.whole_graphs) {
    throw Failure(notice::kBadOptions,
                  "--cuda-graph-trace graph and sample must be on from the program's start, or "
                  "CUPTI crashes. "
                  "Leave it out, or use `kernelight record` with --capture-range.");
  }
  if (forked_from_cuda_process) {
    throw Failure(notice::kTracingFailed,
                  "this process was forked from one that had recorded CUDA, and CUPTI cannot work "
                  "in it. Start workers with exec (Python: the spawn method).");
  }
  const std::lock_guard lock(mutex_);
  if (session_ != nullptr) return std::nullopt;
  const int64_t start_ns = NowNs();
  WatchThisThreadsExit();
  const std::string output = options.output;
  ExpandOutputPattern(output);  // A bad pattern is refused before CUPTI is touched.
  // First, so that a failure leaves no file.
  auto cuda = NeedsCupti(options) ? late_attach_.NewRecording(options) : nullptr;
  cuda_seen_ = true;
  auto session = std::make_unique<Session>(std::move(options), output, Session::Owner::kProgram,
                                           Session::Run{RandomId(), start_ns});
  try {
    session->AttachCuda(std::move(cuda));
  } catch (const Failure& failure) {
    session->writer().Store(failure.notice());
    const bool may_destroy = session->End(Ending::kStop).may_destroy;
    Dispose(std::move(session), may_destroy);
    throw;
  }
  session->writer().AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
  session_ = std::move(session);
  ended_for_exit_ns_ = 0;  // A late exit handler of the program's may record too.
  RenewExitHandler();      // Each time, since CUDA may have started after the last.
  return session_->writer().file().path();
}

bool Agent::StopForProgram() {
  const std::lock_guard lock(mutex_);
  if (session_ == nullptr || session_->owner() != Session::Owner::kProgram) return false;
  const Session::Outcome outcome = session_->End(Ending::kStop);
  Dispose(std::move(session_), outcome.may_destroy);
  if (outcome.write_failure) throw Failure(notice::kOutputFailed, outcome.write_failure->message);
  return true;
}

bool Agent::IsRecording() {
  const std::lock_guard lock(mutex_);
  return records_whole_process_ || session_ != nullptr;
}

void Agent::OnExit() {
  uint32_t first_thread = 0;
  exiting_thread_.compare_exchange_strong(first_thread, CurrentThreadId());
  if (ended_for_exit_ns_ == 0) {
    if (IsInSignalHandler()) return EndForExitOnAnotherThread();
    // After an error every thread may call exit. The next must wait here too, rather than go on to
    // tear CUDA down and end the process.
    RenewExitHandler();
    EndForExit();
  }
  // Threads that run the remaining handlers together can crash in glibc's exit.
  if (exiting_thread_ != CurrentThreadId()) {
    std::this_thread::sleep_for(kHeadStartOfFirstExit -
                                std::chrono::nanoseconds(NowNs() - ended_for_exit_ns_));
  }
}

// The signal may have stopped this thread with a lock of ours or CUPTI's in hand, so the program
// must not wait for ever.
void Agent::EndForExitOnAnotherThread() {
  if (is_exiting_from_signal_.exchange(true)) return;
  const auto ended = std::make_shared<std::promise<bool>>();
  std::future<bool> end = ended->get_future();
  StartQuietThread("kernelight-exit", [this, ended] { ended->set_value(EndForExit()); }).detach();
  const auto has_ended_in = [&](auto time) {
    return end.wait_for(time) == std::future_status::ready;
  };
  if (has_ended_in(kPatienceInSignalHandler)) return;
  // A slow disk is no deadlock, and what it costs must still be counted. But the writer may be
  // the one that waits for the interrupted call.
  if (!has_ended_in(TraceWriter::TimeLeftToFinish()) || !end.get()) {
    Say("gave up ending the trace, since the program called exit in a signal handler. Its last "
        "second may be missing. Have the handler set a flag, and exit from the main loop.");
  }
}

bool Agent::EndForExit() {
  const std::lock_guard lock(mutex_);
  may_start_ = false;
  const int64_t began_ns = NowNs();
  bool is_writer_stuck = false;
  Guarded([&] {
    if (session_ != nullptr) is_writer_stuck = session_->End(Ending::kProcessExit).is_writer_stuck;
  });
  Dispose(std::move(session_), /*may_destroy=*/false);
  const bool is_cupti_attaching = late_attach_.is_under_way() && !IsCuptiAttached();
  HoldBusyThreadsAtExit();
  HoldCrashingThreads({exiting_thread_, began_ns, /*holds_every_thread=*/is_cupti_attaching});
  ended_for_exit_ns_ = NowNs();
  return !is_writer_stuck;
}

// Only the forking thread exists here, so the parent's session is dropped without being touched.
void Agent::OnForkInChild() {
  UnlockAfterFork();
  NvtxRecorder::ResetAfterFork();
  Agent& agent = Get();
  if (agent.session_ != nullptr) agent.session_->CloseDescriptorsAfterFork();
  forked_from_cuda_process =
      forked_from_cuda_process || agent.cuda_seen_ || agent.late_attach_.is_under_way();
  const bool records = agent.records_whole_process_;
  new (&agent) Agent;
  if (records && !forked_from_cuda_process) agent.RecordWholeProcess();
}

}  // namespace klt::agent
