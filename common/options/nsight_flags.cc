// The flags of `nsys profile` and `ncu` that `record` does not list as its own. One that asks for
// what Kernelight does anyway is accepted, so that existing command lines keep working.
#include <array>

#include "common/base/text.h"
#include "common/options/flag_values.h"
#include "common/options/record_options.h"

namespace klt {
namespace {

using namespace flag_value;
using Options = RecordOptions;
using Value = const std::string&;

[[noreturn]] void Lack(const std::string& advice = "Leave it out.") {
  Reject("Kernelight lacks this option of Nsight Systems. " + advice);
}

bool IsOff(Value value) { return value == "none" || value == "false"; }

void Lacking(Options&, Value) { Lack(); }

void OnlyOff(Options&, Value value) {
  if (!IsOff(value)) Lack();
}

void OnlyOn(Options&, Value value) {
  if (value != "true") Lack();
}

void CpuSampling(Options&, Value value) {
  if (!IsOff(value)) Lack("It samples the threads that call CUDA, a thousand times a second.");
}

void Sample(Options& options, Value value) {
  options.trace.samples_threads = Choice(value, {"none", "process-tree"}) == 1;
}

void PythonFunctions(Options&, Value value) {
  if (!IsOff(value)) Lack("`kernelight stats -r python_tree` gives GPU time by Python function.");
}

void PythonBacktrace(Options& options, Value value) {
  options.trace.python_stacks = Choice(value, {"cuda", "none"}) == 0;
}

void GpuMetricsDevices(Options& options, Value value) {
  if (IsOff(value)) return;
  options.sampling.enabled = true;
  if (value == "all" || value == "cuda-visible") return;
  for (const std::string_view device : SplitList(value, ", ")) {
    options.counters.devices.insert(Count(std::string(device), 0));
  }
}

void GpuMetricsFrequency(Options& options, Value value) {
  const uint64_t hertz = Count(value, 100);
  if (hertz > 1'000'000) Reject("counters can be read a million times a second at most.");
  options.sampling.interval_ns = 1'000'000'000 / hertz;
}

void GpuMetricsSet(Options&, Value) {
  Lack("--sample-counters picks the metrics for the chip, and --metrics adds to them.");
}

void Session(Options&, Value) { Lack("Use --dormant, then `kernelight ctl start PID`."); }

void Backtraces(Options& options, Value value) { options.trace.call_stacks = !IsOff(value); }

void AllCalls(Options& options, Value value) {
  if (value == "true") options.trace.calls = CallSelection::kAll;
}

void StartLater(Options& options, Value value) {
  if (value == "true") SetTrigger(options.windows, Trigger::kControl);
}

void FromStart(Options& options, Value value) {
  if (Choice(value, {"on", "yes", "true", "1", "off", "no", "false", "0"}) < 4) return;
  SetTrigger(options.windows, Trigger::kProfilerApi);
  options.windows.max_ranges = UINT64_MAX;  // Nsight Compute honours every start and stop.
}

void FlushInterval(Options& options, Value) {
  options.warnings.emplace_back(
      "--cuda-flush-interval: Kernelight lacks this option of Nsight Systems, and writes twice a "
      "second.");
}

void Wait(Options&, Value value) {
  if (value != "primary") Lack("Children that outlive the program go on writing beside its trace.");
}

constexpr RecordFlag Takes(std::string_view name, decltype(RecordFlag::apply) apply,
                           char letter = 0) {
  return {name, letter, "VALUE", "", apply};
}

constexpr RecordFlag Switch(std::string_view name, decltype(RecordFlag::apply) apply,
                            char letter = 0) {
  return {name, letter, "", "", apply};
}

constexpr auto kNsightFlags = std::to_array<RecordFlag>({
    Takes("cudabacktrace", Backtraces),
    Switch("cuda-trace-all-apis", AllCalls),
    Switch("start-later", StartLater, 'Y'),
    Takes("profile-from-start", FromStart),
    Takes("cuda-flush-interval", FlushInterval),
    Takes("wait", Wait),
    Switch("inherit-environment", OnlyOn, 'n'),
    Switch("show-output", OnlyOn, 'w'),
    Switch("stop-on-exit", OnlyOn, 'x'),
    Switch("flush-on-cudaprofilerstop", OnlyOn),
    // A child that is forked before CUDA starts is always followed, and no other can use CUDA.
    Switch("trace-fork-before-exec", [](Options&, Value) {}),
    Takes("sample", Sample),
    Takes("cpuctxsw", CpuSampling),
    Takes("backtrace", CpuSampling, 'b'),
    Takes("sampling-frequency", CpuSampling),
    Takes("sampling-period", CpuSampling),
    Takes("samples-per-backtrace", CpuSampling),
    Takes("event-sample", CpuSampling),
    Takes("cpu-core-events", CpuSampling),
    Takes("cpu-core-metrics", CpuSampling),
    Takes("python-backtrace", PythonBacktrace),
    // Samples have Python stacks whenever calls do.
    Switch("python-sampling", [](Options&, Value) {}),
    Takes("python-sampling-frequency", CpuSampling),
    Takes("python-functions-trace", PythonFunctions),
    Takes("gpu-metrics-device", GpuMetricsDevices),
    Takes("gpu-metrics-devices", GpuMetricsDevices),
    Takes("gpu-metrics-frequency", GpuMetricsFrequency),
    Takes("gpu-metrics-set", GpuMetricsSet),
    Takes("session", Session),
    Takes("session-new", Session),
    Takes("cuda-event-trace", OnlyOff),
    Switch("cuda-um-cpu-page-faults", OnlyOff),
    Switch("cuda-um-gpu-page-faults", OnlyOff),
    Switch("gpuctxsw", OnlyOff),
    Switch("nic-metrics", OnlyOff),
    Switch("storage-metrics", OnlyOff),
    Switch("gds-metrics", OnlyOff),
    Switch("osrt-file-access", OnlyOff),
    Switch("resolve-symbols", OnlyOff),
    Switch("auto-report-name", OnlyOff),
    Switch("discard-environment", OnlyOn),
    Takes("gpu-video-device", OnlyOff),
    Takes("gpu-video-devices", OnlyOff),
    Takes("ib-switch-metrics-devices", OnlyOff),
    Takes("ftrace", OnlyOff),
    Takes("syscall", OnlyOff),
    Takes("nvtx-domain-include", Lacking),
    Takes("nvtx-domain-exclude", Lacking),
    Takes("mpi-impl", Lacking),
    Takes("osrt-threshold", Lacking),
    Takes("osrt-backtrace-threshold", Lacking),
    Takes("command-file", Lacking),
    Takes("hotkey-capture", Lacking),
    Takes("enable", Lacking),
    Takes("run-as", Lacking),
});

}  // namespace

std::span<const RecordFlag> NsightFlags() { return kNsightFlags; }

}  // namespace klt
