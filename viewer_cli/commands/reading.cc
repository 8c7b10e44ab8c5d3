#include "viewer_cli/commands/reading.h"

#include <absl/strings/str_replace.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "proto/failure.h"
#include "proto/kernel_name.h"
#include "proto/text.h"
#include "viewer_cli/analysis/session_info.h"
#include "viewer_cli/render/tables.h"
#include "viewer_cli/trace/load.h"

namespace klt::viewer {
namespace {

std::optional<int64_t> ParseTime(std::string_view text, int64_t if_empty) {
  if (Trim(text).empty()) return if_empty;
  absl::Duration time;
  const std::string plain = absl::StrReplaceAll(std::string(text), {{"µ", "u"}, {" ", ""}});
  if (!absl::ParseDuration(plain, &time) || absl::AbsDuration(time) > absl::Hours(1'000'000)) {
    return std::nullopt;
  }
  return absl::ToInt64Nanoseconds(time);
}

std::optional<Interval> ParseWindow(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return std::nullopt;
  const std::optional<int64_t> start = ParseTime(text.substr(0, colon), 0);
  const std::optional<int64_t> end = ParseTime(text.substr(colon + 1), INT64_MAX);
  if (!start || !end || *start >= *end) return std::nullopt;
  return Interval{*start, *end};
}

absl::Status ParseId(const std::string& flag, const std::string& text,
                     std::optional<uint32_t>& id) {
  if (text.empty()) return absl::OkStatus();
  const std::optional<uint64_t> number = ParseCount(text);
  if (!number || *number > UINT32_MAX) {
    return absl::InvalidArgumentError(flag + ": '" + text +
                                      "' is not a number. `kernelight info` lists them.");
  }
  id = static_cast<uint32_t>(*number);
  return absl::OkStatus();
}

absl::StatusOr<Trace> LoadQuietly(const Reading& reading) {
  const absl::StatusOr<Filter> filter = reading.ParseFilter();
  if (!filter.ok()) return filter.status();
  return LoadTrace(reading.files, *filter);
}

void WarnOfProblems(const Trace& trace) {
  for (const std::string& line : Shortcomings(trace)) Warn(line);
  for (const Notice& notice : RelevantNotices(trace)) Warn("while recording: " + notice.message);
}

}  // namespace

void Say(std::string_view message) { std::cerr << "kernelight: " << Printable(message) << '\n'; }

void Warn(std::string_view message) { Say("warning: " + std::string(message)); }

Flag Output::FormatFlag() {
  return {"--format", "FORMAT", "table (the default), csv or json", &format};
}

absl::Status Output::Check() const {
  if (is_table() || format == "csv" || format == "json") return absl::OkStatus();
  return absl::InvalidArgumentError("--format: '" + format + "' is not table, csv or json.");
}

Outcome Output::Print(const std::vector<Table>& tables) const {
  if (absl::Status status = Check(); !status.ok()) return status;
  if (format == "json") {
    WriteJson(tables, std::cout);
    return 0;
  }
  for (const Table& table : tables) {
    if (&table != &tables.front()) std::cout << '\n';
    is_table() ? WriteText(table, Terminal::Of(STDOUT_FILENO), std::cout)
               : WriteCsv(table, std::cout);
  }
  return 0;
}

Flag Reading::FilesFlag() { return {"FILE", "", "Traces; several are read as one", &files}; }

std::vector<Flag> Reading::ProcessFlags() {
  return {{"--pid", "N", "Only this process", &pid}, {"--device", "N", "Only this GPU", &device}};
}

std::vector<Flag> Reading::FlagsWith(std::vector<Flag> own) {
  own.insert(own.begin(), FilesFlag());
  own.insert(
      own.end(),
      {FormatFlag(),
       {"-k,--kernel-name", "NAME",
        "Only this kernel function, or those that regex:EXPRESSION finds, and their launch calls",
        &kernel},
       {"--nvtx", "NAME[/N]",
        "Only what happened in this NVTX range, or its N-th instance from 0, and the GPU work "
        "submitted there",
        &range},
       {"--time", "FROM:TO",
        "Only events that touch this window, such as 1.5ms:2ms or 3s:", &window}});
  for (const Flag& flag : ProcessFlags()) own.push_back(flag);
  return own;
}

absl::StatusOr<Filter> Reading::ParseFilter() const {
  if (files.empty()) return absl::InvalidArgumentError("name a trace file (.klt) to read.");
  Filter filter{.kernel = kernel, .range = range};
  absl::Status status = Check();
  status.Update(ParseId("--pid", pid, filter.pid));
  status.Update(ParseId("--device", device, filter.device));
  if (!status.ok()) return status;
  if (!window.empty() && !(filter.window = ParseWindow(window))) {
    return absl::InvalidArgumentError(
        "--time: '" + window +
        "' is not a window. Write FROM:TO with units (ns, us, ms, s), such as 1.5ms:2ms; either "
        "side may be left out.");
  }
  try {
    const KernelFilter checked(kernel);
  } catch (const Failure& failure) {
    return absl::InvalidArgumentError(failure.what());
  }
  return filter;
}

absl::StatusOr<Trace> Reading::Load() const {
  absl::StatusOr<Trace> trace = LoadQuietly(*this);
  if (trace.ok()) WarnOfProblems(*trace);
  return trace;
}

absl::StatusOr<Trace> Reading::LoadCounters() const {
  absl::StatusOr<Trace> trace = LoadQuietly(*this);
  if (!trace.ok()) return trace;
  if (!trace->counters.empty()) {
    WarnOfProblems(*trace);
    return trace;
  }
  for (const std::string& line : Shortcomings(*trace)) Warn(line);
  if (std::any_of(trace->processes.begin(), trace->processes.end(),
                  [](const Process& process) { return process.counts.counters > 0; })) {
    return absl::NotFoundError("no launch with counters passes these filters. Try without them.");
  }
  const std::vector<Notice> notices = RelevantNotices(*trace);
  return absl::NotFoundError("this trace has no counters. " +
                             (notices.empty()
                                  ? "Record with `kernelight record --set basic` to take them."
                                  : "While recording: " + notices.front().message));
}

}  // namespace klt::viewer
