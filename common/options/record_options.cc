#include "common/options/record_options.h"

#include <cctype>
#include <utility>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/flag_values.h"

namespace klt {
namespace {

struct FlagWord {
  const RecordFlag* flag;
  std::optional<std::string> attached_value;  // From --flag=value or -xvalue.
};

[[noreturn]] void RejectUnknown(const std::string& spelling) {
  std::vector<std::string> names;
  for (const RecordFlag& flag : RecordFlags()) {
    if (!flag.help.empty()) names.push_back("--" + std::string(flag.name));
  }
  const std::string guess =
      spelling.starts_with("--") ? " Did you mean " + Nearest(spelling, names) + "?" : "";
  throw Failure(notice::kBadOptions, "unknown option " + spelling + "." + guess +
                                         " `kernelight record --help` lists the options.");
}

const RecordFlag& Find(const std::string& spelling) {
  const bool is_long = spelling.starts_with("--");
  for (const std::span<const RecordFlag> flags : {RecordFlags(), NsightFlags()}) {
    for (const RecordFlag& flag : flags) {
      if (is_long ? spelling.substr(2) == flag.name : spelling[1] == flag.letter) return flag;
    }
  }
  RejectUnknown(spelling);
}

FlagWord Identify(const std::string& word) {
  const std::string spelling = word.substr(0, word.starts_with("--") ? word.find('=') : 2);
  std::optional<std::string> value;
  if (spelling.size() < word.size()) {
    value = word.substr(spelling.size() + (word[spelling.size()] == '=' ? 1 : 0));
  }
  return {&Find(spelling), std::move(value)};
}

// Nsight Compute gives -c and -s a number, and Nsight Systems a word.
const RecordFlag* Disambiguate(const RecordFlag* flag, const std::string& word,
                               const std::string& value) {
  if (std::isalpha(value[0] & 0xFF) == 0) return flag;
  if (word.starts_with("-c")) return &Find("--capture-range");
  return word.starts_with("-s") ? &Find("--sample") : flag;
}

// Nsight Compute writes yes and no, or on and off.
std::optional<std::string> AsBoolean(std::string_view word) {
  if (word == "true" || word == "yes" || word == "on") return "true";
  if (word == "false" || word == "no" || word == "off") return "false";
  return std::nullopt;
}

// Takes the flag's value, advancing `next` if it is a word of its own.
std::string TakeValue(const FlagWord& word, const std::vector<std::string>& words, size_t& next) {
  const bool has_next = next < words.size() && words[next] != "--";
  if (!word.flag->value.empty()) {
    if (word.attached_value) return *word.attached_value;
    if (has_next) return words[next++];
    throw Failure(notice::kBadOptions, "it needs a value: " + std::string(word.flag->value) + ".");
  }
  if (word.attached_value) {
    if (const auto value = AsBoolean(*word.attached_value)) return *value;
    throw Failure(notice::kBadOptions, "'" + *word.attached_value + "' is neither true nor false.");
  }
  // Nsight Systems writes `-f true`. As the last word, `true` can only be the program.
  const auto value = has_next && next + 1 < words.size() ? AsBoolean(words[next]) : std::nullopt;
  if (value) ++next;
  return value.value_or("true");
}

void RememberGiven(const RecordFlag& flag, const std::string& value, RecordOptions& options) {
  // Paths and variables are the user's own, and people mail traces.
  for (const char* name :
       {"output", "force-overwrite", "export", "host-name", "env-var", "from", "picked-launch"}) {
    if (flag.name == name) return;
  }
  const std::string spelling = "--" + std::string(flag.name);
  options.given.push_back(flag.value.empty() && value == "true" ? spelling
                                                                : spelling + "=" + value);
}

// [DOMAIN@]NAME[/] as NAME[@DOMAIN]. Empty for a pattern that says more.
std::string OnlyRangeOf(std::string pattern) {
  if (pattern.ends_with('/')) pattern.pop_back();
  if (pattern.starts_with("regex:") || pattern.find_first_of("/,[]*+\\") != pattern.npos) return "";
  const size_t at = pattern.find('@');
  return at == pattern.npos ? pattern : pattern.substr(at + 1) + "@" + pattern.substr(0, at);
}

void ApplyImplications(RecordOptions& options) {
  CounterOptions& counters = options.counters;
  if (options.trace.pytorch.enabled()) options.trace.nvtx = true;
  if (options.sampling.enabled) options.sampling.metrics = std::exchange(counters.metrics, {});
  // Nsight Compute names the range so.
  if (counters.measures_groups() && counters.step.empty() && counters.nvtx_includes.size() == 1) {
    counters.step = OnlyRangeOf(counters.nvtx_includes.front());
    if (!counters.step.empty()) counters.nvtx_includes.clear();
  }
  const bool selects_launches =
      !counters.kernel_filter.empty() || counters.launch_skip > 0 || counters.launch_count ||
      counters.every_launch || counters.kernel_id ||
      (!counters.devices.empty() && !options.sampling.enabled) || counters.skip_before_match > 0 ||
      counters.budget_ns || options.launcher.top > 0 || options.launcher.prints_details ||
      !counters.nvtx_includes.empty() || !counters.nvtx_excludes.empty() ||
      counters.flushes_caches || !counters.runs_kernels_again();
  if (options.launcher.imports_source && !counters.enabled()) counters.set = "full";
  if (selects_launches && !counters.enabled()) counters.set = "basic";
}

void CheckReplayMode(const RecordOptions& options) {
  using flag_value::Reject;
  const CounterOptions& counters = options.counters;
  if (options.sampling.enabled && counters.enabled()) {
    Reject(
        "--sample-counters reads every launch, and needs the GPU's counters to itself. Leave out "
        "the options that choose a set, a replay mode or launches, or record twice.");
  }
  if (counters.flushes_caches && !counters.runs_kernels_again()) {
    Reject("--cache-control all needs --replay-mode kernel. Leave one of them out.");
  }
  if (!counters.step.empty() && counters.mode != ReplayMode::kStep && !counters.measures_groups()) {
    Reject("--step needs --replay-mode step, and --range needs range or app-range.");
  }
  if (!counters.step.empty() && !options.trace.nvtx) {
    Reject("--step and --range need the ranges. Add nvtx to --trace.");
  }
  const bool picks_kernels = !counters.kernel_filter.empty() || counters.kernel_id ||
                             options.launcher.top > 0 || counters.skip_before_match > 0 ||
                             !counters.nvtx_includes.empty() || !counters.nvtx_excludes.empty();
  if (counters.measures_groups() && picks_kernels) {
    Reject(
        "the range modes measure all the kernels of a range together. Name it with --range NAME, "
        "and leave out the options that choose kernels.");
  }
  if (counters.mode == ReplayMode::kStep &&
      (counters.kernel_id || options.launcher.top > 0 || counters.every_launch)) {
    Reject(
        "step mode measures each launch of one step. Narrow that with -k or --nvtx-include, and "
        "leave out --kernel-id, --top and --every-launch.");
  }
  if (counters.reruns_program() &&
      (options.windows.delay_ns > 0 || options.windows.duration_ns || counters.budget_ns ||
       options.windows.trigger == Trigger::kControl)) {
    Reject(
        "each run of the program must choose the same launches, which a time cannot do. Use "
        "--capture-range, -s or -c in place of --delay, --duration, --dormant and --budget.");
  }
}

void CheckTogether(const RecordOptions& options) {
  using flag_value::Reject;
  const TraceOptions& trace = options.trace;
  const WindowOptions& windows = options.windows;
  if (trace.call_stacks && trace.calls == CallSelection::kNone) {
    Reject("--call-stack needs the calls that --trace leaves out. Add cuda to --trace.");
  }
  if (!trace.gpu_work &&
      (options.counters.enabled() || options.sampling.enabled || trace.allocations)) {
    Reject("counters and memory usage need the GPU work that --trace leaves out. Add cuda to it.");
  }
  if (trace.graph_sample_period > 0 && (options.counters.enabled() || options.sampling.enabled)) {
    Reject("counters need the nodes of every launch. Leave out --cuda-graph-trace sample.");
  }
  const CounterOptions& counters = options.counters;
  CheckReplayMode(options);
  const bool names_ranges = !counters.nvtx_includes.empty() || !counters.nvtx_excludes.empty();
  if (names_ranges && !trace.nvtx) {
    Reject("--nvtx-include and --nvtx-exclude need the ranges. Add nvtx to --trace.");
  }
  if ((options.launcher.top > 0) == options.launcher.top_from.empty()) {
    Reject("--top N and --from TRACE go together. Record the run once without counters first.");
  }
  if (options.launcher.top > 0 && (counters.kernel_id || counters.launch_skip > 0 || names_ranges ||
                                   counters.skip_before_match > 0 || counters.every_launch)) {
    Reject(
        "--top chooses the launches itself. Leave out --kernel-id, --every-launch, skips and "
        "ranges.");
  }
  if (windows.trigger == Trigger::kNvtxRange && windows.nvtx_range.empty()) {
    Reject("--capture-range nvtx needs the range's name: add --nvtx-capture NAME.");
  }
  if (windows.trigger == Trigger::kControl && windows.delay_ns > 0) {
    Reject("--delay and --dormant both say when to start. Give one of them.");
  }
  const bool ends = windows.has_range() ? windows.max_ranges != UINT64_MAX &&
                                              (windows.ends_with_range || windows.duration_ns)
                                        : windows.trigger == Trigger::kClock && windows.duration_ns;
  if (windows.kill_signal != 0 && !ends) {
    Reject("--kill needs a last capture window. Add --duration, or a --capture-range that stops.");
  }
}

}  // namespace

std::string WhyNoWindowOpened(const WindowOptions& options) {
  const std::string when = options.delay_ns > 0 ? " after the --delay" : "";
  switch (options.trigger) {
    case Trigger::kProfilerApi:
      return "the program did not call cudaProfilerStart" + when +
             ". Add that call (PyTorch: torch.cuda.profiler.start), or leave --capture-range out.";
    case Trigger::kNvtxRange:
      return "the program opened no NVTX range named '" + options.nvtx_range + "'" + when +
             ". Record without --nvtx-capture, and `kernelight stats` lists the names.";
    case Trigger::kControl:
      return "the recording stayed dormant. Run `kernelight ctl start PID` while the job runs.";
    case Trigger::kClock:
      break;
  }
  return "--delay and --duration count from the program's start, and it ended before that window "
         "or first used CUDA after it. Change them, or use --capture-range.";
}

RecordCommand ParseRecordCommand(const std::vector<std::string>& words) {
  RecordCommand command;
  size_t next = 0;
  while (next < words.size() && words[next].size() > 1 && words[next].starts_with('-')) {
    if (words[next++] == "--") break;
    const std::string& spelling = words[next - 1];
    FlagWord word = Identify(spelling);
    try {
      const std::string value = TakeValue(word, words, next);
      word.flag = Disambiguate(word.flag, spelling, value);
      word.flag->apply(command.options, value);
      RememberGiven(*word.flag, value, command.options);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), "--" + std::string(word.flag->name) + ": " + failure.what());
    }
  }
  ApplyImplications(command.options);
  CheckTogether(command.options);
  command.program.assign(words.begin() + static_cast<ptrdiff_t>(next), words.end());
  return command;
}

RecordOptions OptionsAsGiven(std::string_view text) {
  RecordOptions options;
  for (const std::string& spelling : SplitWords(text).value_or(std::vector<std::string>())) {
    if (!spelling.starts_with("--")) continue;
    try {
      const FlagWord word = Identify(spelling);
      word.flag->apply(options, word.attached_value.value_or("true"));
    } catch (const Failure&) {
      continue;
    }
  }
  return options;
}

RecordOptions ParseRecordOptions(std::string_view text) {
  std::optional<std::vector<std::string>> words = SplitWords(text);
  if (!words) {
    throw Failure(notice::kBadOptions, "a quote is not closed in: " + MaskSecrets(text));
  }
  words->emplace_back("--");
  RecordCommand command = ParseRecordCommand(*words);
  if (command.options.launcher.top > 0 && command.options.counters.picks.empty()) {
    throw Failure(notice::kBadOptions,
                  "--top reads a trace, which only `kernelight record` can do.");
  }
  if (!command.program.empty()) {
    throw Failure(notice::kBadOptions,
                  "'" + MaskSecrets(command.program.front()) +
                      "' is not an option. Put quotes around a value that has spaces.");
  }
  return std::move(command.options);
}

}  // namespace klt
