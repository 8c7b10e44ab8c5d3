// Trace-event JSON: PyTorch's; our own export, which adds arguments and an array of records; and
// XLA's, whose events are translated to PyTorch's.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/text.h"
#include "proto/import_notices.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/exchange/chrome/chrome_record_import.h"
#include "viewer_cli/exchange/export_words.h"
#include "viewer_cli/exchange/pytorch/event_times.h"
#include "viewer_cli/exchange/pytorch/merged_ranks.h"
#include "viewer_cli/exchange/pytorch/python_stacks.h"
#include "viewer_cli/exchange/pytorch/pytorch_collectives.h"
#include "viewer_cli/exchange/xla/xla_import.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

using json::Id;
using json::Integer;
using json::IntegerOf;
using json::Json;
using json::Member;
using json::Small;
using json::Text;

Dim3 DimensionsOf(const Json& list) {
  Dim3 dimensions{};
  for (size_t i = 0; i < dimensions.size(); ++i) {
    dimensions[i] = static_cast<uint32_t>(IntegerOf(json::Element(list, i)).value_or(0));
  }
  return dimensions;
}

// PyTorch has only the sum of static and dynamic shared memory.
LaunchShape ShapeOf(const Json& arguments) {
  const uint32_t dynamic_bytes = Small(arguments, "dynamic shared memory");
  return {.grid = DimensionsOf(Member(arguments, "grid")),
          .block = DimensionsOf(Member(arguments, "block")),
          .cluster = DimensionsOf(Member(arguments, "cluster")),
          .registers_per_thread = Small(arguments, "registers per thread"),
          .static_shared_bytes = Small(arguments, "shared memory") - dynamic_bytes,
          .dynamic_shared_bytes = dynamic_bytes,
          .local_bytes_per_thread = Small(arguments, "local memory per thread"),
          .shared_config_bytes = Small(arguments, "shared memory per SM")};
}

MemoryKind MemoryKindOf(const auto& has_name) {
  for (int value = 1; value <= static_cast<int>(MemoryKind::kManagedStatic); ++value) {
    const auto kind = static_cast<MemoryKind>(value);
    if (has_name(std::string(MemoryName(kind)))) return kind;
  }
  return MemoryKind::kUnknown;
}

// The kinds are only in the name: "Memcpy HtoD (Pageable -> Device)", "Memset (Device)".
Transfer TransferOf(const std::string& name, const Json& arguments, bool is_memset) {
  const std::string lower = absl::AsciiStrToLower(name);
  Transfer transfer{.bytes = Id(arguments, "bytes"),
                    .kind = is_memset ? TransferKind::kMemset : TransferKind::kUnknown,
                    .source = MemoryKindOf([&](const std::string& word) {
                      return absl::StrContains(lower, "(" + word + " ->");
                    }),
                    .destination = MemoryKindOf(
                        [&](const std::string& word) { return lower.ends_with(word + ")"); }),
                    .source_device = Small(arguments, "fromDevice"),
                    .destination_device = Small(arguments, "toDevice"),
                    .copy_count = Id(arguments, "copies")};
  for (int value = 1; value <= static_cast<int>(TransferKind::kPeerToPeer); ++value) {
    const auto kind = static_cast<TransferKind>(value);
    if (name.find(ShortOperationName(kind)) != std::string::npos) transfer.kind = kind;
  }
  return transfer;
}

AllocationEvent AllocationOf(const Json& event, int64_t time_ns) {
  const Json& arguments = Member(event, "args");
  return {.time_ns = time_ns,
          .correlation = Id(arguments, "correlation"),
          .address = Id(arguments, "address"),
          .bytes = Id(arguments, "bytes"),
          .device = Small(arguments, "device"),
          .kind = MemoryKindOf(
              [&](const std::string& word) { return word == Text(arguments, "memory"); }),
          .is_release = Text(event, "name") == "Release"};
}

SyncEvent SyncOf(const Json& arguments, Interval time) {
  const uint32_t stream = Small(arguments, "stream");
  return {time, Id(arguments, "correlation"),
          kSyncWords.Parse<SyncKind>(Text(arguments, "cuda_sync_kind")),
          Small(arguments, "context"), stream == UINT32_MAX ? 0 : stream};
}

// As emit_nvtx writes them. A list of tensors is one level deeper.
std::string SizesText(const Json& sizes, int levels = 3) {
  if (!sizes.is_array() || levels == 0) return absl::StrCat(IntegerOf(sizes).value_or(0));
  std::vector<std::string> items;
  for (const Json& item : sizes) items.push_back(SizesText(item, levels - 1));
  return "[" + Join(items, ", ") + "]";
}

// "thread 4037 (python3)" is "python3".
std::string BareThreadName(const std::string& name) {
  const size_t opening = name.find('(');
  if (!name.starts_with("thread ") || !name.ends_with(')') || opening == name.npos) return name;
  return name.substr(opening + 1, name.size() - opening - 2);
}

void AddDevice(const Json& gpu, std::map<uint32_t, DeviceInfo>& devices) {
  DeviceInfo& device = devices[Small(gpu, "id")];
  device.name = Text(gpu, "name");
  device.memory_bytes = Id(gpu, "totalGlobalMem");
  SetAttribute(device, Attribute::kSmCount, IntegerOf(Member(gpu, "numSms")));
  SetAttribute(device, Attribute::kComputeMajor, IntegerOf(Member(gpu, "computeMajor")));
  SetAttribute(device, Attribute::kComputeMinor, IntegerOf(Member(gpu, "computeMinor")));
}

bool IsBareName(const std::string& tid) {
  return !tid.empty() && std::ranges::none_of(tid, absl::ascii_isdigit);
}

// Some tools make a text of a pid or a tid.
std::string PidOf(const Json& event) {
  const std::optional<int64_t> number = IntegerOf(Member(event, "pid"));
  return number ? std::to_string(*number) : Text(event, "pid");
}
uint32_t TidOf(const Json& event) {
  if (IntegerOf(Member(event, "tid"))) return Small(event, "tid");
  const std::string& text = Text(event, "tid");
  // Threads that have only names must not become one.
  return IsBareName(text) ? static_cast<uint32_t>(std::hash<std::string>{}(text) % 1'000'000'000)
                          : LastNumberIn(text);
}

template <typename Visit>
void ForEachTime(ImportedProcess& process, const Visit& visit) {
  for (CallEvent& call : process.calls) visit(call.time, /*is_work=*/false);
  for (RangeEvent& range : process.ranges) visit(range.time, /*is_work=*/false);
  for (SyncEvent& sync : process.syncs) visit(sync.time, /*is_work=*/false);
  for (KernelEvent& kernel : process.kernels) visit(kernel.work.time, /*is_work=*/true);
  for (TransferEvent& transfer : process.transfers) visit(transfer.work.time, /*is_work=*/true);
}

// PyTorch writes 0 for a time that it did not get. A file whose times count from its own start has
// a true 0 too, so an event that lasts is untimed only if it cannot have begun then.
void MarkUntimedEvents(ImportedProcess& process) {
  constexpr int64_t kSecondNs = 1'000'000'000;
  std::optional<int64_t> first_ns;
  ForEachTime(process, [&](Interval time, bool /*is_work*/) {
    if (time.start_ns > 0) first_ns = std::min(first_ns.value_or(INT64_MAX), time.start_ns);
  });
  const bool all_is_late = first_ns > 3600 * kSecondNs;
  const bool calls_are_late =
      !process.calls.empty() && std::ranges::all_of(process.calls, [&](const CallEvent& call) {
        return call.time.start_ns > kSecondNs || call.time == Interval{};
      });
  ForEachTime(process, [&](Interval& time, bool is_work) {
    const bool lacks_start =
        time.start_ns == 0 && (time.end_ns == 0 || all_is_late || (is_work && calls_are_late));
    if (lacks_start || time.end_ns < time.start_ns) time = kNoTime;
  });
}

class Importer {
 public:
  explicit Importer(Imported& imported)
      : imported_(imported), stacks_(imported), collectives_(imported) {}

  json::Visitors Visitors() {
    const auto add_event = [this](const Json& event) { AddEvent(event); };
    return {{"traceEvents", add_event},
            {"", add_event},
            {"kernelight", [this](const Json& record) { AddRecord(record); }},
            {"deviceProperties", [this](const Json& gpu) { AddDevice(gpu, devices_); }},
            {"schemaVersion", [this](const Json& /*version*/) { is_pytorchs_ = true; }},
            {"host_name", [this](const Json& name) { host_ = json::TextOf(name); }},
            {"baseTimeNanoseconds",
             [this](const Json& ns) { base_unix_ns_ = IntegerOf(ns).value_or(0); }},
            {"distributedInfo", [this](const Json& job) {
               rank_ = IntegerOf(Member(job, "rank"));
               job_size_ = IntegerOf(Member(job, "world_size"));
             }}};
  }

  void Finish(const json::Content& content) {
    for (auto& [thread, edges] : edges_) {
      for (const JoinedSpan& span : JoinSpans(std::move(edges)))
        AddSpan(span.event, span.duration_ns);
    }
    if (content.keys.contains("kernelight")) {
      imported_.producer = "Kernelight's JSON, imported";
    } else {
      imported_.producer =
          xla_events_ > 0 ? "XLA's profiler, imported" : "PyTorch's profiler, imported";
      FinishForeign();
    }
    imported_.origin_unix_ns = static_cast<int64_t>(base_unix_ns_ + imported_.origin_ns);
    const auto first = std::ranges::find_if(
        imported_.processes, [](const auto& entry) { return !entry.second.is_empty(); });
    if (first == imported_.processes.end()) return;
    std::vector<Notice>& notices = first->second.notices;
    if (content.unreadable_items > 0) {
      notices.push_back(
          {notice::kUnreadableEvents,
           CountOf(content.unreadable_items, "event", "events") +
               " of the imported file could not be read as JSON, and the trace lacks " +
               (content.unreadable_items == 1 ? "it." : "them.")});
    }
    if (xla_events_ == kMostXlaEvents) {
      notices.push_back({notice::kEventLimit,
                         "the imported file has a million events, after which XLA leaves out the "
                         "rest. Profile fewer steps."});
    }
  }

  absl::Status WhyEmpty(const std::string& path, const json::Content& content) const {
    if (content.unreadable_items > 0 && content.keys.contains("traceEvents")) {
      return absl::DataLossError(path + " has no event that can be read. Copy or export it again.");
    }
    if (xla_events_ > 0) {
      return absl::FailedPreconditionError(
          path +
          " has no annotations, CUDA calls or GPU work. Check that the program runs inside "
          "jax.profiler.trace, and waits there for its results with block_until_ready.");
    }
    if (!content.keys.contains("traceEvents") || (has_events_ && !is_pytorchs_)) {
      return absl::FailedPreconditionError(path + " is " + std::string(kNotImportable));
    }
    return absl::FailedPreconditionError(
        path +
        " has no operators, CUDA calls or GPU work. Check that the model runs inside "
        "torch.profiler's `with` block, and that its schedule reaches an active step.");
  }

 private:
  void AddEvent(const Json& event) {
    const std::string& phase = Text(event, "ph");
    if (phase == "X" || phase == "i") {
      AddSpan(event, phase == "X" ? NanosecondsOf(Member(event, "dur")) : 0);
    } else if (phase == "B" || phase == "E") {
      edges_[{PidOf(event), TidOf(event)}].push_back(event);
    } else if (phase == "M") {
      const std::string pid = PidOf(event);
      const std::string& name = Text(Member(event, "args"), "name");
      if (Text(event, "name") == "thread_name") thread_names_[pid][TidOf(event)] = name;
      if (Text(event, "name") == "process_name") process_names_[pid] = name;
    }
  }

  void AddSpan(const Json& event, std::optional<int64_t> duration) {
    const std::string pid = PidOf(event);
    if (const std::string& tid = Text(event, "tid"); IsBareName(tid))
      thread_names_[pid].try_emplace(TidOf(event), tid);
    has_events_ = true;
    is_pytorchs_ = is_pytorchs_ || Text(event, "cat") == "Trace";
    const std::optional<int64_t> start = NanosecondsOf(Member(event, "ts"));
    const Interval time = start && duration ? Interval{*start, *start + *duration} : kNoTime;
    if (const std::string& process_name = process_names_[pid]; IsXlaEvent(event, process_name)) {
      ++xla_events_;
      Add(AsPytorchEvent(event, process_name), time);
    } else {
      Add(event, time);
    }
    ranks_.Note(pid, imported_.processes[0]);
  }

  void AddRecord(const Json& record) {
    if (Text(record, "record") != "untimed") return ImportRecord(record, imported_);
    Add(record, kNoTime);
  }

  // Old versions of PyTorch have the categories in capitals and without their prefix.
  void Add(const Json& event, Interval time) {
    const std::string category = absl::AsciiStrToLower(Text(event, "cat"));
    const Json& arguments = Member(event, "args");
    ImportedProcess& process = imported_.processes[Integer(arguments, "recording")];
    const bool is_operator = category == "cpu_op" || category == "operator";
    if (category == "kernel") {
      AddKernel(event, WorkOf(event, time), process);
    } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
      process.transfers.push_back({WorkOf(event, time), TransferOf(Text(event, "name"), arguments,
                                                                   category.ends_with("memset"))});
    } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "runtime") {
      AddCall(event, time, process);
    } else if (is_operator || category == "user_annotation") {
      AddRange(event, time, is_operator, process);
    } else if (category == "python_function") {
      stacks_.AddFunction(PidOf(event), TidOf(event), time, Text(event, "name"));
    } else if (category == "cuda_sync") {
      process.syncs.push_back(SyncOf(arguments, time));
    } else if (category == "cuda_memory") {
      process.allocations.push_back(AllocationOf(event, time.start_ns));
    } else if (category == "cuda_startup") {
      process.spans.push_back({SpanKind::kCudaStartup, ThreadOf(event), time});
    }
  }

  static StreamWork WorkOf(const Json& event, Interval time) {
    const Json& arguments = Member(event, "args");
    const uint32_t stream =
        arguments.contains("stream") ? Small(arguments, "stream") : TidOf(event);
    return {{Small(arguments, "device"), Small(arguments, "context"), stream},
            time,
            Id(arguments, "correlation"),
            Id(arguments, "graph node id")};
  }

  static uint32_t ThreadOf(const Json& event) {
    const std::optional<int64_t> moved_from = IntegerOf(Member(Member(event, "args"), "thread"));
    return moved_from ? static_cast<uint32_t>(*moved_from) : TidOf(event);
  }

  void AddKernel(const Json& event, const StreamWork& work, ImportedProcess& process) {
    const Json& arguments = Member(event, "args");
    const std::string& symbol = Text(arguments, "symbol");
    process.kernels.push_back({work, imported_.Keep(symbol.empty() ? Text(event, "name") : symbol),
                               ShapeOf(arguments), Small(arguments, "whole graph")});
    collectives_.NoteKernel(process.kernels.back(), arguments);
    if (const uint32_t variant = Small(arguments, "code variant"); variant != 0) {
      process.code_variants.push_back({work.correlation, work.graph_node, variant});
    }
  }

  void AddRange(const Json& event, Interval time, bool is_operator, ImportedProcess& process) {
    const Json& arguments = Member(event, "args");
    const RangeEvent range{
        ThreadOf(event),
        time,
        imported_.Keep(Text(event, "name")),
        is_operator ? kOperatorDomain : imported_.Keep(Text(arguments, "domain")),
        kStyleWords.Parse<RangeStyle>(Text(arguments, "style")),
        InputsOf(arguments)};
    (Member(arguments, "cut") == true ? process.cut_ranges : process.ranges).push_back(range);
    collectives_.NoteRange(range, arguments);
    if (is_operator) stacks_.AddOperator(PidOf(event), range, arguments);
  }

  // The sizes and types of an operator's inputs, as PyTorch or our own export has them.
  std::span<const Argument> InputsOf(const Json& arguments) {
    const Json& exported = Member(arguments, "arguments");
    std::pair texts(Text(exported, kSizesArgument.data()), Text(exported, kTypesArgument.data()));
    if (const Json& sizes = Member(arguments, "Input Dims"); sizes.is_array()) {
      texts.first = SizesText(sizes);
      std::vector<std::string> types;
      for (const Json& type : Member(arguments, "Input type")) types.push_back(json::TextOf(type));
      texts.second = Join(types, ", ");
    }
    if (texts.first.find_first_of("0123456789") == std::string::npos) return {};
    const auto [inputs, is_new] = inputs_.try_emplace(texts);
    if (is_new) {
      std::vector<Argument> list = {
          {kSizesArgument, ArgumentType::kText, 0, imported_.Keep(texts.first)}};
      if (!texts.second.empty())
        list.push_back({kTypesArgument, ArgumentType::kText, 0, imported_.Keep(texts.second)});
      inputs->second = imported_.Keep(std::move(list));
    }
    return inputs->second;
  }

  void AddCall(const Json& event, Interval time, ImportedProcess& process) {
    const Json& arguments = Member(event, "args");
    const uint64_t correlation = Id(arguments, "correlation");
    process.calls.push_back({ThreadOf(event), time, correlation,
                             imported_.Keep(Text(event, "name")), Small(arguments, "result")});
    if (const int64_t stack = Integer(arguments, "stack"); stack != 0) {
      process.call_stacks.emplace_back(correlation, stack);
    }
    if (const int64_t frame = Integer(arguments, "python frame"); frame != 0) {
      process.python_stacks[correlation] = frame;
    }
    if (&process == &imported_.processes[0]) {
      stacks_.AddCall(PidOf(event), process.calls.back(), process.calls.size() - 1);
    }
  }

  // Another tool's file has no records of its processes, nor an origin.
  void FinishForeign() {
    ImportedProcess all = std::move(imported_.processes[0]);
    stacks_.Assign(all.calls);
    MarkUntimedEvents(all);
    uint64_t untimed = 0;
    std::optional<int64_t> earliest_ns;
    ForEachTime(all, [&](Interval time, bool /*is_work*/) {
      if (time == kNoTime) return static_cast<void>(++untimed);
      earliest_ns = std::min(earliest_ns.value_or(INT64_MAX), time.start_ns);
    });
    imported_.origin_ns = earliest_ns.value_or(0);
    if (untimed > 0) {
      imported_.absences.push_back(CountOf(untimed, "event", "events") +
                                   " without times, counted but left out of durations");
    }
    if (all.kernels.empty() && all.transfers.empty()) {
      imported_.absences.emplace_back(
          xla_events_ > 0 ? "no GPU work. Check that jax.devices() lists a GPU"
                          : "no GPU work. Give torch.profiler ProfilerActivity.CUDA to record it");
    }
    std::vector<RankOfFile> ranks = ranks_.Split(std::move(all));
    // A merged file has the header of one of its parts.
    if (ranks.size() == 1 && rank_) ranks.front().rank = rank_;
    int64_t id = 0;
    for (auto& [process, rank, host_pids] : ranks) {
      process.info.host = host_;
      if (rank) process.info.environment = {absl::StrCat("RANK=", *rank)};
      if (rank && job_size_)
        process.info.environment.push_back(absl::StrCat("WORLD_SIZE=", *job_size_));
      collectives_.AddSlices(rank, process);
      process.devices = devices_;
      for (const std::string& pid : host_pids) {
        for (const auto& [tid, name] : thread_names_[pid])
          process.threads[tid].name = BareThreadName(name);
      }
      imported_.processes[id++] = std::move(process);
    }
  }

  Imported& imported_;
  MergedRanks ranks_;
  PytorchStacks stacks_;
  PytorchCollectives collectives_;
  std::map<std::pair<std::string, std::string>, std::span<const Argument>> inputs_;
  std::map<std::pair<std::string, uint32_t>, std::vector<Json>> edges_;  // By pid and tid.
  std::string host_;
  std::optional<int64_t> rank_;
  std::optional<int64_t> job_size_;
  std::map<uint32_t, DeviceInfo> devices_;
  std::map<std::string, std::string> process_names_;  // By pid, as are:
  std::map<std::string, std::map<uint32_t, std::string>> thread_names_;
  uint64_t base_unix_ns_ = 0;
  uint64_t xla_events_ = 0;
  bool has_events_ = false;
  bool is_pytorchs_ = false;
};

}  // namespace

absl::Status ImportJson(UnpackedFile& file, Imported& imported) {
  Importer importer(imported);
  const absl::StatusOr<json::Content> content = json::Read(file, importer.Visitors());
  if (!content.ok()) return content.status();
  importer.Finish(*content);
  return imported.is_empty() ? importer.WhyEmpty(file.path(), *content) : absl::OkStatus();
}

}  // namespace klt::viewer
