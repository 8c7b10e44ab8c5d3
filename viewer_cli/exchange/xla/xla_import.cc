#include "viewer_cli/exchange/xla/xla_import.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>

#include "common/base/text.h"

namespace klt::viewer {
namespace {

using json::Json;
using json::Member;
using json::Text;

constexpr std::string_view kGpuPlane = "/device:GPU:";

// An object from "regs:16 grid:1056,1,1".
Json DetailsOf(const std::string& text) {
  Json details = Json::object();
  for (const std::string_view pair : SplitList(text, " ")) {
    const size_t colon = pair.find(':');
    details[std::string(pair.substr(0, colon))] = pair.substr(colon + 1);
  }
  return details;
}

void AddShape(const Json& details, Json& arguments) {
  arguments["grid"] = SplitList(Text(details, "grid"), ",");
  arguments["block"] = SplitList(Text(details, "block"), ",");
  arguments["registers per thread"] = Member(details, "regs");
  arguments["dynamic shared memory"] = Member(details, "dynamic_shared");
  arguments["shared memory"] =
      json::Id(details, "static_shared") + json::Id(details, "dynamic_shared");
}

std::string MemoryOf(const Json& details, const char* key) {
  return absl::StrReplaceAll(Text(details, key), {{"_", " "}});
}

// XLA names a call that submits work after that work, and only the others after CUDA's function.
std::string CallName(const std::string& name, const Json& arguments) {
  const size_t prefix = name.starts_with("cuda") ? 4 : 2;
  if (name.starts_with("cu") && absl::ascii_isupper(name[prefix])) {
    return name.substr(0, name.find(' '));
  }
  if (name == "MemoryAlloc") return "cuMemAlloc";
  if (name == "MemoryFree") return "cuMemFree";
  if (name == "HostRegister" || name == "HostUnregister") return "cuMem" + name;
  if (name == "Memset") return "cuMemset";
  if (!name.starts_with("Memcpy")) return "cuLaunchKernel";
  const bool blocks = absl::StrContains(Text(arguments, "memcpy_details"), "async:0");
  return blocks ? "cuMemcpy" : "cuMemcpyAsync";
}

// A GPU's other rows, such as "XLA Ops", only repeat its streams' work, and have no details.
void DescribeWork(const Json& given, Json& event) {
  Json& arguments = event["args"];
  const std::string name = Text(event, "name");
  if (given.contains("kernel_details")) {
    event["cat"] = "kernel";
    AddShape(DetailsOf(Text(given, "kernel_details")), arguments);
  } else if (name.starts_with("Memcpy")) {
    const Json details = DetailsOf(Text(given, "memcpy_details"));
    event["cat"] = "gpu_memcpy";
    event["name"] =
        absl::StrCat(absl::StrReplaceAll(name, {{"2", "to"}}), " (", MemoryOf(details, "kind_src"),
                     " -> ", MemoryOf(details, "kind_dst"), ")");
    arguments["bytes"] = Member(details, "size");
    arguments["fromDevice"] = arguments["device"];
    arguments["toDevice"] = Member(details, "dest");
  } else if (name.starts_with("Memset")) {
    const Json details = DetailsOf(Text(given, "memset_details") + Text(given, "Memset_details"));
    event["cat"] = "gpu_memset";
    event["name"] = "Memset (" + MemoryOf(details, "kind") + ")";
    arguments["bytes"] = Member(details, "num_bytes");
  }
}

}  // namespace

bool IsXlaEvent(const Json& event, const std::string& process_name) {
  return !event.contains("cat") && (absl::StrContains(process_name, "/host:") ||
                                    absl::StrContains(process_name, "/device:") ||
                                    Member(event, "args").contains("correlation_id"));
}

Json AsPytorchEvent(const Json& event, const std::string& process_name) {
  const Json& given = Member(event, "args");
  const std::string& name = Text(event, "name");
  Json result = event;
  result["args"] = {{"correlation", Member(given, "correlation_id")}};
  const size_t gpu = process_name.find(kGpuPlane);
  const bool is_cuda = given.contains("correlation_id");
  if (absl::StrContains(process_name, "/host:") ||
      (gpu == std::string::npos && given.contains("device_id"))) {
    // Python's functions start with $, and are left out as PyTorch's are.
    if (!name.starts_with('$')) result["cat"] = is_cuda ? "cuda_driver" : "user_annotation";
    if (is_cuda) result["name"] = CallName(name, given);
  } else if (gpu != std::string::npos || is_cuda) {
    // The pids of devices start at 1.
    result["args"]["device"] =
        gpu != std::string::npos ? std::strtoull(&process_name[gpu + kGpuPlane.size()], nullptr, 10)
                                 : json::Id(event, "pid") - 1;
    result["args"]["graph node id"] = Member(given, "cuda_graph_node_id");
    DescribeWork(given, result);
  }
  return result;
}

}  // namespace klt::viewer
