#include "viewer_cli/trace/filter.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <set>

#include "common/base/kernel_name.h"
#include "common/base/text.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

// Takes a name as it is in the trace or without emit_nvtx's suffixes, alone or with its domain.
template <typename Named>
bool IsNamed(const Named& range, std::string_view wanted, const Trace& trace) {
  const std::string& full = trace.texts[range.name];
  const std::string& domain = trace.texts[range.domain];
  for (const std::string_view name : {std::string_view(full), WithoutCallSuffix(full)}) {
    if (name == wanted) return true;
    if (!domain.empty() && wanted.size() == name.size() + 1 + domain.size() &&
        (wanted == std::string(name) + "@" + domain ||
         wanted == domain + ":" + std::string(name))) {
      return true;
    }
  }
  return false;
}

std::vector<Range> InstancesOf(std::string_view name, const Trace& trace) {
  std::vector<Range> instances;
  for (const Range& range : trace.ranges) {
    if (IsNamed(range, name, trace)) instances.push_back(range);
  }
  return instances;
}

// For a name that ends in /N. Ranks take the same steps, so each process counts for itself.
absl::Status SelectNumbered(const std::string& wanted, const Trace& trace,
                            std::vector<Range>& instances) {
  const size_t slash = wanted.rfind('/');
  const auto index =
      slash == std::string::npos ? std::nullopt : ParseCount(wanted.substr(slash + 1));
  if (!index) return absl::OkStatus();
  std::vector<uint64_t> counts(trace.processes.size());
  uint64_t most = 0;
  for (const Range& range : InstancesOf(wanted.substr(0, slash), trace)) {
    uint64_t& count = counts[trace.threads[range.thread].process];
    if (count == *index) instances.push_back(range);
    most = std::max(most, ++count);
  }
  if (most == 0 || !instances.empty()) return absl::OkStatus();
  return absl::NotFoundError(
      absl::StrCat("there is no range '", wanted, "': its instances are 0 to ", most - 1));
}

absl::Status NoSuchRange(const std::string& wanted, const Trace& trace) {
  std::set<std::string> names;
  const auto add = [&](const auto& range) {
    names.emplace(WithoutCallSuffix(trace.texts[range.name]));
  };
  std::for_each(trace.ranges.begin(), trace.ranges.end(), add);
  for (const auto& scope : trace.scopes) std::for_each(scope.begin(), scope.end(), add);
  // PyTorch's many operators would crowd out the program's own ranges.
  const size_t operators = std::erase_if(names, IsOperator);
  return absl::NotFoundError(absl::StrCat(
      "no NVTX range is named '", wanted, "'. The ranges are: ", ListSome(names),
      operators > 0 ? absl::StrCat(", besides ", operators, " operators of PyTorch") : ""));
}

// By scope: whether graph nodes with it were captured inside the range.
std::vector<bool> ScopesInside(const std::string& wanted, const Trace& trace) {
  std::vector<bool> is_inside;
  is_inside.reserve(trace.scopes.size());
  for (const auto& scope : trace.scopes) {
    is_inside.push_back(std::any_of(scope.begin(), scope.end(), [&](const auto& range) {
      return IsNamed(range, wanted, trace);
    }));
  }
  return is_inside;
}

// By time within the process, not by thread: PyTorch launches a range's backward pass from another.
absl::Status KeepInsideRange(const std::string& wanted, Trace& trace) {
  std::vector<Range> instances = InstancesOf(wanted, trace);
  const std::vector<bool> scopes = ScopesInside(wanted, trace);
  if (instances.empty() && std::find(scopes.begin(), scopes.end(), true) == scopes.end()) {
    if (absl::Status status = SelectNumbered(wanted, trace, instances); !status.ok()) return status;
    if (instances.empty()) return NoSuchRange(wanted, trace);
  }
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
  std::erase_if(trace.syncs, [&](const Sync& sync) { return !is_inside(sync.process, sync.time); });

  absl::flat_hash_set<CallKey> kept;
  for (const Call& call : trace.calls) {
    if (!is_outside(call)) kept.insert(trace.KeyOf(call));
  }
  std::erase_if(trace.slices, [&](const Slice& slice) {
    const CallKey key = trace.KeyOf(slice);
    return key.second != 0 ? !kept.contains(key) : !is_inside(key.first, slice.time);
  });
  absl::flat_hash_set<CallKey> graph_launches;
  std::erase_if(trace.work, [&](const GpuWork& item) {
    if (!scopes[trace.graph_nodes[item.graph_node].scope]) return !kept.contains(trace.KeyOf(item));
    graph_launches.insert(trace.KeyOf(item));
    return false;
  });
  std::erase_if(trace.calls, [&](const Call& call) {
    return is_outside(call) && !graph_launches.contains(trace.KeyOf(call));
  });
  std::erase_if(trace.counters, [&](const Counters& launch) {
    // A group goes by its work, in FilterLate.
    return !launch.is_group() && !kept.contains({launch.process, launch.correlation});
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
  trace.slices.clear();
  return absl::OkStatus();
}

// Processes of different hosts can share a pid, so the loader's filter by pid would not do.
absl::Status KeepRank(uint32_t rank, Trace& trace) {
  std::set<uint32_t> ranks;
  for (const Process& process : trace.processes) {
    if (process.rank) ranks.insert(*process.rank);
  }
  if (!ranks.contains(rank)) {
    return absl::NotFoundError(
        absl::StrCat("there is no rank ", rank, ". ",
                     ranks.empty() ? "No job launcher gave these processes one; use --pid."
                                   : "The ranks are: " + absl::StrJoin(ranks, ", ")));
  }
  const auto is_other = [&](uint32_t process) { return trace.processes[process].rank != rank; };
  const auto by_process = [&](const auto& event) { return is_other(event.process); };
  const auto by_thread = [&](const auto& event) { return by_process(trace.threads[event.thread]); };
  std::erase_if(trace.work,
                [&](const GpuWork& item) { return by_process(trace.streams[item.stream]); });
  std::erase_if(trace.slices,
                [&](const Slice& slice) { return by_process(trace.tracks[slice.track]); });
  std::erase_if(trace.calls, by_thread);
  std::erase_if(trace.ranges, by_thread);
  std::erase_if(trace.spans, by_thread);
  std::erase_if(trace.syncs, by_process);
  std::erase_if(trace.allocations, by_process);
  std::erase_if(trace.counters, by_process);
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
  if (status.ok() && filter.rank) status = KeepRank(*filter.rank, trace);
  if (status.ok() && !filter.range.empty()) status = KeepInsideRange(filter.range, trace);
  if (status.ok() && !filter.kernel.empty()) status = KeepCallsOfKernels(filter.kernel, trace);
  trace.window = filter.window;
  trace.is_filtered = filter.window || !filter.range.empty() || !filter.kernel.empty();
  return status;
}

}  // namespace klt::viewer
