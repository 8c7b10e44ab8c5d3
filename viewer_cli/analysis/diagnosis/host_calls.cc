#include "viewer_cli/analysis/diagnosis/host_calls.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "viewer_cli/trace/call_name.h"

namespace klt::viewer::diagnosis {
namespace {

struct Prefix {
  std::string_view text;  // After "cuda", "cu" or "hip".
  Role role;
};

constexpr auto kPrefixes = std::to_array<Prefix>({
    {"Memset", Role::kLaunch},
    {"StreamAddCallback", Role::kLaunch},
    {"Memcpy", Role::kCopy},
    {"MemBatchDecompress", Role::kCopy},
    {"MemPrefetch", Role::kCopy},
    {"DeviceSynchronize", Role::kSync},
    {"ThreadSynchronize", Role::kSync},
    {"CtxSynchronize", Role::kSync},
    {"StreamSynchronize", Role::kSync},
    {"EventSynchronize", Role::kSync},
    {"Malloc", Role::kAllocate},
    {"HostAlloc", Role::kAllocate},
    {"HostMalloc", Role::kAllocate},
    {"HostRegister", Role::kAllocate},
    {"MemAlloc", Role::kAllocate},
    {"MemHostAlloc", Role::kAllocate},
    {"MemHostRegister", Role::kAllocate},
    {"MemCreate", Role::kAllocate},
    {"MemMap", Role::kAllocate},
    {"MemSetAccess", Role::kAllocate},
    {"Free", Role::kRelease},
    {"HostFree", Role::kRelease},
    {"HostUnregister", Role::kRelease},
    {"MemFree", Role::kRelease},
    {"MemHostUnregister", Role::kRelease},
    {"MemRelease", Role::kRelease},
    {"MemUnmap", Role::kRelease},
    {"ModuleLoad", Role::kLoad},
    {"LibraryLoad", Role::kLoad},
    {"Init", Role::kStartup},
    {"CtxCreate", Role::kStartup},
    {"DevicePrimaryCtxRetain", Role::kStartup},
    {"DeviceReset", Role::kEndContext},
    {"DevicePrimaryCtxReset", Role::kEndContext},
    {"CtxDestroy", Role::kEndContext},
});

Role RoleOfName(std::string_view name) {
  if (IsLaunchCall(name)) return Role::kLaunch;
  name = WithoutApiPrefix(name);
  const auto* found = std::find_if(kPrefixes.begin(), kPrefixes.end(),
                                   [&](const Prefix& each) { return name.starts_with(each.text); });
  return found != kPrefixes.end() ? found->role : Role::kOther;
}

}  // namespace

CallRoles::CallRoles(const Trace& trace) {
  for (const std::string& text : trace.texts) {
    const Role role = RoleOfName(text);
    by_text_.emplace_back(role, (role == Role::kAllocate || role == Role::kRelease) &&
                                    text.find("Async") != std::string::npos);
    const bool launches = role == Role::kLaunch;
    launches_.push_back(launches && text.find("Graph") != std::string::npos    ? Launch::kGraph
                        : launches && text.find("Kernel") != std::string::npos ? Launch::kKernel
                                                                               : Launch::kNone);
  }
}

HostCalls::HostCalls(const Trace& trace, const CallRoles& roles)
    : processes_(trace.processes.size()), by_thread_(trace.threads.size()) {
  std::vector<int64_t> ends_ns(trace.threads.size(), INT64_MIN);
  for (const Call& call : trace.calls) {
    const Role role = roles.Of(call);
    if (call.time.end_ns <= ends_ns[call.thread] || role == Role::kOther) continue;
    ends_ns[call.thread] = call.time.end_ns;
    by_thread_[call.thread].push_back({call.time, call.id, role});
    Events& process = processes_[trace.threads[call.thread].process];
    const bool submits = role == Role::kLaunch || role == Role::kCopy;
    if (!submits) process.calls.push_back({call.time, call.id, role, process.has_submitted});
    process.has_submitted = submits;
    process.kernel_launches += roles.LaunchesKernel(call) ? 1 : 0;
  }
  for (const Range& range : trace.ranges) {
    if (range.time.duration_ns() <= kLongCpuNs / 2) continue;
    processes_[trace.threads[range.thread].process].long_ranges.push_back(range.id);
  }
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kCudaStartup) continue;
    processes_[trace.threads[span.thread].process].startups.push_back(span.time);
  }
}

}  // namespace klt::viewer::diagnosis
