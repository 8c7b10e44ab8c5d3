#include "cupti_agent/entry/session.h"

#include <utility>

#include "common/base/text.h"
#include "common/run/trace_paths.h"
#include "cupti_agent/entry/process_info.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {

Session::Session(RecordOptions options, const std::string& output, Owner owner, Run run)
    : options_(std::move(options)), owner_(owner) {
  if (owner != Owner::kLauncher) {
    for (const std::string& warning : options_.warnings) Say(warning);
    if (options_.launcher.enabled() || options_.trace.pytorch.enabled()) {
      Say("--stats, --print-details, --import-source, --python-source, --pytorch, --export and -e "
          "need `kernelight record`, and are ignored.");
    }
  }
  ProcessInfo process = DescribeThisProcess(options_);
  // An injected program cannot be told that its output is taken, and its run would be lost.
  const OutputFile::Request request{.output = output,
                                    .run_id = run.id,
                                    .recording_id = RandomId(),
                                    .force = options_.force,
                                    .if_taken = owner == Owner::kProgram
                                                    ? OutputFile::IfTaken::kFail
                                                    : OutputFile::IfTaken::kWriteBeside};
  auto file =
      owner == Owner::kLauncher ? OutputFile::CreatePart(request) : OutputFile::Create(request);
  NvtxRecorder& nvtx = NvtxRecorder::Get();
  nvtx.StartRecording();
  if (!options_.counters.nvtx_includes.empty() || !options_.counters.nvtx_excludes.empty()) {
    nvtx.KeepNames();
  }
  writer_ = std::make_unique<TraceWriter>(std::move(file), request.recording_id, run.id,
                                          std::move(process), nvtx);
  capture_ = std::make_unique<CaptureSwitch>(options_, *writer_);
  writer_->AddSource(*capture_);
  try {
    schedule_ =
        std::make_shared<WindowSchedule>(options_, run.start_ns, *capture_, writer_->file().path());
  } catch (const Failure& failure) {
    writer_->Store(failure.notice());
    nvtx.StopRecording();
    throw;
  }
  if (options_.windows.trigger == Trigger::kNvtxRange) {
    nvtx.Watch(NvtxRecorder::Purpose::kWindows, options_.windows.nvtx_range,
               [schedule = schedule_](bool begins) { schedule->OnNvtxRange(begins); });
  }
}

void Session::AttachCuda(std::unique_ptr<CudaRecording> cuda) {
  if (cuda == nullptr) return;
  cuda_ = std::move(cuda);
  cuda_->Start(options_, *writer_, *schedule_);
  capture_->Attach(*cuda_);
}

void Session::CloseDescriptorsAfterFork() {
  writer_->file().Close();
  schedule_->CloseDescriptorsAfterFork();
}

Session::Outcome Session::End(Ending ending) {
  schedule_->Stop();
  capture_->Retire();
  const bool has_recorded = capture_->windows_opened() > 0;
  const bool callbacks_ended = cuda_ == nullptr || cuda_->End(ending);
  NvtxRecorder::Get().StopRecording();
  for (const Notice& why : cuda_ ? cuda_->ExplainMissingCounters() : std::vector<Notice>()) {
    // Another process of the run may have had the kernel; only the launcher can tell.
    const bool is_for_launcher = owner_ == Owner::kLauncher && why.code == notice::kNoKernelMatched;
    is_for_launcher ? writer_->Store(why) : writer_->Report(why);
  }
  const std::string& path = writer_->file().path();
  const bool has_written = writer_->Finish();
  if (ending == Ending::kProcessExit && cuda_ != nullptr && callbacks_ended) cuda_->LetGoOfCupti();
  if (!has_written)
    return {.write_failure = writer_->write_failure(), .is_writer_stuck = writer_->is_stuck()};
  if (owner_ != Owner::kLauncher && !has_recorded) {
    Say(path + " is empty: " + WhyNoWindowOpened(options_.windows));
  } else if (owner_ == Owner::kEnvironment && !options_.quiet && !writer_->write_failure()) {
    Say("wrote " + path + ". Try: kernelight timeline " + JoinWords({path}));
  }
  return {.may_destroy = callbacks_ended, .write_failure = writer_->write_failure()};
}

}  // namespace klt::agent
