// Trace-event JSON: PyTorch's, and our own export, which adds arguments and an array of records.
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/exchange/chrome/chrome_record_import.h"
#include "viewer_cli/exchange/export_words.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

using json::Id;
using json::Integer;
using json::IntegerOf;
using json::Json;
using json::Member;
using json::Small;
using json::Text;

// A double cannot hold Unix time in nanoseconds, so the microseconds are scaled in long double.
std::optional<int64_t> NanosecondsOf(const Json& microseconds) {
  const long double ns = json::NumberOf(microseconds).value_or(NAN) * 1000;
  return std::abs(ns) < 4e18L ? std::optional<int64_t>(std::llround(ns)) : std::nullopt;
}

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

class Importer {
 public:
  explicit Importer(Imported& imported) : imported_(imported) {}

  json::Visitors Visitors() {
    const auto add_event = [this](const Json& event) { AddEvent(event); };
    return {
        {"traceEvents", add_event},
        {"", add_event},
        {"kernelight", [this](const Json& record) { AddRecord(record); }},
        {"deviceProperties", [this](const Json& gpu) { AddDevice(gpu, devices_); }},
        {"host_name", [this](const Json& name) { host_ = json::TextOf(name); }},
        {"baseTimeNanoseconds",
         [this](const Json& ns) { base_unix_ns_ = IntegerOf(ns).value_or(0); }},
        {"distributedInfo", [this](const Json& job) { rank_ = IntegerOf(Member(job, "rank")); }}};
  }

  void Finish(bool is_ours) {
    imported_.producer = is_ours ? "Kernelight's JSON, imported" : "PyTorch's profiler, imported";
    imported_.origin_ns = is_ours ? 0 : earliest_ns_;
    imported_.origin_unix_ns = static_cast<int64_t>(base_unix_ns_ + imported_.origin_ns);
    if (!is_ours) DescribeOnlyProcess(imported_.processes[0]);
    if (untimed_ > 0) {
      imported_.absences.push_back(absl::StrCat(untimed_, " events without ts or dur, left out"));
    }
  }

 private:
  void AddEvent(const Json& event) {
    const std::string& phase = Text(event, "ph");
    if (phase == "M" && Text(event, "name") == "thread_name") {
      thread_names_[{Small(event, "pid"), Small(event, "tid")}] =
          Text(Member(event, "args"), "name");
    }
    if (phase != "X" && phase != "i") return;
    const std::optional<int64_t> start = NanosecondsOf(Member(event, "ts"));
    const std::optional<int64_t> duration = phase == "X" ? NanosecondsOf(Member(event, "dur")) : 0;
    if (!start || !duration) {
      ++untimed_;
    } else if (Add(event, {*start, *start + *duration})) {
      earliest_ns_ = std::min(earliest_ns_, *start);
    }
  }

  void AddRecord(const Json& record) {
    if (Text(record, "record") != "untimed") return ImportRecord(record, imported_);
    Add(record, kNoTime);
  }

  // Returns false for a category that a trace of ours has no place for. Old versions have the
  // categories in capitals and without their prefix.
  bool Add(const Json& event, Interval time) {
    const std::string category = absl::AsciiStrToLower(Text(event, "cat"));
    const Json& arguments = Member(event, "args");
    ImportedProcess& process = imported_.processes[Integer(arguments, "recording")];
    const bool is_operator = category == "cpu_op" || category == "operator";
    if (category == "kernel") {
      AddKernel(event, WorkOf(arguments, time), process);
    } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
      process.transfers.push_back(
          {WorkOf(arguments, time),
           TransferOf(Text(event, "name"), arguments, category.ends_with("memset"))});
    } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "runtime") {
      AddCall(event, time, process);
    } else if (is_operator || category == "user_annotation") {
      (Member(arguments, "cut") == true ? process.cut_ranges : process.ranges)
          .push_back({ThreadOf(event), time, imported_.Keep(Text(event, "name")),
                      is_operator ? kOperatorDomain : imported_.Keep(Text(arguments, "domain")),
                      kStyleWords.Parse<RangeStyle>(Text(arguments, "style"))});
    } else if (category == "cuda_sync") {
      process.syncs.push_back(SyncOf(arguments, time));
    } else if (category == "cuda_memory") {
      process.allocations.push_back(AllocationOf(event, time.start_ns));
    } else if (category == "cuda_startup") {
      process.spans.push_back({SpanKind::kCudaStartup, ThreadOf(event), time});
    } else {
      return false;
    }
    return true;
  }

  static StreamWork WorkOf(const Json& arguments, Interval time) {
    return {{Small(arguments, "device"), Small(arguments, "context"), Small(arguments, "stream")},
            time,
            Id(arguments, "correlation"),
            Id(arguments, "graph node id")};
  }

  // Also notes the pid, which only the events of threads have.
  uint32_t ThreadOf(const Json& event) {
    pid_ = Small(event, "pid");
    const std::optional<int64_t> moved_from = IntegerOf(Member(Member(event, "args"), "thread"));
    return moved_from ? static_cast<uint32_t>(*moved_from) : Small(event, "tid");
  }

  void AddKernel(const Json& event, const StreamWork& work, ImportedProcess& process) {
    const Json& arguments = Member(event, "args");
    const std::string& symbol = Text(arguments, "symbol");
    process.kernels.push_back({work, imported_.Keep(symbol.empty() ? Text(event, "name") : symbol),
                               ShapeOf(arguments), Small(arguments, "whole graph")});
    if (const uint32_t variant = Small(arguments, "code variant"); variant != 0) {
      process.code_variants.emplace_back(work.correlation, variant);
    }
  }

  void AddCall(const Json& event, Interval time, ImportedProcess& process) {
    const Json& arguments = Member(event, "args");
    const uint64_t correlation = Id(arguments, "correlation");
    process.calls.push_back({ThreadOf(event), time, correlation,
                             imported_.Keep(Text(event, "name")), Small(arguments, "result")});
    if (const int64_t stack = Integer(arguments, "stack"); stack != 0) {
      process.call_stacks.emplace_back(correlation, stack);
    }
  }

  // A file of PyTorch's is one process.
  void DescribeOnlyProcess(ImportedProcess& process) {
    process.info = {.pid = pid_, .host = host_};
    if (rank_) process.info.environment = {absl::StrCat("RANK=", *rank_)};
    process.devices = devices_;
    for (const auto& [key, name] : thread_names_) {
      if (key.first == pid_) process.threads[key.second].name = BareThreadName(name);
    }
    if (process.kernels.empty() && process.transfers.empty()) {
      imported_.absences.emplace_back(
          "no GPU work. Give torch.profiler ProfilerActivity.CUDA to record it");
    }
  }

  Imported& imported_;
  uint32_t pid_ = 0;
  std::string host_;
  std::optional<int64_t> rank_;
  std::map<uint32_t, DeviceInfo> devices_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> thread_names_;
  uint64_t base_unix_ns_ = 0;
  int64_t earliest_ns_ = INT64_MAX;
  uint64_t untimed_ = 0;
};

}  // namespace

absl::Status ImportPytorchJson(UnpackedFile& file, Imported& imported) {
  Importer importer(imported);
  const absl::StatusOr<std::set<std::string>> keys = json::Read(file, importer.Visitors());
  if (!keys.ok()) return keys.status();
  importer.Finish(/*is_ours=*/keys->contains("kernelight"));
  if (!imported.is_empty()) return absl::OkStatus();
  if (keys->contains("traceEvents")) {
    return absl::FailedPreconditionError(
        file.path() +
        " has no operators, CUDA calls or GPU work. Check that the model runs inside "
        "torch.profiler's `with` block, and that its schedule reaches an active step.");
  }
  return absl::FailedPreconditionError(
      file.path() +
      " is neither an Nsight Systems SQLite export nor a JSON trace with events from "
      "torch.profiler's export_chrome_trace.");
}

}  // namespace klt::viewer
