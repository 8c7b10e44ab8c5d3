#include "tests/format/recording.h"

#include <numeric>
#include <stdexcept>

namespace klt::test {
namespace {

struct Definitions {
  std::map<uint64_t, std::string_view> texts = {{0, ""}};
  std::map<uint64_t, const kernelight::Kernel*> kernels{};
  std::map<uint64_t, const kernelight::MetricList*> metric_lists{};
  std::map<uint64_t, PythonStack> python_stacks = {{0, nullptr}};
};

// Reads a column of any type as `Value`. An empty column holds zeros.
template <typename Value = uint32_t, typename Column>
Value At(const Column& column, size_t row) {
  return static_cast<Value>(column.empty() ? 0 : column.at(static_cast<int>(row)));
}

Dim3 Dimensions(const google::protobuf::RepeatedField<uint32_t>& sizes) {
  return {sizes.at(0), sizes.at(1), sizes.at(2)};
}

// Calls `visit` with the number and the time of each row.
template <typename Visitor>
void ForEachRow(const kernelight::Times& times, Visitor visit) {
  std::vector<Interval> rows;
  int64_t end_ns = 0;
  for (const uint64_t duration_ns : times.duration_ns()) {
    const int64_t start_ns = end_ns + At<int64_t>(times.gap_ns(), rows.size());
    end_ns = start_ns + static_cast<int64_t>(duration_ns);
    rows.push_back({start_ns, end_ns});
  }
  for (const uint32_t row : times.untimed_row()) rows.at(row) = {};
  for (size_t row = 0; row < rows.size(); ++row) visit(row, rows[row]);
}

template <typename Columns, typename Visitor>
void ForEachWork(const Columns& columns, Visitor visit) {
  const kernelight::Stream& stream = columns.stream();
  StreamWork work{.stream = {stream.device(), stream.context(), stream.id()}};
  ForEachRow(columns.times(), [&](size_t row, Interval time) {
    work.time = time;
    work.correlation += At<uint64_t>(columns.correlation_delta(), row);
    work.graph_node += At<uint64_t>(columns.graph_node_delta(), row);
    visit(row, work);
  });
}

void AddGpuWork(const kernelight::Chunk& chunk, const Definitions& defined, Recording& recording) {
  for (const auto& columns : chunk.kernels()) {
    ForEachWork(columns, [&](size_t row, const StreamWork& work) {
      const kernelight::Kernel& kernel = *defined.kernels.at(At(columns.kernel_id(), row));
      recording.kernels.push_back(
          {work,
           defined.texts.at(kernel.name_id()),
           {Dimensions(kernel.grid()), Dimensions(kernel.block()), Dimensions(kernel.cluster()),
            kernel.registers_per_thread(), kernel.static_shared_bytes(),
            kernel.dynamic_shared_bytes(), kernel.local_bytes_per_thread(),
            kernel.shared_config_bytes()}});
    });
  }
  for (const auto& columns : chunk.transfers()) {
    ForEachWork(columns, [&](size_t row, const StreamWork& work) {
      recording.transfers.push_back(
          {work,
           {At<uint64_t>(columns.bytes(), row), At<TransferKind>(columns.kind(), row),
            At<MemoryKind>(columns.source(), row), At<MemoryKind>(columns.destination(), row),
            At(columns.source_device(), row), At(columns.destination_device(), row),
            std::max<uint64_t>(At(columns.copy_count(), row), 1)}});
    });
  }
}

void AddCalls(const kernelight::Chunk& chunk, const Definitions& defined, Recording& recording) {
  for (const auto& columns : chunk.syncs()) {
    uint64_t correlation = 0;
    ForEachRow(columns.times(), [&](size_t row, Interval time) {
      correlation += At<uint64_t>(columns.correlation_delta(), row);
      recording.syncs.push_back({time, correlation, At<SyncKind>(columns.kind(), row),
                                 columns.context(), At(columns.stream(), row)});
    });
  }
  for (const auto& columns : chunk.calls()) {
    uint64_t correlation = 0;
    ForEachRow(columns.times(), [&](size_t row, Interval time) {
      correlation += At<uint64_t>(columns.correlation_delta(), row);
      recording.calls.push_back({columns.thread(), time, correlation,
                                 defined.texts.at(At(columns.name_id(), row)),
                                 At(columns.result(), row),
                                 defined.python_stacks.at(At(columns.python_frame_id(), row))});
    });
  }
}

void AddRanges(const kernelight::RangeColumns& columns, const Definitions& defined,
               std::vector<RangeEvent>& ranges) {
  ForEachRow(columns.times(), [&](size_t row, Interval time) {
    ranges.push_back({columns.thread(), time, defined.texts.at(At(columns.name_id(), row)),
                      defined.texts.at(At(columns.domain_id(), row)),
                      At<RangeStyle>(columns.style(), row)});
  });
}

void AddSlicesAndNodes(const kernelight::Chunk& chunk, const Definitions& defined,
                       Recording& recording) {
  for (const auto& columns : chunk.slices()) {
    const SliceTrack track{.kind = defined.texts.at(columns.track().kind_id()),
                           .thread = columns.track().thread()};
    ForEachRow(columns.times(), [&](size_t row, Interval time) {
      recording.slices.push_back(
          {.track = track,
           .time = time,
           .name = defined.texts.at(At(columns.name_id(), row)),
           .python_stack = defined.python_stacks.at(At(columns.python_frame_id(), row))});
    });
  }
  for (const auto& columns : chunk.graph_nodes()) {
    GraphNodeEvent node;
    for (int row = 0; row < columns.node_delta_size(); ++row) {
      node.node += At<uint64_t>(columns.node_delta(), row);
      node.original += At<uint64_t>(columns.original_delta(), row);
      node.python_stack = defined.python_stacks.at(At(columns.python_frame_id(), row));
      recording.graph_nodes.emplace(node.node, node);
    }
  }
}

std::vector<MetricInfo> MetricsOf(uint64_t list_id, const Definitions& defined) {
  std::vector<MetricInfo> metrics;
  if (list_id == 0) return metrics;
  for (const auto& metric : defined.metric_lists.at(list_id)->metric()) {
    metrics.push_back({metric.name(), metric.unit()});
  }
  return metrics;
}

Samples SamplesOf(const kernelight::Samples& samples, const Definitions& defined) {
  return {MetricsOf(samples.metric_list_id(), defined),
          samples.start_ns(),
          {samples.duration_ns().begin(), samples.duration_ns().end()},
          {samples.value().begin(), samples.value().end()}};
}

void AddInstructions(const kernelight::Chunk& chunk, const Definitions& defined,
                     Recording& recording) {
  for (const auto& columns : chunk.instructions()) {
    std::vector<uint64_t> offsets(columns.offset_delta().begin(), columns.offset_delta().end());
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    recording.instructions.insert({columns.correlation(),
                                   {static_cast<InstructionMethod>(columns.method()),
                                    columns.stand_in_correlation(),
                                    columns.cubin_id(),
                                    std::string(defined.texts.at(columns.function_id())),
                                    MetricsOf(columns.metric_list_id(), defined),
                                    offsets,
                                    {columns.value().begin(), columns.value().end()},
                                    columns.sample_period_cycles()}});
  }
  for (const auto& piece : chunk.cubin_piece()) {
    std::string& cubin = recording.cubins[piece.cubin_id()];
    cubin.resize(piece.cubin_bytes());
    cubin.replace(piece.offset(), piece.content().size(), piece.content());
  }
}

void AddCounters(const kernelight::Chunk& chunk, const Definitions& defined, Recording& recording) {
  for (const auto& span : chunk.span()) {
    recording.spans.push_back({static_cast<SpanKind>(span.kind()),
                               span.thread(),
                               {span.start_ns(), span.end_ns()},
                               span.correlation()});
  }
  for (const auto& counters : chunk.counters()) {
    recording.counters.push_back(
        {counters.correlation(),
         counters.launch(),
         std::string(defined.texts.at(counters.name_id())),
         counters.device(),
         static_cast<CounterMethod>(counters.method()),
         counters.passes(),
         static_cast<CacheState>(counters.cache()),
         MetricsOf(counters.metric_list_id(), defined),
         {counters.value().begin(), counters.value().end()},
         counters.ran_apart(),
         {},
         SamplesOf(counters.samples(), defined),
         counters.missing_passes(),
         counters.has_work_spread() ? std::optional(counters.work_spread()) : std::nullopt,
         counters.group_end_correlation(),
         counters.graph_node()});
  }
  for (const auto& each : chunk.device_samples()) {
    recording.samples.push_back({each.device(), static_cast<int64_t>(each.interval_ns()),
                                 SamplesOf(each.samples(), defined)});
  }
  for (const auto& code : chunk.code_variant()) {
    recording.code_variants[code.correlation()] = code.variant();
  }
}

void AddDescription(const kernelight::Chunk& chunk, Recording& recording) {
  if (chunk.has_process()) recording.process = chunk.process();
  for (const auto& device : chunk.device()) recording.devices[device.index()] = device;
  for (const auto& name : chunk.thread_name()) recording.thread_names[name.thread()] = name.name();
  for (const auto& notice : chunk.notice()) {
    std::string& messages = recording.notices[notice.code()];
    if (messages.find(notice.message()) != std::string::npos) continue;
    messages += (messages.empty() ? "" : "\n") + notice.message();
  }
  recording.interim_notice = chunk.interim_notice().message();
  for (const auto& loss : chunk.loss()) recording.losses[loss.name()] = loss.count();
  recording.complete = chunk.last();
}

}  // namespace

Recording DecodeRecording(const std::string& bytes) {
  Recording recording{.trace = std::make_shared<kernelight::Trace>()};
  if (!recording.trace->ParseFromString(bytes)) throw std::runtime_error("not a whole trace");
  const auto& chunks = recording.trace->chunk();
  Definitions defined;
  for (const kernelight::Chunk& chunk : chunks) {
    if (chunk.recording_id() != chunks[0].recording_id()) {
      throw std::runtime_error("more than one recording");
    }
    for (const auto& text : chunk.text()) defined.texts[text.id()] = text.text();
    for (const auto& kernel : chunk.kernel()) defined.kernels[kernel.id()] = &kernel;
    for (const auto& list : chunk.metric_list()) defined.metric_lists[list.id()] = &list;
    for (const auto& frame : chunk.python_frame()) {
      const auto text = [&](uint64_t id) { return std::string(defined.texts.at(id)); };
      defined.python_stacks[frame.id()] = std::make_shared<PythonFrameInfo>(
          PythonFrameInfo{defined.python_stacks.at(frame.caller_id()), text(frame.file_id()),
                          text(frame.function_id()), frame.line(), text(frame.module_path_id()),
                          text(frame.module_class_id()), frame.is_backward_node()});
    }
  }
  for (const kernelight::Chunk& chunk : chunks) {
    AddDescription(chunk, recording);
    AddGpuWork(chunk, defined, recording);
    AddCalls(chunk, defined, recording);
    AddSlicesAndNodes(chunk, defined, recording);
    AddCounters(chunk, defined, recording);
    AddInstructions(chunk, defined, recording);
    for (const auto& columns : chunk.ranges()) AddRanges(columns, defined, recording.ranges);
    recording.open_ranges.clear();
    for (const auto& columns : chunk.open_ranges()) {
      AddRanges(columns, defined, recording.open_ranges);
    }
  }
  return recording;
}

}  // namespace klt::test
