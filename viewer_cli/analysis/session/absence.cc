#include "viewer_cli/analysis/session/absence.h"

#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "common/base/text.h"
#include "proto/notices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

// The value of one of record's flags, which traces keep as --flag=value, or --flag for a switch.
std::optional<std::string> OptionOf(const Process& process, const std::string& flag) {
  std::optional<std::string> value;
  for (const std::string& word :
       SplitWords(process.info.options).value_or(std::vector<std::string>())) {
    if (word == flag) value = "true";
    if (word.starts_with(flag + "=")) value = word.substr(flag.size() + 1);
  }
  return value;
}

bool LeavesOut(const Process& process, Content content) {
  if (content == Content::kAllocations) {
    return process.counts.allocations == 0 && OptionOf(process, "--cuda-memory-usage") != "true";
  }
  if (content == Content::kStacks) {
    return OptionOf(process, "--call-stack").value_or("false") == "false";
  }
  const std::optional<std::string> traced = OptionOf(process, "--trace");
  if (!traced) return false;
  const std::vector<std::string_view> kinds = SplitList(*traced, ",");
  return std::none_of(kinds.begin(), kinds.end(), [&](std::string_view kind) {
    if (content == Content::kRanges) return kind == "nvtx";
    return kind.starts_with("cuda") || (content == Content::kGpuWork && kind == "gpu");
  });
}

std::string WhyNoWindow(const Process& process) {
  const std::optional<std::string> range = OptionOf(process, "--capture-range");
  if (range == "cudaProfilerApi") {
    return "the program never called cudaProfilerStart, which --capture-range=cudaProfilerApi "
           "waits for. Add the call, or record without the flag";
  }
  if (const auto name = OptionOf(process, "--nvtx-capture"); name || range == "nvtx") {
    return "the program never opened the NVTX range '" + name.value_or("") +
           "'. Check its name and domain in a recording without --capture-range";
  }
  if (const std::optional<std::string> delay = OptionOf(process, "--delay")) {
    return absl::StrCat("the recording ended after ",
                        DurationText(static_cast<double>(process.end_ns - process.info.start_ns)),
                        ", before --delay=", *delay, " had passed. Give a shorter delay");
  }
  return "the agent stayed dormant. Run `kernelight ctl start PID` while the job runs";
}

template <typename Predicate>
bool AnyProcess(const Trace& trace, Predicate holds) {
  return std::any_of(trace.processes.begin(), trace.processes.end(), holds);
}

}  // namespace

bool HasEvents(const Trace& trace) {
  return !trace.work.empty() || !trace.calls.empty() || !trace.ranges.empty() ||
         !trace.syncs.empty() || !trace.slices.empty() || !trace.allocations.empty() ||
         !trace.counters.empty();
}

bool HasRecordedEvents(const Trace& trace) {
  return AnyProcess(trace, [](const Process& process) {
    return process.counts.total() > 0 && !process.windows.empty();
  });
}

std::string WhyEmpty(const Trace& trace) {
  for (const Process& process : trace.processes) {
    for (const Notice& each : process.notices) {
      if (notice::EndsTracing(each.code)) return "tracing failed: " + each.message;
      if (each.code == notice::kSlowDisk) return each.message;
    }
  }
  uint64_t windows = 0;
  int64_t open_ns = 0;
  const Process* waiting = nullptr;
  for (const Process& process : trace.processes) {
    if (!process.info.has_windows) continue;
    waiting = &process;
    windows += process.windows.size();
    for (const Interval window : process.windows) open_ns += window.duration_ns();
  }
  if (waiting != nullptr && windows == 0) {
    return "no capture window was ever opened: " + WhyNoWindow(*waiting) + ".";
  }
  if (std::optional<std::string> reason = WhyLeftOut(trace, Content::kGpuWork)) return *reason;
  if (waiting != nullptr) {
    return absl::StrCat("the program did nothing with CUDA in its ",
                        CountOf(windows, "capture window", "capture windows"), " of ",
                        DurationText(static_cast<double>(open_ns)),
                        ". `kernelight info` shows when; record at another time, or for longer.");
  }
  if (AnyProcess(trace, [](const Process& process) { return !process.complete; })) {
    return "the recording ends before any event was written. If the program still runs, read the "
           "trace again later.";
  }
  const bool started_cuda =
      AnyProcess(trace, [](const Process& process) { return !process.devices.empty(); });
  return absl::StrCat(started_cuda ? "the program started CUDA but gave the GPU no work"
                                   : "the program never used CUDA",
                      ". Check that it reaches its GPU code.");
}

std::optional<std::string> WhyLeftOut(const Trace& trace, Content content) {
  if (trace.processes.empty() || (content == Content::kStacks && trace.stacks.size() > 1) ||
      AnyProcess(trace, [&](const Process& process) { return !LeavesOut(process, content); })) {
    return std::nullopt;
  }
  if (content == Content::kAllocations) {
    return "allocations were not recorded. `kernelight record --cuda-memory-usage` takes them.";
  }
  if (content == Content::kStacks) {
    return "call stacks were not recorded. `kernelight record --call-stack` takes them.";
  }
  constexpr std::array kNames = {"GPU work", "CUDA calls", "NVTX ranges"};
  return absl::StrCat("--trace=", OptionOf(trace.processes.front(), "--trace").value_or(""),
                      " left ", kNames[static_cast<size_t>(content)],
                      " out of the recording. Record with --trace=cuda,nvtx, the default.");
}

}  // namespace klt::viewer
