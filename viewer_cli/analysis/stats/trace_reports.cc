// The reports with one row for each event.
#include <absl/strings/ascii.h>
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kKernelColumns = 9;
constexpr size_t kTransferColumns = 6;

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
  if (HasSize(transfer)) cells[0] = Count(transfer.bytes);
  if (HasSize(transfer) && duration_ns > 0) {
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
  if (transfer.copy_count > 1) cells[5] = Count(transfer.copy_count);
  return cells;
}

void Append(std::vector<Cell>& row, const std::vector<Cell>& cells) {
  row.insert(row.end(), cells.begin(), cells.end());
}

// From the rank to the stream. `stream` is null for work that is in none.
std::vector<Cell> PlaceCells(const Process& process, uint32_t device, const Stream* stream) {
  const std::string name = process.devices.contains(device) ? process.devices.at(device).name : "";
  return {RankOf(process),
          Count(process.info.pid),
          name.empty() ? absl::StrCat(device) : absl::StrCat(name, " (", device, ")"),
          stream != nullptr ? Count(stream->key.context) : Cell(),
          Cell(),
          stream != nullptr ? Count(stream->key.id) : Cell(),
          stream != nullptr && !stream->name.empty() ? Cell(stream->name) : Cell()};
}

std::vector<Cell> WorkRow(const Trace& trace, const GpuWork& item) {
  const Stream& stream = trace.streams[item.stream];
  const bool is_timed = item.timing != Timing::kUntimed;
  std::vector<Cell> row = {is_timed ? Cell(item.time.start_ns) : Cell(),
                           is_timed ? Cell(item.time.duration_ns()) : Cell(),
                           Count(item.correlation)};
  Append(row, item.is_kernel && !trace.IsWholeGraph(item)
                  ? KernelCells(trace.kernels[item.detail].shape)
                  : std::vector<Cell>(kKernelColumns));
  Append(row, item.is_kernel
                  ? std::vector<Cell>(kTransferColumns)
                  : TransferCells(trace.transfers[item.detail], item.time.duration_ns()));
  Append(row, PlaceCells(trace.processes[stream.process], stream.key.device, &stream));
  Append(row, {std::string(TimingName(item.timing)),
               item.is_kernel ? trace.KernelName(item.detail)
                              : OperationName(trace.transfers[item.detail].kind)});
  return row;
}

std::vector<Cell> SliceRow(const Trace& trace, const Slice& slice) {
  const Track& track = trace.tracks[slice.track];
  std::vector<Cell> row = {slice.time.start_ns, slice.time.duration_ns(),
                           slice.correlation != 0 ? Count(slice.correlation) : Cell()};
  Append(row, std::vector<Cell>(kKernelColumns));
  const MemoryKind memory = IsMigration(trace, slice) ? MemoryKind::kManaged : MemoryKind::kUnknown;
  const std::optional<uint64_t> bytes = BytesOf(trace, slice);
  Append(row, bytes ? TransferCells({.bytes = *bytes, .source = memory, .destination = memory},
                                    slice.time.duration_ns())
                    : std::vector<Cell>(kTransferColumns));
  Append(row,
         PlaceCells(trace.processes[track.process], track.device.value_or(0),
                    track.owner == TrackOwner::kStream ? &trace.streams[track.stream] : nullptr));
  Append(row, {std::string(TimingName(Timing::kTraced)), OperationName(trace, slice)});
  return row;
}

}  // namespace

Table GpuTrace(const Model& trace) {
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
                          {"Batch of", "", "copies_in_batch", Kind::kNumber, 1},
                          RankColumn(),
                          {"", "", "pid", Kind::kId},
                          {"", "Device", "device"},
                          {"", "Ctx", "context", Kind::kId},
                          {"", "GreenCtx", ""},
                          {"Stream", "Strm", "stream", Kind::kId},
                          {"", "", "stream_name"},
                          {trace.counters.empty() ? "" : "Timing", "", "timing"},
                          {"Name", "Name", "name", Kind::kSignature}}};
  const EventList<Slice> slices =
      trace.slices.Where([&](const Slice& slice) { return IsGpuWork(trace, slice); });
  if (trace.work.empty() && slices.empty()) return table;
  table.stream = [&trace, slices](const RowVisitor& visit) {
    auto slice = slices.begin();
    const auto visit_slices_until = [&](int64_t start_ns) {
      for (; slice != slices.end() && (*slice).time.start_ns <= start_ns; ++slice) {
        visit(SliceRow(trace, *slice));
      }
    };
    for (const GpuWork& item : trace.work) {
      visit_slices_until(item.time.start_ns);
      visit(WorkRow(trace, item));
    }
    visit_slices_until(INT64_MAX);
  };
  return table;
}

Table CallTrace(const Model& trace) {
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
  if (trace.calls.empty()) return table;
  table.stream = [&trace](const RowVisitor& visit) {
    const ProfilerTime profiler(trace);
    for (const Call& call : trace.calls) {
      const Thread& thread = trace.threads[call.thread];
      visit({call.time.start_ns, call.time.duration_ns() - profiler.In(call),
             trace.texts[call.name], Count(call.result), Count(call.correlation),
             RankOf(trace.processes[thread.process]), Count(trace.PidOf(thread)), Count(thread.id),
             Maybe<int64_t>(thread.priority), thread.name});
    }
  };
  return table;
}

}  // namespace klt::viewer
