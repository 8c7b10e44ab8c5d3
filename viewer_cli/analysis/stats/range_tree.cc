#include "viewer_cli/analysis/stats/range_tree.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <queue>
#include <tuple>

#include "viewer_cli/model/call_name.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/range_nesting.h"
#include "viewer_cli/model/startup_time.h"
#include "viewer_cli/model/submissions.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

constexpr uint32_t kRoot = 0;

enum class CallKind : uint8_t { kOther, kSynchronise, kCopy, kAsyncCopy };

CallKind KindOfCall(std::string_view name) {
  if (name.find("Synchronize") != std::string_view::npos) return CallKind::kSynchronise;
  if (!WithoutApiPrefix(name).starts_with("Memcpy")) return CallKind::kOther;
  return name.find("Async") != std::string_view::npos ? CallKind::kAsyncCopy : CallKind::kCopy;
}

// An asynchronous copy blocks if it has to be staged, and a plain one within the GPU does not.
bool Blocks(CallKind kind, const Trace& trace, std::span<const Submission> submitted) {
  if (kind == CallKind::kOther || kind == CallKind::kSynchronise) return kind != CallKind::kOther;
  if (submitted.empty() || submitted.front().work->is_kernel) return kind == CallKind::kCopy;
  const Transfer& transfer = trace.transfers[submitted.front().work->detail];
  if (kind == CallKind::kCopy) return transfer.kind != TransferKind::kDeviceToDevice;
  return transfer.source == MemoryKind::kPageable || transfer.destination == MemoryKind::kPageable;
}

// Sweeps the ranges and the calls together, in order of their start.
class TreeBuilder {
 public:
  explicit TreeBuilder(const Trace& trace)
      : trace_(trace),
        clock_(trace),
        startup_(trace, clock_.profiler()),
        overlaps_(OverlappingRanges(trace)),
        threads_(trace.threads.size()) {
    call_kinds_.reserve(trace.texts.size());
    for (const std::string& text : trace.texts) call_kinds_.push_back(KindOfCall(text));
  }

  std::vector<RangeNode> Build() && {
    const Submissions submissions(trace_);
    std::vector<uint64_t> launches(trace_.threads.size());
    submissions.ForEachCall([&](const Call& call, std::span<const Submission> submitted) {
      for (const Submission& each : submitted)
        launches[call.thread] += each.work->is_kernel ? 1 : 0;
    });
    roles_ = ThreadRoles(trace_, launches);

    submissions.ForEachCall([&](const Call& call, std::span<const Submission> submitted) {
      OpenRangesUpTo(call.time.start_ns);
      AddCall(call, submitted);
    });
    OpenRangesUpTo(INT64_MAX);
    for (ThreadState& thread : threads_) CloseOverlapping(thread, INT64_MAX);
    for (size_t i = nodes_.size() - 1; i > kRoot; --i) {
      RangeNode& node = nodes_[i];
      node.self_ns = std::max<int64_t>(node.self_ns, 0);
      if (node.kind != NodeKind::kOverlapping) nodes_[node.parent].costs.Add(node.costs);
    }
    return std::move(nodes_);
  }

 private:
  struct OpenRange {
    uint32_t node;
    int64_t end_ns;
    int64_t children_end_ns;  // Children on several threads may run at once.
  };

  struct ThreadState {
    std::vector<OpenRange> stack;
    int64_t call_end_ns = INT64_MIN;
    // An overlapping range gets what the thread's running costs grew by while it was open.
    RangeCosts running;
    using EndAndNode = std::pair<int64_t, uint32_t>;
    std::priority_queue<EndAndNode, std::vector<EndAndNode>, std::greater<>> overlapping;
    absl::flat_hash_map<uint32_t, uint32_t> open_instances;
  };

  uint32_t Child(uint32_t parent, uint32_t name_text, uint32_t domain, NodeKind kind,
                 RangeStyle style) {
    const std::string_view name = WithoutCallSuffix(trace_.texts[name_text]);
    const auto [entry, is_new] =
        children_.try_emplace({parent, name, domain, kind, style}, nodes_.size());
    if (is_new) nodes_.push_back({parent, name, trace_.texts[domain], kind, style});
    return entry->second;
  }

  // The innermost range of the thread that is open for all of `time`, which starts now.
  OpenRange* Enclosing(uint32_t thread, Interval time) {
    std::vector<OpenRange>& stack = threads_[thread].stack;
    while (!stack.empty() && stack.back().end_ns < time.start_ns) stack.pop_back();
    const auto inner = std::partition_point(stack.begin(), stack.end(), [&](const OpenRange& open) {
      return open.end_ns >= time.end_ns;
    });
    return inner == stack.begin() ? nullptr : &*std::prev(inner);
  }

  OpenRange* EnclosingOrLeaders(uint32_t thread, Interval time) {
    OpenRange* own = Enclosing(thread, time);
    const std::optional<uint32_t> leader = roles_[thread].leader;
    return own == nullptr && leader ? Enclosing(*leader, time) : own;
  }

  void OpenRangesUpTo(int64_t time_ns) {
    for (; next_range_ < trace_.ranges.size(); ++next_range_) {
      const Range& range = trace_.ranges[next_range_];
      if (range.time.start_ns > time_ns) return;
      overlaps_[next_range_] ? OpenOverlapping(range) : OpenNested(range);
    }
  }

  int64_t CountInstance(const Range& range, RangeNode& node) const {
    const int64_t duration_ns = clock_.Length(trace_.threads[range.thread].process, range.time);
    ++node.count;
    node.cut += range.is_cut ? 1 : 0;
    node.durations_ns.push_back(duration_ns);
    node.total_ns += duration_ns;
    node.profiler_ns += clock_.profiler().In(range);
    return duration_ns;
  }

  void OpenNested(const Range& range) {
    OpenRange* parent = EnclosingOrLeaders(range.thread, range.time);
    const bool is_mark = range.style == RangeStyle::kMark;
    const uint32_t node = Child(parent != nullptr ? parent->node : kRoot, range.name, range.domain,
                                is_mark ? NodeKind::kMark : NodeKind::kNested, range.style);
    if (is_mark) {
      ++nodes_[node].count;
      return;
    }
    nodes_[node].self_ns += CountInstance(range, nodes_[node]);
    if (parent != nullptr && parent->children_end_ns < range.time.end_ns) {
      nodes_[parent->node].self_ns -= clock_.Length(
          trace_.threads[range.thread].process,
          {std::max(parent->children_end_ns, range.time.start_ns), range.time.end_ns});
      parent->children_end_ns = range.time.end_ns;
    }
    std::vector<OpenRange>& stack = threads_[range.thread].stack;
    while (!stack.empty() && stack.back().end_ns < range.time.end_ns) stack.pop_back();
    stack.push_back({node, range.time.end_ns, range.time.start_ns});
  }

  void OpenOverlapping(const Range& range) {
    const uint32_t node =
        Child(kRoot, range.name, range.domain, NodeKind::kOverlapping, range.style);
    CountInstance(range, nodes_[node]);
    ThreadState& thread = threads_[range.thread];
    CloseOverlapping(thread, range.time.start_ns);
    thread.overlapping.emplace(range.time.end_ns, node);
    if (thread.open_instances[node]++ == 0) nodes_[node].costs.Add(thread.running, -1);
  }

  void CloseOverlapping(ThreadState& thread, int64_t time_ns) {
    for (; !thread.overlapping.empty() && thread.overlapping.top().first <= time_ns;
         thread.overlapping.pop()) {
      const uint32_t node = thread.overlapping.top().second;
      if (--thread.open_instances[node] == 0) nodes_[node].costs.Add(thread.running);
    }
  }

  int64_t WaitIn(const Call& call, std::span<const Submission> submitted) {
    // Some tools record the driver call inside a runtime call too.
    int64_t& end_ns = threads_[call.thread].call_end_ns;
    if (call.time.end_ns <= end_ns) return 0;
    end_ns = call.time.end_ns;
    if (!Blocks(call_kinds_[call.name], trace_, submitted)) return 0;
    return std::max<int64_t>(
        call.time.duration_ns() - clock_.profiler().In(call) - startup_.In(call), 0);
  }

  void AddCall(const Call& call, std::span<const Submission> submitted) {
    const ThreadRole& role = roles_[call.thread];
    // A helper thread's waiting holds up nobody but itself.
    RangeCosts all{.wait_ns = !role.leader || role.is_backward ? WaitIn(call, submitted) : 0};
    const OpenRange* range = EnclosingOrLeaders(call.thread, call.time);
    const uint32_t node = range != nullptr ? range->node : kRoot;
    nodes_[node].costs.Add(all);
    for (const Submission& submission : submitted) {
      const GpuWork& item = *submission.work;
      const int64_t ns = item.timing == Timing::kUntimed ? 0 : item.time.duration_ns();
      const RangeCosts costs{.gpu_ns = ns,
                             .other_thread_gpu_ns = role.leader && range != nullptr ? ns : 0,
                             .kernels = item.is_kernel && !trace_.IsWholeGraph(item) ? 1 : 0};
      RangeNode& owner = nodes_[Captured(node, trace_.graph_nodes[item.graph_node].scope, call)];
      owner.costs.Add(costs);
      owner.self_gpu_ns += ns;
      all.Add(costs);
    }
    AddToOverlapping(call.thread, call, all);
    if (role.leader) AddToOverlapping(*role.leader, call, all);
  }

  void AddToOverlapping(uint32_t thread, const Call& call, const RangeCosts& costs) {
    CloseOverlapping(threads_[thread], call.time.start_ns);
    threads_[thread].running.Add(costs);
  }

  // The node for work that was captured in `scope`, and launched by `call` in `launching`.
  uint32_t Captured(uint32_t launching, uint32_t scope, const Call& call) {
    if (scope == 0) return launching;
    const auto [entry, is_new] = captured_.try_emplace({launching, scope}, launching);
    if (is_new) {
      for (const auto& range : trace_.scopes[scope]) {
        entry->second = Child(entry->second, range.name, range.domain, NodeKind::kCaptured,
                              RangeStyle::kPushPop);
      }
      last_launches_.resize(nodes_.size());
    }
    for (uint32_t node = entry->second; node != launching && last_launches_[node] != &call;
         node = nodes_[node].parent) {
      last_launches_[node] = &call;
      ++nodes_[node].count;
    }
    return entry->second;
  }

  const Trace& trace_;
  const ProgramClock clock_;
  const StartupTime startup_;
  const std::vector<bool> overlaps_;
  std::vector<CallKind> call_kinds_;  // By text.
  std::vector<ThreadRole> roles_;
  std::vector<ThreadState> threads_;
  size_t next_range_ = 0;
  std::vector<RangeNode> nodes_ = std::vector<RangeNode>(1);
  absl::flat_hash_map<std::tuple<uint32_t, std::string_view, uint32_t, NodeKind, RangeStyle>,
                      uint32_t>
      children_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> captured_;
  std::vector<const Call*> last_launches_;  // By node.
};

}  // namespace

std::vector<RangeNode> BuildRangeTree(const Trace& trace) {
  if (trace.ranges.empty() && trace.scopes.size() == 1) return std::vector<RangeNode>(1);
  return TreeBuilder(trace).Build();
}

}  // namespace klt::viewer
