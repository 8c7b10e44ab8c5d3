#include "viewer_cli/model/collectives.h"
#include "viewer_cli/model/graph_samples.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "common/base/kernel_name.h"
#include "proto/slice_kinds.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/trace/collective_slice.h"

namespace klt::viewer {
namespace {

using NodeKey = std::pair<uint32_t, uint64_t>;  // A process, and CUPTI's id of the node.

// Also gives the node that it was captured as, or 0.
std::pair<Collective, uint64_t> Read(const Trace& trace, const Slice& slice) {
  const std::vector<Argument> arguments = trace.ArgumentsOf(slice.arguments);
  const auto number = [&](std::string_view name) {
    const Argument* found = FindArgument(arguments, name);
    return found != nullptr ? std::optional(found->bits) : std::nullopt;
  };
  const auto text = [&](std::string_view name) {
    const Argument* found = FindArgument(arguments, name);
    return found != nullptr ? found->text : std::string_view();
  };
  Collective read{.process = trace.tracks[slice.track].process,
                  .entered_ns = slice.time.start_ns,
                  .python_stack = slice.python_stack,
                  .operation = trace.texts[slice.name],
                  .communicator = number(slice::kCommunicator),
                  .process_group = text(slice::kProcessGroup),
                  .ranks = number(slice::kRanks),
                  .rank = number(slice::kRank),
                  .bytes = number(slice::kBytes),
                  .operations = number(slice::kOperations).value_or(1),
                  .sequence = number(slice::kSequence),
                  .algorithm = text(slice::kAlgorithm),
                  .protocol = text(slice::kProtocol)};
  const std::optional<uint32_t> peer = number(slice::kPeer);
  if (peer && peer == read.rank) {
    read.operation = "AlltoAll";
  } else if (peer) {
    (read.operation == "Send" ? read.sent : read.received) = Message{*peer, read.sequence};
  }
  return {read, number(slice::kGraphNode).value_or(0)};
}

// One kernel runs all that a group of calls does on a communicator.
void Join(const Collective& more, Collective& all) {
  const auto is_message = [](std::string_view name) {
    return name == "Send" || name == "Recv" || name == "AlltoAll";
  };
  const bool are_both_ways = is_message(all.operation) && is_message(more.operation);
  // Links carry both directions at once.
  all.bytes = !all.bytes || !more.bytes ? std::nullopt
              : are_both_ways           ? std::max(all.bytes, more.bytes)
                                        : std::optional(*all.bytes + *more.bytes);
  all.operations += more.operations;
  if (!are_both_ways) {
    all.operation = "Mixed";
    all.sent = all.received = std::nullopt;
    all.sequence.reset();
    all.algorithm = all.protocol = {};
  } else if (all.operation == "AlltoAll" || more.operation == "AlltoAll") {
    all.operation = "AlltoAll";
    all.operations = 1;
    all.sent = all.received = std::nullopt;
  } else {
    all.operation = "SendRecv";
    if (more.sent) all.sent = more.sent;
    if (more.received) all.received = more.received;
    if (all.received) all.sequence = all.received->sequence;
  }
}

// What the threads handed over, and which kernel took it.
class Handovers {
 public:
  explicit Handovers(const Model& model) : model_(model) {
    for (const Slice& slice : model.slices.WithAllSelected()) {
      if (!IsCollective(model, slice)) continue;
      const auto [read, node] = Read(model, slice);
      if (node != 0) {
        const auto [entry, is_new] = nodes_.try_emplace({read.process, node}, read);
        std::optional<Collective>& known = entry->second;
        // With several communicators, nothing tells which of a group's nodes runs which.
        if (known && known->communicator != read.communicator) known.reset();
        if (known && !is_new) Join(read, *known);
        captures_.emplace(read.process, read.communicator, read.operation, read.sequence);
        continue;
      }
      std::vector<Entry>& own = by_thread_[model.tracks[slice.track].thread];
      if (!own.empty() && own.back().facts.entered_ns == read.entered_ns &&
          own.back().facts.communicator == read.communicator) {
        Join(read, own.back().facts);
      } else {
        own.push_back({read});
      }
    }
  }

  const Collective* OfNode(NodeKey node) const {
    const auto found = nodes_.find(node);
    return found != nodes_.end() && found->second ? &*found->second : nullptr;
  }

  // Launches must ask in their order. A communicator that does not block launches on a thread of
  // its own, and a thread that drives several GPUs launches once on each.
  const Collective* Take(const Call& call, uint32_t device) {
    const uint32_t process = model_.threads[call.thread].process;
    std::span<Entry> group;
    if (const auto own = by_thread_.find(call.thread); own != by_thread_.end()) {
      group = LastGroup(own->second, call.time.start_ns);
    } else {
      for (auto& [thread, entries] : by_thread_) {
        if (model_.threads[thread].process != process) continue;
        const std::span<Entry> last = LastGroup(entries, call.time.start_ns);
        if (!last.empty() &&
            (group.empty() || last[0].facts.entered_ns > group[0].facts.entered_ns)) {
          group = last;
        }
      }
    }
    for (Entry& entry : group) {
      if (entry.device == device || entry.facts.ranks == 1) continue;
      entry.device = device;
      return &entry.facts;
    }
    return nullptr;
  }

  void AddUntaken(std::vector<Collective>& all) const {
    for (const auto& [thread, entries] : by_thread_) {
      for (const auto& [facts, device] : entries) {
        const bool was_captured = captures_.contains(
            {facts.process, facts.communicator,
             facts.operation == "SendRecv" ? "Recv" : facts.operation, facts.sequence});
        if (!device && !was_captured && facts.ranks != 1) all.push_back(facts);
      }
    }
  }

 private:
  struct Entry {
    Collective facts{};
    std::optional<uint32_t> device{};  // Of the last kernel that took it.
  };

  static std::span<Entry> LastGroup(std::vector<Entry>& entries, int64_t time_ns) {
    const auto time_of = [](const Entry& entry) { return entry.facts.entered_ns; };
    const auto end = std::ranges::upper_bound(entries, time_ns, {}, time_of);
    if (end == entries.begin()) return {};
    return {std::ranges::lower_bound(entries, time_of(end[-1]), {}, time_of), end};
  }

  const Model& model_;
  std::map<uint32_t, std::vector<Entry>> by_thread_;
  absl::flat_hash_map<NodeKey, std::optional<Collective>> nodes_;
  std::set<std::tuple<uint32_t, std::optional<uint64_t>, std::string_view, std::optional<uint64_t>>>
      captures_;
};

// CUPTI tells nothing of a graph launch that never ends. But one from the same line as the last
// that did end is taken to be of the same graph.
void AddUnfinishedReplays(const Model& model, std::vector<Collective>& all) {
  struct Last {
    uint32_t call = 0;
    Collective first{};
  };
  std::map<uint32_t, Last> by_process;
  for (const Collective& each : all) {
    const uint32_t call = each.replay ? model.links().CallOf(each.work) : kNoEvent;
    if (call == kNoEvent) continue;
    const auto [last, is_new] = by_process.try_emplace(each.process, Last{call, each});
    if (call > last->second.call) last->second = {call, each};
  }
  for (auto& [process, last] : by_process) {
    if (model.processes[process].complete) continue;
    absl::flat_hash_set<uint32_t> traced_whole;
    for (const GpuWork& item : model.work.WithAllSelected()) {
      if (model.IsWholeGraph(item)) traced_whole.insert(model.links().CallOf(item.id));
    }
    const Call known = model.calls[last.call];
    for (uint32_t id = last.call + 1; id < model.calls.id_limit(); ++id) {
      const Call call = model.calls[id];
      if (call.thread != known.thread || call.name != known.name ||
          call.python_stack != known.python_stack) {
        continue;
      }
      last.first.work = kNoEvent;
      last.first.entered_ns = call.time.start_ns;
      ++*last.first.replay;
      if (!traced_whole.contains(id)) all.push_back(last.first);
    }
  }
}

}  // namespace

std::string_view OperationIn(std::string_view name) {
  // A name that holds another comes first.
  constexpr auto kOperations = std::to_array<std::string_view>(
      {"AllReduce", "AllGather", "ReduceScatter", "AlltoAll", "SendRecv", "Broadcast", "Dispatch",
       "Combine", "Reduce", "Gather", "Scatter", "Send", "Recv"});
  std::string plain = absl::AsciiStrToLower(std::string(name));
  std::erase(plain, '_');
  if (absl::StrContains(plain, "crossdevicereduce")) return "AllReduce";
  for (const std::string_view operation : kOperations) {
    if (absl::StrContains(plain, absl::AsciiStrToLower(std::string(operation)))) return operation;
  }
  return {};
}

std::vector<bool> FindCommunicationKernels(const Trace& trace) {
  std::vector<std::optional<bool>> by_text(trace.texts.size());
  std::vector<bool> by_kernel;
  by_kernel.reserve(trace.kernels.size());
  for (const Kernel& kernel : trace.kernels) {
    std::optional<bool>& known = by_text[kernel.name];
    if (!known) known = WaitsForPeers(trace.texts[kernel.name]);
    by_kernel.push_back(*known);
  }
  return by_kernel;
}

std::vector<Collective> FindCollectives(const Model& model) {
  const std::vector<bool> communicates = FindCommunicationKernels(model);
  Handovers handovers(model);
  std::vector<Collective> all;
  std::vector<std::pair<uint32_t, size_t>> launches;  // Calls, with places in `all`.
  absl::flat_hash_map<uint32_t, std::pair<std::string_view, bool>> by_name;
  std::vector<uint32_t> replays(model.graph_nodes.size());
  absl::flat_hash_map<GraphKey, uint32_t> whole_launches;  // They ran the nodes too.
  const bool has_any = std::ranges::count(communicates, true) > 0;
  for (const GpuWork& item : has_any ? model.work.WithAllSelected() : EventList<GpuWork>()) {
    if (model.IsWholeGraph(item)) ++whole_launches[GraphOf(model, item)];
    if (!item.is_kernel || !communicates[item.detail] || item.timing == Timing::kUntimed) continue;
    const auto [named, is_new] = by_name.try_emplace(model.kernels[item.detail].name);
    auto& [operation, is_nccl] = named->second;
    if (is_new) {
      const std::string function = FunctionName(model.KernelName(item.detail));
      named->second = {OperationIn(function), function.starts_with("nccl")};
    }
    const uint32_t process = model.KeyOf(item).first;
    const uint32_t call = model.links().CallOf(item.id);
    const Collective* captured = handovers.OfNode({process, model.graph_nodes[item.graph_node].id});
    Collective& own = all.emplace_back(
        captured != nullptr ? *captured : Collective{.process = process, .operation = operation});
    own.work = item.id;
    own.entered_ns = call != kNoEvent ? model.calls[call].time.start_ns : item.time.start_ns;
    own.python_stack = PythonStackOf(model, item);
    if (item.graph_node != 0) {
      own.replay = replays[item.graph_node]++ + whole_launches[GraphOf(model, item)];
    } else if (is_nccl && call != kNoEvent) {
      launches.emplace_back(call, all.size() - 1);
    }
  }
  std::ranges::sort(launches);
  for (const auto& [call, place] : launches) {
    Collective& own = all[place];
    const Collective* facts =
        handovers.Take(model.calls[call], model.streams[model.work[own.work].stream].key.device);
    if (facts == nullptr) continue;
    const Collective launched = std::exchange(own, *facts);
    own.work = launched.work;
    if (own.python_stack == 0) own.python_stack = launched.python_stack;
  }
  const auto finished = std::ssize(all);
  AddUnfinishedReplays(model, all);
  handovers.AddUntaken(all);
  std::ranges::stable_sort(all.begin() + finished, all.end(), {}, &Collective::entered_ns);
  return all;
}

}  // namespace klt::viewer
