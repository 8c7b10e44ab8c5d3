#include "viewer_cli/analysis/diagnosis/host_calls.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "viewer_cli/model/call_name.h"

namespace klt::viewer::diagnosis {
namespace {

// A stream-ordered allocation that its pool can serve is as cheap as a launch, and is the fix.
constexpr int64_t kPooledCallNs = 20'000;

struct Prefix {
  std::string_view text;  // After "cuda", "cu" or "hip".
  Role role;
};

constexpr auto kPrefixes = std::to_array<Prefix>({
    {"Launch", Role::kLaunch},
    {"GraphLaunch", Role::kLaunch},
    {"ModuleLaunch", Role::kLaunch},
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
  name = WithoutApiPrefix(name);
  const auto* found = std::find_if(kPrefixes.begin(), kPrefixes.end(),
                                   [&](const Prefix& each) { return name.starts_with(each.text); });
  return found != kPrefixes.end() ? found->role : Role::kOther;
}

}  // namespace

HostCalls::HostCalls(const Trace& trace)
    : trace_(trace), processes_(trace.processes.size()), by_thread_(trace.threads.size()) {
  for (const std::string& text : trace.texts) roles_.push_back(RoleOfName(text));
  for (const Call& call : trace.calls) {
    std::vector<const Call*>& earlier = by_thread_[call.thread];
    const bool is_nested = !earlier.empty() && call.time.end_ns <= earlier.back()->time.end_ns;
    if (is_nested || RoleOf(call) == Role::kOther) continue;
    earlier.push_back(&call);
    processes_[trace.threads[call.thread].process].calls.push_back(&call);
  }
  for (const Range& range : trace.ranges) {
    processes_[trace.threads[range.thread].process].ranges.push_back(&range);
  }
  for (const Span& span : trace.spans) {
    if (span.kind != SpanKind::kCudaStartup) continue;
    processes_[trace.threads[span.thread].process].startups.push_back(span.time);
  }
}

Role HostCalls::RoleOf(const Call& call) const {
  const Role role = roles_[call.name];
  const bool is_pooled = (role == Role::kAllocate || role == Role::kRelease) &&
                         call.time.duration_ns() < kPooledCallNs &&
                         trace_.texts[call.name].find("Async") != std::string::npos;
  return is_pooled ? Role::kLaunch : role;
}

std::span<const Call* const> HostCalls::OfThreadDuring(uint32_t thread, Interval time) const {
  const std::vector<const Call*>& calls = by_thread_[thread];
  const auto first = std::partition_point(calls.begin(), calls.end(), [&](const Call* call) {
    return call->time.end_ns <= time.start_ns;
  });
  return {first, std::find_if(first, calls.end(), [&](const Call* call) {
            return call->time.start_ns >= time.end_ns;
          })};
}

}  // namespace klt::viewer::diagnosis
