#include "viewer_cli/trace/filter.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <set>

#include "proto/kernel_name.h"
#include "proto/text.h"

namespace klt::viewer {
namespace {

constexpr size_t kNamesToList = 20;

std::string ListSome(const std::set<std::string>& names) {
  std::vector<std::string> listed(names.begin(), names.end());
  if (listed.size() > kNamesToList) {
    listed.resize(kNamesToList);
    listed.push_back(absl::StrCat("and ", names.size() - kNamesToList, " more"));
  }
  return listed.empty() ? "none" : Join(listed, ", ");
}

std::vector<Range> InstancesOf(std::string_view name, const Trace& trace) {
  std::vector<Range> instances;
  for (const Range& range : trace.ranges) {
    if (trace.texts[range.name] == name) instances.push_back(range);
  }
  return instances;
}

absl::Status SelectInstances(const std::string& wanted, const Trace& trace,
                             std::vector<Range>& instances) {
  instances = InstancesOf(wanted, trace);
  const size_t slash = wanted.rfind('/');
  const auto index =
      slash == std::string::npos ? std::nullopt : ParseCount(wanted.substr(slash + 1));
  if (instances.empty() && index) {
    instances = InstancesOf(wanted.substr(0, slash), trace);
    if (!instances.empty() && *index >= instances.size()) {
      return absl::NotFoundError(absl::StrCat("there is no range '", wanted,
                                              "': its instances are 0 to ", instances.size() - 1));
    }
    if (!instances.empty()) instances = {instances[*index]};
  }
  if (!instances.empty()) return absl::OkStatus();
  std::set<std::string> names;
  for (const Range& range : trace.ranges) names.insert(trace.texts[range.name]);
  return absl::NotFoundError(
      absl::StrCat("no NVTX range is named '", wanted, "'. The ranges are: ", ListSome(names)));
}

// By time within the process, not by thread: PyTorch launches a range's backward pass from another.
absl::Status KeepInsideRange(const std::string& wanted, Trace& trace) {
  std::vector<Range> instances;
  if (absl::Status status = SelectInstances(wanted, trace, instances); !status.ok()) return status;
  std::vector<std::vector<Interval>> covered(trace.processes.size());
  for (const Range& range : instances) {
    std::vector<Interval>& intervals = covered[trace.threads[range.thread].process];
    if (intervals.empty() || intervals.back().end_ns < range.time.start_ns) {
      intervals.push_back(range.time);
    }
    intervals.back().end_ns = std::max(intervals.back().end_ns, range.time.end_ns);
  }
  const auto is_inside = [&](uint32_t process, Interval time) {
    const std::vector<Interval>& intervals = covered[process];
    const auto after = std::partition_point(intervals.begin(), intervals.end(), [&](Interval each) {
      return each.start_ns <= time.start_ns;
    });
    return after != intervals.begin() && time.end_ns <= std::prev(after)->end_ns;
  };
  const auto is_outside = [&](const auto& event) {
    return !is_inside(trace.threads[event.thread].process, event.time);
  };
  std::erase_if(trace.ranges, is_outside);
  std::erase_if(trace.calls, is_outside);
  std::erase_if(trace.syncs, [&](const Sync& sync) { return !is_inside(sync.process, sync.time); });

  absl::flat_hash_set<CallKey> kept;
  for (const Call& call : trace.calls) kept.insert(trace.KeyOf(call));
  std::erase_if(trace.work, [&](const GpuWork& item) { return !kept.contains(trace.KeyOf(item)); });
  std::erase_if(trace.counters, [&](const Counters& launch) {
    return !kept.contains({launch.process, launch.correlation});
  });
  return absl::OkStatus();
}

absl::Status KeepCallsOfKernels(const std::string& pattern, Trace& trace) {
  const KernelFilter filter(pattern);
  std::set<std::string> names;
  bool matched = false;
  for (const Kernel& kernel : trace.kernels) {
    matched = filter.Matches(trace.texts[kernel.name]);
    if (matched) break;
    names.insert(FunctionName(trace.texts[kernel.name]));
  }
  if (!matched) {
    return absl::NotFoundError(
        absl::StrCat("no kernel matches -k ", pattern, ". The kernels are: ", ListSome(names)));
  }
  absl::flat_hash_set<CallKey> kept;
  for (const GpuWork& item : trace.work) kept.insert(trace.KeyOf(item));
  std::erase_if(trace.calls, [&](const Call& call) { return !kept.contains(trace.KeyOf(call)); });
  trace.syncs.clear();
  return absl::OkStatus();
}

absl::Status CheckProcessAndDevice(const Filter& filter, const Trace& trace) {
  std::set<std::string> pids;
  std::set<std::string> devices;
  for (const Process& process : trace.processes) {
    pids.insert(absl::StrCat(process.info.pid));
    for (const auto& [index, device] : process.devices) devices.insert(absl::StrCat(index));
  }
  if (filter.pid && !pids.contains(absl::StrCat(*filter.pid))) {
    return absl::NotFoundError(
        absl::StrCat("there is no process ", *filter.pid, ". The processes are: ", ListSome(pids)));
  }
  if (filter.device && !devices.contains(absl::StrCat(*filter.device))) {
    return absl::NotFoundError(absl::StrCat("there is no device ", *filter.device,
                                            ". The devices are: ", ListSome(devices)));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status FinishFiltering(const Filter& filter, Trace& trace) {
  absl::Status status = CheckProcessAndDevice(filter, trace);
  if (status.ok() && !filter.range.empty()) status = KeepInsideRange(filter.range, trace);
  if (status.ok() && !filter.kernel.empty()) status = KeepCallsOfKernels(filter.kernel, trace);
  trace.window = filter.window;
  trace.is_filtered = filter.window || !filter.range.empty() || !filter.kernel.empty();
  return status;
}

}  // namespace klt::viewer
