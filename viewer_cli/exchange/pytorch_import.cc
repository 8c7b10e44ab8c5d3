#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <istream>
#include <nlohmann/json.hpp>

#include "viewer_cli/analysis/device_attributes.h"
#include "viewer_cli/analysis/wording.h"
#include "viewer_cli/exchange/imported.h"

namespace klt::viewer {
namespace {

using Json = nlohmann::json;

constexpr const char* kOperatorDomain = "pytorch";
// Events nest five deep. The parser's clean-up is not made for thousands.
constexpr int kMaxDepth = 64;

// zlib passes a file that is not gzipped through as it is.
class GzipBuffer : public std::streambuf {
 public:
  explicit GzipBuffer(const std::string& path) : file_(gzopen(path.c_str(), "rb"), gzclose) {}

 private:
  int_type underflow() override {
    const int size = gzread(file_.get(), bytes_.data(), bytes_.size());
    if (size <= 0) return traits_type::eof();
    setg(bytes_.data(), bytes_.data(), bytes_.data() + size);
    return traits_type::to_int_type(bytes_[0]);
  }

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::array<char, 1 << 16> bytes_{};
};

// Null if `object` is no object or lacks the key.
const Json& Member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found != object.end() ? *found : kNull;
}

std::string TextOf(const Json& value) { return value.is_string() ? value.get<std::string>() : ""; }

std::optional<int64_t> IntegerOf(const Json& value) {
  // A file that went through another tool may spell 5 as 5.0.
  const bool fits = value.is_number() && std::abs(value.get<double>()) < 9e18;
  return fits ? std::optional(value.get<int64_t>()) : std::nullopt;
}

uint32_t Small(const Json& object, const char* key) {
  return static_cast<uint32_t>(IntegerOf(Member(object, key)).value_or(0));
}

// A double cannot hold Unix time in nanoseconds, so the microseconds are scaled in long double.
std::optional<int64_t> NanosecondsOf(const Json& microseconds) {
  if (!microseconds.is_number()) return std::nullopt;
  const long double ns = microseconds.get<long double>() * 1000;
  return std::abs(ns) < 4e18L ? std::optional<int64_t>(std::llround(ns)) : std::nullopt;
}

Dim3 DimensionsOf(const Json& list) {
  Dim3 dimensions{};
  for (size_t i = 0; list.is_array() && i < std::min<size_t>(list.size(), 3); ++i) {
    dimensions[i] = static_cast<uint32_t>(IntegerOf(list[i]).value_or(0));
  }
  return dimensions;
}

// The kinds are only in the name: "Memcpy HtoD (Pageable -> Device)", "Memset (Device)".
Transfer TransferOf(const std::string& name, const Json& arguments, bool is_memset) {
  Transfer transfer{
      .bytes = static_cast<uint64_t>(IntegerOf(Member(arguments, "bytes")).value_or(0)),
      .kind = is_memset ? TransferKind::kMemset : TransferKind::kUnknown};
  const std::string lower = absl::AsciiStrToLower(name);
  for (int value = 1; value <= static_cast<int>(TransferKind::kPeerToPeer); ++value) {
    const auto kind = static_cast<TransferKind>(value);
    if (name.find(ShortOperationName(kind)) != std::string::npos) transfer.kind = kind;
  }
  for (int value = 1; value <= static_cast<int>(MemoryKind::kManagedStatic); ++value) {
    const auto kind = static_cast<MemoryKind>(value);
    const std::string word(MemoryName(kind));
    if (absl::StrContains(lower, "(" + word + " ->")) transfer.source = kind;
    if (lower.ends_with(word + ")")) transfer.destination = kind;
  }
  return transfer;
}

// "thread 4037 (python3)" is "python3".
std::string BareThreadName(const std::string& name) {
  const size_t opening = name.find('(');
  if (!name.starts_with("thread ") || !name.ends_with(')') || opening == name.npos) return name;
  return name.substr(opening + 1, name.size() - opening - 2);
}

// One file is one process.
class Importer {
 public:
  explicit Importer(Imported& imported) : imported_(imported) {}

  void AddEvent(const Json& event) {
    const std::string phase = TextOf(Member(event, "ph"));
    const std::string name = TextOf(Member(event, "name"));
    if (phase == "M" && name == "thread_name") {
      thread_names_[{Small(event, "pid"), Small(event, "tid")}] =
          TextOf(Member(Member(event, "args"), "name"));
    }
    if (phase != "X") return;
    const std::optional<int64_t> start = NanosecondsOf(Member(event, "ts"));
    const std::optional<int64_t> duration = NanosecondsOf(Member(event, "dur"));
    if (!start || !duration) {
      ++untimed_;
    } else if (AddTimed(event, name, {*start, *start + *duration})) {
      earliest_ns_ = std::min(earliest_ns_, *start);
    }
  }

  void Finish(const Json& root) {
    if (process_.is_empty()) return;
    imported_.origin_ns = earliest_ns_;
    imported_.origin_unix_ns =
        static_cast<int64_t>(static_cast<uint64_t>(earliest_ns_) +
                             IntegerOf(Member(root, "baseTimeNanoseconds")).value_or(0));
    if (const auto rank = IntegerOf(Member(Member(root, "distributedInfo"), "rank"))) {
      process_.info.environment = {absl::StrCat("RANK=", *rank)};
    }
    for (const auto& [key, name] : thread_names_) {
      if (key.first == pid_) process_.threads[key.second].name = BareThreadName(name);
    }
    for (const Json& gpu : Member(root, "deviceProperties")) AddDevice(gpu);
    if (process_.kernels.empty() && process_.transfers.empty()) {
      imported_.absences.emplace_back(
          "no GPU work. Give torch.profiler ProfilerActivity.CUDA to record it");
    }
    if (untimed_ > 0)
      imported_.absences.push_back(absl::StrCat(untimed_, " events without ts or dur, left out"));
    process_.info.pid = pid_;
    process_.info.host = TextOf(Member(root, "host_name"));
    imported_.processes[pid_] = std::move(process_);
  }

 private:
  // Returns false for a category that a trace of ours has no place for. Old versions have the
  // categories in capitals and without their prefix.
  bool AddTimed(const Json& event, const std::string& name, Interval time) {
    const std::string category = absl::AsciiStrToLower(TextOf(Member(event, "cat")));
    const Json& arguments = Member(event, "args");
    const StreamWork work{
        .stream = {Small(arguments, "device"), Small(arguments, "context"),
                   Small(arguments, "stream")},
        .time = time,
        .correlation =
            static_cast<uint64_t>(IntegerOf(Member(arguments, "correlation")).value_or(0)),
        .graph_node =
            static_cast<uint64_t>(IntegerOf(Member(arguments, "graph node id")).value_or(0))};
    const bool is_operator = category == "cpu_op" || category == "operator";
    if (category == "kernel") {
      // The file has only the sum of static and dynamic shared memory.
      process_.kernels.push_back({work,
                                  imported_.Keep(name),
                                  {.grid = DimensionsOf(Member(arguments, "grid")),
                                   .block = DimensionsOf(Member(arguments, "block")),
                                   .registers_per_thread = Small(arguments, "registers per thread"),
                                   .static_shared_bytes = Small(arguments, "shared memory")}});
    } else if (category.ends_with("memcpy") || category.ends_with("memset")) {
      process_.transfers.push_back(
          {work, TransferOf(name, arguments, category.ends_with("memset"))});
    } else if (category == "cuda_runtime" || category == "cuda_driver" || category == "runtime") {
      pid_ = Small(event, "pid");
      process_.calls.push_back({Small(event, "tid"), time, work.correlation, imported_.Keep(name)});
    } else if (is_operator || category == "user_annotation") {
      pid_ = Small(event, "pid");
      process_.ranges.push_back(
          {Small(event, "tid"), time, imported_.Keep(name), is_operator ? kOperatorDomain : ""});
    } else {
      return false;
    }
    return true;
  }

  void AddDevice(const Json& gpu) {
    DeviceInfo& device = process_.devices[Small(gpu, "id")];
    device.name = TextOf(Member(gpu, "name"));
    device.memory_bytes = IntegerOf(Member(gpu, "totalGlobalMem")).value_or(0);
    SetAttribute(device, Attribute::kSmCount, IntegerOf(Member(gpu, "numSms")));
    SetAttribute(device, Attribute::kComputeMajor, IntegerOf(Member(gpu, "computeMajor")));
    SetAttribute(device, Attribute::kComputeMinor, IntegerOf(Member(gpu, "computeMinor")));
  }

  Imported& imported_;
  ImportedProcess process_;
  uint32_t pid_ = 0;
  int64_t earliest_ns_ = INT64_MAX;
  uint64_t untimed_ = 0;
  std::map<std::pair<uint32_t, uint32_t>, std::string> thread_names_;
};

}  // namespace

absl::Status ImportPytorchJson(const std::string& path, Imported& imported) {
  GzipBuffer buffer(path);
  std::istream stream(&buffer);
  Importer importer(imported);
  bool began = false;
  bool is_trace = false;
  // Each event is taken and dropped as it is parsed, so the document is never in memory. Events
  // are in "traceEvents" or, as the format also allows, in an array at the top.
  const auto on_parsed = [&](int depth, Json::parse_event_t what, const Json& value) {
    began = began || what == Json::parse_event_t::object_start;
    if (what != Json::parse_event_t::object_end || depth == 0 || !value.contains("ph"))
      return depth < kMaxDepth;
    importer.AddEvent(value);
    return false;
  };
  try {
    const Json root = Json::parse(stream, on_parsed);
    is_trace = root.contains("traceEvents");
    importer.Finish(root);
  } catch (const Json::exception& error) {
    if (began) {
      return absl::DataLossError(path + " is cut or is not valid JSON (" + error.what() +
                                 "). Copy or export it again.");
    }
  }
  imported.producer = "PyTorch's profiler, imported";
  if (!imported.processes.empty()) return absl::OkStatus();
  if (is_trace) {
    return absl::FailedPreconditionError(
        path +
        " has no operators, CUDA calls or GPU work. Check that the model runs inside "
        "torch.profiler's `with` block, and that its schedule reaches an active step.");
  }
  return absl::FailedPreconditionError(
      path +
      " is neither an Nsight Systems SQLite export nor a JSON trace with events from "
      "torch.profiler's export_chrome_trace.");
}

}  // namespace klt::viewer
