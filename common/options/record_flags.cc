// What each flag of `record` means. record_options.cc reads a command line against this table.
#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "common/options/flag_values.h"
#include "common/options/record_options.h"

namespace klt {
namespace {

using namespace flag_value;

void SetOutput(RecordOptions& options, const std::string& value) {
  if (value.empty()) Reject("the file name is empty.");
  options.output = value;
}

bool IsOnlyInNsightSystems(std::string_view api) {
  constexpr auto kApis = std::to_array<std::string_view>({"cublas",
                                                          "cublas-verbose",
                                                          "cudla",
                                                          "cudla-verbose",
                                                          "cudnn",
                                                          "cusolver",
                                                          "cusolver-verbose",
                                                          "cusparse",
                                                          "cusparse-verbose",
                                                          "gds",
                                                          "mpi",
                                                          "nccl",
                                                          "nvvideo",
                                                          "openacc",
                                                          "opengl",
                                                          "opengl-annotations",
                                                          "openmp",
                                                          "oshmem",
                                                          "osrt",
                                                          "python-gil",
                                                          "syscall",
                                                          "ucx",
                                                          "vulkan",
                                                          "vulkan-annotations"});
  return std::find(kApis.begin(), kApis.end(), api) != kApis.end();
}

void SetTraced(RecordOptions& options, const std::string& value) {
  TraceOptions& trace = options.trace;
  trace.gpu_work = trace.nvtx = false;
  trace.calls = CallSelection::kNone;
  std::vector<std::string> lacking;
  for (const std::string_view item : SplitList(value, ", ")) {
    if (item == "nvtx") {
      trace.nvtx = true;
    } else if (IsOnlyInNsightSystems(item)) {
      lacking.emplace_back(item);
    } else if (item != "none") {
      // The last two are how Nsight Systems picks a way to trace CUDA.
      const bool is_cuda = item == "cuda-sw" || item == "cuda-hw";
      const size_t calls = Choice(is_cuda ? "cuda" : item, {"gpu", "cuda", "cuda-all", "nvtx"});
      trace.gpu_work = true;
      trace.calls = std::max(trace.calls, static_cast<CallSelection>(calls));
    }
  }
  const std::string lack = "Kernelight lacks Nsight Systems' tracing of " + Join(lacking, ", ");
  if (!trace.gpu_work && !trace.nvtx) {
    Reject((lacking.empty() ? "that" : lack + ", which") +
           " leaves nothing to record. Name cuda, cuda-all, gpu or nvtx.");
  }
  if (!lacking.empty()) options.warnings.push_back("--trace: " + lack + "; the rest is recorded.");
}

void SetGraphTrace(RecordOptions& options, const std::string& value) {
  const std::string_view origin = ":host-only";  // Nsight Systems' default, and all that we do.
  const size_t size = value.size() - (value.ends_with(origin) ? origin.size() : 0);
  constexpr uint32_t kUsualPeriod = 64;
  constexpr uint64_t kLongestPeriod = 1'000'000;
  const std::string_view with_period = "sample:";
  const bool has_period = value.starts_with(with_period) && size >= with_period.size();
  const size_t way =
      Choice(has_period ? "sample" : value.substr(0, size), {"node", "graph", "sample"});
  const uint64_t period =
      has_period ? Count(value.substr(0, size).substr(with_period.size()), 2) : kUsualPeriod;
  if (period > kLongestPeriod) Reject("the N of sample:N can be at most 1000000.");
  options.trace.whole_graphs = way > 0;
  options.trace.graph_sample_period = way == 2 ? static_cast<uint32_t>(period) : 0;
}

void SetPyTorchRanges(RecordOptions& options, const std::string& value) {
  PyTorchRanges& ranges = options.trace.pytorch = {};
  if (SplitList(value, ", ").empty()) Reject("the list is empty.");
  for (const std::string_view item : SplitList(value, ", ")) {
    const size_t choice =
        Choice(item, {"autograd-nvtx", "autograd-shapes-nvtx", "functions-trace", "none"});
    ranges.operators |= choice <= 1;
    ranges.shapes |= choice == 1;
    ranges.functions |= choice == 2;
  }
}

void SetDuration(RecordOptions& options, const std::string& value) {
  const int64_t duration_ns = DurationNs(value);
  // As in Nsight Systems, 0 is no limit.
  options.windows.duration_ns = duration_ns > 0 ? std::optional(duration_ns) : std::nullopt;
}

void SetCaptureRange(RecordOptions& options, const std::string& value) {
  const size_t choice = Choice(value, {"none", "cudaProfilerApi", "nvtx"});
  if (choice > 0) SetTrigger(options.windows, static_cast<Trigger>(choice));
}

void SetCaptureRangeName(RecordOptions& options, const std::string& value) {
  if (value.empty() || value.starts_with('@')) Reject("the range's name is empty.");
  SetTrigger(options.windows, Trigger::kNvtxRange);
  options.windows.nvtx_range = value;
}

void SetCaptureRangeEnd(RecordOptions& options, const std::string& value) {
  const std::string word = value.substr(0, value.find(':'));
  Choice(word, {"stop", "repeat", "none", "stop-shutdown", "repeat-shutdown"});
  const bool repeats = word.starts_with("repeat");
  if (!repeats && word != value) Reject("only repeat takes a count, as in repeat:3.");
  options.windows.ends_with_range = word != "none";
  options.windows.max_ranges = !repeats        ? 1
                               : word == value ? UINT64_MAX
                                               : Count(value.substr(word.size() + 1), 1);
}

// The value tells which Nsight is meant: for Nsight Compute it is the output.
void SetExport(RecordOptions& options, const std::string& value) {
  for (const std::string_view format : SplitList(value, ",")) {
    for (const char* lacking : {"arrow", "arrowdir", "hdf", "json", "parquetdir", "text"}) {
      if (format == lacking) {
        Reject("Kernelight lacks Nsight Systems' export to " + std::string(format) +
               ". It has sqlite, and `kernelight stats --format csv|json`.");
      }
    }
  }
  options.launcher.export_sqlite = value == "sqlite";
  if (value != "sqlite" && value != "none") SetOutput(options, value);
}

void AddVariables(RecordOptions& options, const std::string& value) {
  std::string* last = nullptr;
  for (size_t start = 0; start <= value.size();) {
    const std::string item = value.substr(start, value.find(',', start) - start);
    start += item.size() + 1;
    if (const size_t equals = item.find('='); equals != 0 && equals != item.npos) {
      last = &(options.launcher.environment[item.substr(0, equals)] = item.substr(equals + 1));
    } else if (last != nullptr) {
      *last += "," + item;  // As in CUDA_VISIBLE_DEVICES=0,1.
    } else {
      Reject("'" + item + "' is not NAME=VALUE.");
    }
  }
}

using Options = RecordOptions;
using Value = const std::string&;

constexpr auto kRecordFlags = std::to_array<RecordFlag>({
    {"output", 'o', "FILE",
     "The trace to write; .klt is added to a name with no extension. %p is the process id, %h the "
     "host, %q{VAR} a variable, %n or %i the first unused number. Default: report%n.klt",
     SetOutput},
    {"force-overwrite", 'f', "", "Replace FILE if it exists",
     [](Options& options, Value value) { options.force = value == "true"; }},
    {"trace", 't', "A,B",
     "What to record: cuda (GPU work, and the calls that submit, allocate or wait), cuda-all "
     "(every "
     "call), gpu (no calls), nvtx. Default: cuda,nvtx",
     SetTraced},
    {"cuda-graph-trace", 0, "HOW",
     "node (the default) records each node of a CUDA graph; graph, which is cheaper, each launch "
     "as a whole; sample[:N] the nodes of one launch in N (64), and the others whole",
     SetGraphTrace},
    {"cuda-memory-usage", 0, "", "Record allocations and releases, for peak use",
     [](Options& options, Value value) { options.trace.allocations = value == "true"; }},
    {"call-stack", 0, "", "Record the CPU stack of each launch, copy and memset",
     [](Options& options, Value value) { options.trace.call_stacks = value == "true"; }},
    {"python-stack", 0, "WHEN",
     "cuda (the default) records the Python stack of each launch, copy and wait; none, of nothing",
     [](Options& options, Value value) {
       options.trace.python_stacks = Choice(value, {"cuda", "none"}) == 0;
     }},
    {"pytorch", 0, "A,B",
     "Add ranges to an unmodified PyTorch script: autograd-nvtx (operators), autograd-shapes-nvtx "
     "(with their input shapes), functions-trace (loader, backward pass, optimizer), none",
     SetPyTorchRanges},
    {"cpu-sampling", 0, "WHAT",
     "threads (the default) samples what the threads that call CUDA and the workers of a "
     "DataLoader do; none samples nothing",
     [](Options& options, Value value) {
       options.trace.samples_threads = Choice(value, {"threads", "none"}) == 0;
     }},
    {"flush-timeout", 0, "TIME",
     "Give up on the times of a kernel that has held the records of later launches back for this "
     "long, while the program goes on; 0 for never. Default: 30",
     [](Options& options, Value value) { options.trace.flush_timeout_ns = DurationNs(value); }},
    {"delay", 'y', "TIME", "Record nothing for this long after the program starts: 30, 0.5, 200ms",
     [](Options& options, Value value) { options.windows.delay_ns = DurationNs(value); }},
    {"duration", 'd', "TIME", "Stop recording after this long; the program goes on", SetDuration},
    {"capture-range", 0, "HOW",
     "Record from cudaProfilerStart to cudaProfilerStop (cudaProfilerApi), or inside the range "
     "that --nvtx-capture names (nvtx)",
     SetCaptureRange},
    {"nvtx-capture", 'p', "NAME[@DOMAIN]", "Record inside this NVTX range", SetCaptureRangeName},
    {"capture-range-end", 0, "HOW",
     "stop (the default) records the first capture range, repeat[:N] all or N of them, none "
     "everything from the first on",
     SetCaptureRangeEnd},
    {"dormant", 0, "",
     "Record only between `kernelight ctl start PID` and `kernelight ctl stop PID`",
     [](Options& options, Value value) {
       if (value == "true") SetTrigger(options.windows, Trigger::kControl);
     }},
    {"kill", 0, "SIGNAL",
     "End the program once its last capture window is written: sigterm, sigint, sigkill or a "
     "number. Default: none",
     [](Options& options, Value value) { options.windows.kill_signal = Signal(value); }},
    {"target-processes", 0, "WHICH", "all (the default), or application-only to leave children out",
     [](Options& options, Value value) {
       options.follows_children = Choice(value, {"all", "application-only"}) == 0;
     }},
    {"stats", 0, "", "Print the reports of `kernelight stats` when the program has ended",
     [](Options& options, Value value) { options.launcher.stats = value == "true"; }},
    {"python-source", 0, "",
     "Keep your own Python files in the trace, for reading it elsewhere or after you edit them",
     [](Options& options, Value value) {
       options.launcher.imports_python_source = value == "true";
     }},
    {"export", 0, "sqlite", "Also write the trace in Nsight Systems' SQLite tables, beside FILE",
     SetExport},
    {"env-var", 'e', "A=B,C=D", "Set these variables for the program", AddVariables},
    {"host-name", 0, "NAME", "Store this name in the trace instead of the host's own",
     [](Options& options, Value value) { options.host_name = value; }},
    {"command-line", 0, "masked|full|none",
     "What the trace keeps of each command line. Default: masked, which hides keys and passwords",
     [](Options& options, Value value) { options.command_line = ParseCommandLineChoice(value); }},
    {"quiet", 'q', "", "Print problems only: no progress and no summary",
     [](Options& options, Value value) { options.quiet = value == "true"; }},
});

}  // namespace

std::span<const RecordFlag> RecordFlags() {
  // Leaked: the agent may need it while its host runs exit handlers.
  static const auto* const flags = [] {
    auto* all = new std::vector<RecordFlag>(kRecordFlags.begin(), kRecordFlags.end());
    all->insert(all->end(), CounterFlags().begin(), CounterFlags().end());
    return all;
  }();
  return *flags;
}

}  // namespace klt
