// The reports with one row for each event.
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/processes.h"
#include "viewer_cli/analysis/profiler_time.h"
#include "viewer_cli/analysis/reports.h"
#include "viewer_cli/analysis/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kKernelColumns = 9;
constexpr size_t kTransferColumns = 5;

// "Device Static".
std::string MemoryTitle(MemoryKind kind) {
  std::string name(MemoryName(kind));
  for (size_t i = 0; i < name.size(); ++i) {
    if (i == 0 || name[i - 1] == ' ') name[i] = absl::ascii_toupper(name[i]);
  }
  return name;
}

std::vector<Cell> KernelCells(const LaunchShape& shape) {
  return {Count(shape.grid[0]),
          Count(shape.grid[1]),
          Count(shape.grid[2]),
          Count(shape.block[0]),
          Count(shape.block[1]),
          Count(shape.block[2]),
          Count(shape.registers_per_thread),
          Count(shape.static_shared_bytes),
          Count(shape.dynamic_shared_bytes)};
}

std::vector<Cell> TransferCells(const Transfer& transfer, int64_t duration_ns) {
  std::vector<Cell> cells(kTransferColumns);
  cells[0] = Count(transfer.bytes);
  if (duration_ns > 0) {
    // Nsight Systems rounds the transfers per second down, and its CSV's readers get the same.
    const int64_t whole_per_second = 1'000'000'000 / duration_ns;
    const auto bytes = static_cast<double>(transfer.bytes);
    cells[2] = bytes / static_cast<double>(duration_ns);
    cells[1] = whole_per_second > 0 ? bytes * static_cast<double>(whole_per_second)
                                    : std::get<double>(cells[2]) * 1e9;
  }
  // It also has a memset's memory as the source.
  const bool is_memset = transfer.kind == TransferKind::kMemset;
  cells[3] = MemoryTitle(is_memset ? transfer.destination : transfer.source);
  if (!is_memset) cells[4] = MemoryTitle(transfer.destination);
  return cells;
}

}  // namespace

Table GpuTrace(const Trace& trace) {
  Table table{.columns = {{"Start", "Start (ns)", "start_ns", Kind::kTime},
                          {"Duration", "Duration (ns)", "duration_ns", Kind::kDuration},
                          {"", "CorrId", "correlation", Kind::kId},
                          {"", "GrdX", "grid_x", Kind::kId},
                          {"", "GrdY", "grid_y", Kind::kId},
                          {"", "GrdZ", "grid_z", Kind::kId},
                          {"", "BlkX", "block_x", Kind::kId},
                          {"", "BlkY", "block_y", Kind::kId},
                          {"", "BlkZ", "block_z", Kind::kId},
                          {"Registers", "Reg/Trd", "registers_per_thread", Kind::kNumber, 2},
                          {"", "StcSMem (MB)", "static_shared_bytes", Kind::kBytes, 0, 3},
                          {"", "DymSMem (MB)", "dynamic_shared_bytes", Kind::kBytes, 0, 3},
                          {"Bytes", "Bytes (MB)", "bytes", Kind::kBytes, 0, 3},
                          {"", "Throughput (MB/s)", "", Kind::kBytes, 0, 3},
                          {"GB/s", "", "gigabytes_per_second", Kind::kNumber, 1},
                          {"", "SrcMemKd", "source"},
                          {"", "DstMemKd", "destination"},
                          RankColumn(),
                          {"", "", "pid", Kind::kId},
                          {"", "Device", "device"},
                          {"", "Ctx", "context", Kind::kId},
                          {"", "GreenCtx", ""},
                          {"Stream", "Strm", "stream", Kind::kId},
                          {trace.counters.empty() ? "" : "Timing", "", "timing"},
                          {"Name", "Name", "name", Kind::kSignature}}};
  for (const GpuWork& item : trace.work) {
    const Stream& stream = trace.streams[item.stream];
    const Process& process = trace.processes[stream.process];
    const auto& devices = process.devices;
    const uint32_t device = stream.key.device;
    const bool is_timed = item.timing != Timing::kUntimed;
    std::vector<Cell>& row = table.rows.emplace_back();
    row = {is_timed ? Cell(item.time.start_ns) : Cell(),
           is_timed ? Cell(item.time.duration_ns()) : Cell(), Count(item.correlation)};
    for (const std::vector<Cell>& cells :
         {item.is_kernel && !trace.IsWholeGraph(item)
              ? KernelCells(trace.kernels[item.detail].shape)
              : std::vector<Cell>(kKernelColumns),
          item.is_kernel ? std::vector<Cell>(kTransferColumns)
                         : TransferCells(trace.transfers[item.detail], item.time.duration_ns())}) {
      row.insert(row.end(), cells.begin(), cells.end());
    }
    const std::string device_name = devices.contains(device) ? devices.at(device).name : "";
    row.insert(row.end(), {RankOf(process), Count(process.info.pid),
                           device_name.empty() ? absl::StrCat(device)
                                               : absl::StrCat(device_name, " (", device, ")"),
                           Count(stream.key.context), Cell(), Count(stream.key.id),
                           std::string(TimingName(item.timing)),
                           item.is_kernel ? trace.KernelName(item.detail)
                                          : OperationName(trace.transfers[item.detail].kind)});
  }
  return table;
}

Table CallTrace(const Trace& trace) {
  Table table{.columns = {{"Start", "Start (ns)", "start_ns", Kind::kTime},
                          {"Duration", "Duration (ns)", "duration_ns", Kind::kDuration},
                          {"Call", "Name", "name", Kind::kName},
                          {"Result", "Result", "result", Kind::kId},
                          {"", "CorrID", "correlation", Kind::kId},
                          RankColumn(),
                          {"", "Pid", "pid", Kind::kId},
                          {"Thread", "Tid", "thread", Kind::kId},
                          {"", "T-Pri", "thread_priority", Kind::kId},
                          {"", "Thread Name", "thread_name"}},
              .notes = {"Durations leave the profiler's own time out."}};
  const ProfilerTime profiler(trace);
  for (const Call& call : trace.calls) {
    const Thread& thread = trace.threads[call.thread];
    table.rows.push_back({call.time.start_ns, call.time.duration_ns() - profiler.In(call),
                          trace.texts[call.name], Count(call.result), Count(call.correlation),
                          RankOf(trace.processes[thread.process]), Count(trace.PidOf(thread)),
                          Count(thread.id), Maybe<int64_t>(thread.priority), thread.name});
  }
  return table;
}

}  // namespace klt::viewer
