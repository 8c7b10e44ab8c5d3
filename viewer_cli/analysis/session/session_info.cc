#include "viewer_cli/analysis/session/session_info.h"
#include "common/options/record_options.h"

#include <absl/strings/str_join.h>
#include <absl/time/time.h>

#include <algorithm>

#include "common/base/text.h"
#include "common/run/ranks.h"
#include "proto/chunk_frame.h"
#include "proto/import_notices.h"
#include "proto/notices.h"
#include "proto/versions.h"
#include "viewer_cli/analysis/metrics/attribute_names.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

Column Field(const std::string& title, const std::string& key, Kind kind = Kind::kText) {
  return {title, key, key, kind};
}

Table ProcessTable(const Trace& trace) {
  // An outline counts the rows of kernels, among which whole graphs are stored.
  const bool has_whole_graphs =
      std::any_of(trace.processes.begin(), trace.processes.end(), [](const Process& process) {
        return OptionsAsGiven(process.info.options).trace.whole_graphs;
      });
  return {
      .name = "processes",
      .title = "Processes",
      .columns = {Field("Command", "command"),
                  Field("PID", "pid", Kind::kId),
                  Field("Parent PID", "parent_pid", Kind::kId),
                  Field("Host", "host"),
                  Field("Options", "options"),
                  Field("Environment", "environment"),
                  Field("Start", "start_ns", Kind::kDuration),
                  Field("Duration", "duration_ns", Kind::kDuration),
                  Field("State", "state"),
                  Field(has_whole_graphs ? "Kernels, graphs" : "Kernels", "kernels", Kind::kNumber),
                  Field("With counters", "kernels_with_counters", Kind::kNumber),
                  Field("Copies, memsets", "transfers", Kind::kNumber),
                  Field("Synchronisations", "syncs", Kind::kNumber),
                  Field("CUDA calls", "calls", Kind::kNumber),
                  Field("Ended NVTX ranges", "ranges", Kind::kNumber),
                  Field("Driver's CUDA", "driver_version"),
                  Field("CUPTI", "cupti_version"),
                  Field("Written by", "producer"),
                  Field("Format", "format_version"),
                  Field("Rank", "rank", Kind::kId),
                  Field("Counter samples", "counter_samples", Kind::kNumber),
                  Field("Other work", "slices", Kind::kNumber)},
      .is_list_of_records = true};
}

std::vector<Cell> ProcessRow(const Process& process) {
  const ProcessInfo& info = process.info;
  const EventCounts& counts = process.counts;
  return {JoinWords(info.arguments),
          Count(info.pid),
          Count(info.parent_pid),
          info.host,
          info.options,
          JoinWords(info.environment),
          info.start_ns,
          process.end_ns - info.start_ns,
          process.complete    ? "complete"
          : process.is_paused ? "paused"
                              : "incomplete",
          Count(counts.kernels),
          Count(counts.counters),
          Count(counts.transfers + counts.extra_copies),
          Count(counts.syncs),
          Count(counts.calls),
          Count(counts.ranges),
          info.driver_version != 0 ? Cell(CudaVersionText(info.driver_version)) : Cell(),
          info.cupti_version != 0 ? Cell(CuptiVersionText(info.cupti_version)) : Cell(),
          info.producer,
          std::to_string(kMajorVersion) + "." + std::to_string(process.minor_version),
          RankOf(process),
          counts.samples > 0 ? Count(counts.samples) : Cell(),
          counts.slices > 0 ? Count(counts.slices) : Cell()};
}

Table DeviceTable() {
  return {.name = "devices",
          .title = "Devices",
          .columns = {RankColumn(),
                      Field("PID", "pid", Kind::kId),
                      Field("GPU", "device", Kind::kId),
                      Field("Name", "name", Kind::kName),
                      Field("Chip", "chip"),
                      Field("Capability", "compute_capability"),
                      Field("SMs", "sm_count", Kind::kNumber),
                      {"Memory", "memory_megabytes", "memory_bytes", Kind::kBytes},
                      {"L2", "l2_megabytes", "l2_bytes", Kind::kBytes}},
          .notes = {"--attributes lists all that CUDA says of them."}};
}

std::vector<Cell> DeviceRow(const Process& process, const DeviceInfo& device) {
  const auto major = AttributeOf(device, Attribute::kComputeMajor);
  const auto minor = AttributeOf(device, Attribute::kComputeMinor);
  return {RankOf(process),
          Count(process.info.pid),
          Count(device.index),
          device.name,
          Given(device.chip),
          major && minor ? Cell(std::to_string(*major) + "." + std::to_string(*minor)) : Cell(),
          Maybe(AttributeOf(device, Attribute::kSmCount)),
          device.memory_bytes != 0 ? Count(device.memory_bytes) : Cell(),
          Maybe(AttributeOf(device, Attribute::kL2Bytes))};
}

Table WindowTable() {
  return {.name = "windows",
          .title = "Capture windows",
          .columns = {Field("Rank", "rank", Kind::kId), Field("PID", "pid", Kind::kId),
                      Field("Start", "start_ns", Kind::kTime), Field("End", "end_ns", Kind::kTime),
                      Field("Duration", "duration_ns", Kind::kDuration)}};
}

void AddWindowRows(const Process& process, Table& table) {
  if (!process.info.has_windows) return;
  for (const Interval window : process.windows) {
    table.rows.push_back({RankOf(process), Count(process.info.pid), window.start_ns, window.end_ns,
                          window.duration_ns()});
  }
}

struct CountedLoss {
  std::string name;
  std::string meaning;
  uint64_t count;
};

// Those that the agent counted, and those that only a reader can see.
std::vector<CountedLoss> LossesOf(const Process& process) {
  std::vector<CountedLoss> losses = {
      {"lost_chunks", "chunks missing from the file", process.lost_chunks},
      {"untimed_records", "records without times, left out of durations", process.counts.untimed}};
  for (const auto& [name, count] : process.losses) {
    losses.push_back({name, std::string(loss::Meaning(name)), count});
  }
  std::erase_if(losses, [](const CountedLoss& each) { return each.count == 0; });
  return losses;
}

void AddIncomplete(const Trace& trace, std::vector<std::string>& lines) {
  constexpr size_t kMostNamed = 4;
  std::map<std::string_view, std::vector<const Process*>> by_reason;
  for (const Process& process : trace.processes) {
    if (process.complete || process.is_paused) continue;
    by_reason[notice::AnyBlamesDisk(process.notices)
                  ? "the disk did not take all of it"
                  : "the process was killed or still runs, or the file is cut"]
        .push_back(&process);
  }
  for (const auto& [reason, processes] : by_reason) {
    std::vector<std::string> names;
    std::vector<uint32_t> ranks;
    for (const Process* process : processes) {
      if (process->rank && processes.size() > kMostNamed) {
        ranks.push_back(*process->rank);
      } else {
        names.push_back(ProcessLabel(*process));
      }
    }
    if (!ranks.empty()) names.push_back(RanksText(ranks));
    for (const std::string& name : names) {
      lines.push_back("the recording of " + name + " is incomplete: " + std::string(reason));
    }
  }
}

// Whoever reads one rank knows that there are others.
void AddMissingRanks(const Trace& trace, std::vector<std::string>& lines) {
  constexpr uint32_t kLargestJob = 1 << 20;
  std::map<uint32_t, size_t> recordings;  // With kernels, by rank.
  std::set<uint32_t> sizes;
  for (const Process& process : trace.processes) {
    if (!process.rank) continue;
    recordings[*process.rank] += process.counts.kernels > 0 ? 1 : 0;
    const std::optional<uint32_t> size = JobSizeIn(process.info.environment);
    if (size && process.counts.kernels > 0) sizes.insert(*size);
  }
  if (sizes.size() > 1) {
    lines.push_back("these are traces of different jobs, with " + absl::StrJoin(sizes, " and ") +
                    " ranks. They are not matched with each other, but their times are added up");
    return;
  }
  if (recordings.size() < 2) return;
  const uint32_t size = sizes.empty() ? recordings.rbegin()->first : *sizes.begin();
  std::vector<uint32_t> missing;
  for (uint32_t rank = 0; rank < std::min(size, kLargestJob); ++rank) {
    if (!recordings.contains(rank)) missing.push_back(rank);
  }
  if (!missing.empty()) lines.push_back("there is no trace of " + RanksText(missing));
  std::vector<uint32_t> repeated;
  for (const auto& [rank, count] : recordings) {
    if (count > 1) repeated.push_back(rank);
  }
  if (repeated.empty()) return;
  lines.push_back("there are several recordings of " + RanksText(repeated) +
                  ". Those of different jobs are not matched with each other, but their times are "
                  "added up");
}

// One line for each code, since a job may have hundreds of ranks.
void AddImportNotices(const Trace& trace, std::vector<std::string>& lines) {
  std::map<std::string, std::vector<std::string>> by_code;
  for (const uint32_t next : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[next];
    const std::string owner = trace.processes.size() > 1 ? ProcessLabel(process) + ": " : "";
    for (const Notice& each : process.notices) {
      if (notice::IsOfImport(each.code)) by_code[each.code].push_back(owner + each.message);
    }
  }
  for (const auto& [code, messages] : by_code) {
    lines.push_back(messages.front());
    if (messages.size() == 1) continue;
    lines.back() += " `kernelight info` has the same notice for " +
                    CountOf(messages.size() - 1, "more process.", "more processes.");
  }
}

}  // namespace

std::vector<Table> SessionInfo(const Trace& trace, const Filter& filter) {
  Table processes = ProcessTable(trace);
  Table devices = DeviceTable();
  Table losses{.name = "losses",
               .title = "Losses",
               .columns = {RankColumn(), Field("PID", "pid", Kind::kId),
                           Field("Count", "count", Kind::kNumber), Field("", "name"),
                           Field("Of", "meaning")}};
  Table notices{.name = "notices",
                .title = "Notices",
                .columns = {RankColumn(), Field("PID", "pid", Kind::kId), Field("", "code"),
                            Field("Message", "message")}};
  Table windows = WindowTable();
  bool has_windows = false;
  for (const uint32_t next : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[next];
    if (!filter.Keeps(process)) continue;
    has_windows = has_windows || process.info.has_windows;
    AddWindowRows(process, windows);
    const Cell own_pid = Count(process.info.pid);
    processes.rows.push_back(ProcessRow(process));
    for (const auto& [index, info] : process.devices) {
      if (filter.device.value_or(index) == index) devices.rows.push_back(DeviceRow(process, info));
    }
    for (const CountedLoss& each : LossesOf(process)) {
      losses.rows.push_back({RankOf(process), own_pid, Count(each.count), each.name, each.meaning});
    }
    for (const Notice& each : process.notices) {
      notices.rows.push_back({RankOf(process), own_pid, each.code, each.message});
    }
  }
  if (devices.rows.empty()) devices.notes.clear();
  std::vector<Table> tables = {processes, devices, losses, notices};
  if (has_windows) tables.push_back(windows);
  if (!trace.comments.empty()) tables.push_back(CommentTable(trace.comments));
  return tables;
}

Table DeviceAttributes(const Trace& trace, const Filter& filter) {
  Table table{
      .name = "device_attributes",
      .title = "Device attributes",
      .columns = {RankColumn(), Field("PID", "pid", Kind::kId), Field("GPU", "device", Kind::kId),
                  Field("Attribute", "attribute"), Field("Value", "value", Kind::kNumber)}};
  for (const uint32_t next : ProcessesInOrder(trace)) {
    const Process& process = trace.processes[next];
    for (const auto& [index, device] : process.devices) {
      if (!filter.Keeps(process) || filter.device.value_or(index) != index) continue;
      for (const auto& [attribute, value] : device.attributes) {
        table.rows.push_back({RankOf(process), Count(process.info.pid), Count(index),
                              AttributeName(attribute), value});
      }
    }
  }
  return table;
}

Table CommentTable(const std::vector<Comment>& comments) {
  Table table{.name = "comments",
              .title = "Comments",
              .columns = {Field("Written", ""), Field("", "time"), Field("By", "author"),
                          Field("Kernel", "kernel", Kind::kKernel), Field("Section", "section"),
                          Field("Comment", "text")}};
  for (const Comment& comment : comments) {
    const absl::Time time = absl::FromUnixNanos(comment.unix_ns);
    table.rows.push_back({absl::FormatTime("%Y-%m-%d %H:%M UTC", time, absl::UTCTimeZone()),
                          absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", time, absl::UTCTimeZone()),
                          Given(comment.author), Given(comment.kernel), Given(comment.section),
                          comment.text});
  }
  return table;
}

std::vector<std::string> Shortcomings(const Trace& trace) {
  std::vector<std::string> lines = trace.file_problems;
  std::map<std::string, uint64_t> totals;
  AddIncomplete(trace, lines);
  AddMissingRanks(trace, lines);
  for (const Process& process : trace.processes) {
    for (const CountedLoss& each : LossesOf(process)) {
      // That is how those counters are taken, and no fault.
      if (each.name != loss::kLaunchesInPasses.name) totals[each.meaning] += each.count;
    }
  }
  for (const auto& [meaning, count] : totals) {
    lines.push_back(meaning + ": " + NumberText(static_cast<double>(count)));
  }
  AddImportNotices(trace, lines);
  return lines;
}

std::vector<Notice> RelevantNotices(const Trace& trace) {
  const bool has_counters = std::any_of(trace.processes.begin(), trace.processes.end(),
                                        [](const Process& p) { return p.counts.counters > 0; });
  const auto has_kernels = [](const Process& process) { return process.counts.kernels > 0; };
  const bool any_has_kernels = std::ranges::any_of(trace.processes, has_kernels);
  std::vector<Notice> notices;
  for (const Process& process : trace.processes) {
    // A launcher such as torchrun starts CUDA and leaves the kernels to its children.
    const bool needs_no_match = has_counters || (any_has_kernels && !has_kernels(process));
    for (const Notice& each : process.notices) {
      if (notice::IsOfImport(each.code)) continue;
      if (needs_no_match && each.code == notice::kNoKernelMatched) continue;
      if (std::find(notices.begin(), notices.end(), each) == notices.end()) notices.push_back(each);
    }
  }
  return notices;
}

}  // namespace klt::viewer
