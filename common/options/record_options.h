// The options of `kernelight record`. KERNELIGHT_OPTIONS and kernelight_start take the same ones.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/kernel_filter.h"
#include "common/options/launch_choice.h"
#include "common/options/secrets.h"

namespace klt {

inline constexpr const char* kOptionsVariable = "KERNELIGHT_OPTIONS";
inline constexpr const char* kCudaInjectionVariable = "CUDA_INJECTION64_PATH";
inline constexpr const char* kNvtxInjectionVariable = "NVTX_INJECTION64_PATH";
// Internal. The run id, in hexadecimal, which a process hands down to those that it starts.
inline constexpr const char* kRunVariable = "KERNELIGHT_RUN";
// Internal. When the run began (clock.h), and the process that began it: the launcher,
// or else the first to load the agent.
inline constexpr const char* kRunStartVariable = "KERNELIGHT_RUN_START";
inline constexpr const char* kRunPidVariable = "KERNELIGHT_RUN_PID";
// Internal. Set by the launcher to the absolute path that it will join the part files into.
inline constexpr const char* kLauncherOutputVariable = "KERNELIGHT_LAUNCHER_OUTPUT";
// Internal. Set by the launcher while it runs the program once for each pass: the folder in which
// the runs keep their passes, and this run's number from 0, or "last" for the one that takes none.
inline constexpr const char* kPassFolderVariable = "KERNELIGHT_PASS_FOLDER";
inline constexpr const char* kPassRunVariable = "KERNELIGHT_PASS_RUN";
// Internal. Tells sitecustomize.py which of PyTorchRanges to add, by their names.
inline constexpr const char* kPyTorchVariable = "KERNELIGHT_PYTORCH";

// For when kCudaInjectionVariable already holds `library`.
inline std::string OtherInjectionMessage(const std::string& library) {
  return "another profiler is attached: " + std::string(kCudaInjectionVariable) + " is '" +
         library + "'. Run without that tool, or unset the variable.";
}

// Where the passes that counters need come from; see docs/replay.md.
enum class ReplayMode { kAuto, kKernel, kLaunches, kStep, kRange, kApplication, kApplicationRange };

struct SamplingOptions {
  bool enabled = false;
  std::optional<int64_t> interval_ns{};
  std::vector<std::string> metrics{};  // Beside the usual ones.
};

struct CounterOptions {
  std::string set{};
  std::vector<std::string> sections{};
  std::vector<std::string> metrics{};
  bool flushes_caches = false;
  ReplayMode mode = ReplayMode::kAuto;
  std::string step{};  // The NVTX range that repeats: NAME or NAME@DOMAIN.
  std::string kernel_filter{};
  uint64_t launch_skip = 0;
  std::optional<uint64_t> launch_count{};
  bool every_launch = false;
  NameBase name_base = NameBase::kAsShown;
  std::optional<KernelId> kernel_id{};
  std::set<uint64_t> devices{};  // Empty for all.
  uint64_t skip_before_match = 0;
  std::optional<int64_t> budget_ns{};
  std::vector<PickedLaunch> picks{};
  std::vector<std::string> nvtx_includes{};  // Patterns of RangePattern.
  std::vector<std::string> nvtx_excludes{};

  bool enabled() const { return !set.empty() || !sections.empty() || !metrics.empty(); }
  bool chooses_launches() const {
    return !kernel_filter.empty() || kernel_id || launch_count || launch_skip > 0 ||
           skip_before_match > 0 || !picks.empty() || budget_ns || !nvtx_includes.empty() ||
           !nvtx_excludes.empty();
  }
  bool reruns_program() const {
    return mode == ReplayMode::kApplication || mode == ReplayMode::kApplicationRange;
  }
  bool measures_groups() const {
    return mode == ReplayMode::kRange || mode == ReplayMode::kApplicationRange;
  }
  bool runs_kernels_again() const {
    return mode == ReplayMode::kAuto || mode == ReplayMode::kKernel;
  }
};

enum class CallSelection { kNone, kThoseThatMatter, kAll };

// The ranges that --pytorch adds.
struct PyTorchRanges {
  bool operators = false;
  bool shapes = false;
  bool functions = false;

  bool enabled() const { return operators || functions; }
};

struct TraceOptions {
  bool gpu_work = true;
  CallSelection calls = CallSelection::kThoseThatMatter;
  bool nvtx = true;
  bool whole_graphs = false;
  // With whole_graphs: one launch in so many has its nodes traced instead. 0 for none.
  uint32_t graph_sample_period = 0;
  bool allocations = false;
  bool call_stacks = false;
  bool python_stacks = true;
  bool samples_threads = true;
  PyTorchRanges pytorch{};
  // How long records may be held back by work that does not end; 0 for no limit.
  int64_t flush_timeout_ns = 30'000'000'000;
};

// What opens a capture window.
enum class Trigger { kClock, kProfilerApi, kNvtxRange, kControl };

struct WindowOptions {
  Trigger trigger = Trigger::kClock;
  int64_t delay_ns = 0;
  std::optional<int64_t> duration_ns{};
  std::string nvtx_range{};  // NAME or NAME@DOMAIN.
  uint64_t max_ranges = 1;
  bool ends_with_range = true;
  int kill_signal = 0;

  bool enabled() const { return trigger != Trigger::kClock || delay_ns > 0 || duration_ns; }
  bool has_range() const {
    return trigger == Trigger::kProfilerApi || trigger == Trigger::kNvtxRange;
  }
};

// The cause and the fix, for a run in which no window opened.
std::string WhyNoWindowOpened(const WindowOptions& options);

// What only `kernelight record` can do, since it runs before and after the program.
struct LauncherOptions {
  bool stats = false;
  bool export_sqlite = false;
  std::map<std::string, std::string> environment{};
  uint64_t top = 0;
  std::string top_from{};
  bool prints_details = false;
  bool imports_source = false;
  bool imports_python_source = false;
  bool lists_sets = false;
  bool lists_sections = false;

  bool enabled() const {
    return stats || export_sqlite || !environment.empty() || prints_details || imports_source ||
           imports_python_source;
  }
};

struct RecordOptions {
  std::string output = "report%n";
  bool force = false;
  bool quiet = false;
  std::string host_name{};
  CommandLine command_line = CommandLine::kMasked;
  bool follows_children = true;
  TraceOptions trace{};
  WindowOptions windows{};
  CounterOptions counters{};
  SamplingOptions sampling{};
  LauncherOptions launcher{};

  // What was asked for and will not happen, but need not stop the run.
  std::vector<std::string> warnings{};

  // The flags as given, in long form and without those about the output, for the trace to keep.
  std::vector<std::string> given{};
};

struct RecordFlag {
  std::string_view name;
  char letter;             // 0 if it has no short form.
  std::string_view value;  // What help calls its value; empty for a switch.
  std::string_view help;   // Empty for a flag that help does not list.
  // Throws Failure for a bad value. A switch gets "true" or "false".
  void (*apply)(RecordOptions& options, const std::string& value);
};

std::span<const RecordFlag> RecordFlags();
// The part of those that is about counters.
std::span<const RecordFlag> CounterFlags();
// Nsight's other flags, which help does not list. Each maps to ours, or says that we lack it.
std::span<const RecordFlag> NsightFlags();

struct RecordCommand {
  RecordOptions options{};
  std::vector<std::string> program{};  // From `--`, or from the first word that is no option.
};

// Both throw Failure, with a message for the user.
RecordCommand ParseRecordCommand(const std::vector<std::string>& words);
RecordOptions ParseRecordOptions(std::string_view text);

// Reads `given` back from a trace, and passes over what only another release takes.
RecordOptions OptionsAsGiven(std::string_view text);

}  // namespace klt
