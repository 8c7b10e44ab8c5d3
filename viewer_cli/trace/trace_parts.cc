#include "viewer_cli/trace/trace_parts.h"

#include <algorithm>

#include "viewer_cli/trace/parallel.h"

namespace klt::viewer {
namespace {

template <typename Item>
uint32_t ProcessOf(const Trace& trace, const Item& item) {
  if constexpr (requires { item.process; }) {
    return item.process;
  } else if constexpr (requires { item.thread; }) {
    return trace.threads[item.thread].process;
  } else {
    return trace.KeyOf(item).first;
  }
}

// Copies events and all that they name into a trace of their own, where each gets a new index.
class Copier {
 public:
  Copier(const Trace& whole, Trace& part) : whole_(whole), part_(part) { part.texts.resize(1); }

  template <typename Item>
  void Add(std::vector<Item> Trace::*list, const std::vector<uint32_t>& places) {
    for (const uint32_t place : places) (part_.*list).push_back(Renumbered((whole_.*list)[place]));
  }

  template <typename Event>
  void Add(EventList<Event> Trace::*list, const std::vector<uint32_t>& ids) {
    Packed<Event> events;
    for (size_t i = 0; i < ids.size(); ++i) {
      if (i + kLookAhead < ids.size()) (whole_.*list).Prefetch(ids[i + kLookAhead]);
      events.push_back(Renumbered((whole_.*list)[ids[i]]));
    }
    part_.*list = EventList<Event>(std::move(events));
  }

  // Each takes the index of an entry in the whole trace, and gives the one in the part.
  uint32_t OfProcess(uint32_t index) { return Once(&Trace::processes, processes_, index); }
  uint32_t OfThread(uint32_t index) { return Once(&Trace::threads, threads_, index); }
  uint32_t OfStream(uint32_t index) { return Once(&Trace::streams, streams_, index); }
  uint32_t OfTrack(uint32_t index) { return Once(&Trace::tracks, tracks_, index); }

 private:
  using Indices = absl::flat_hash_map<uint32_t, uint32_t>;

  template <typename Item>
  uint32_t Append(std::vector<Item> Trace::*table, uint32_t index) {
    (part_.*table).push_back(Renumbered((whole_.*table)[index]));
    return static_cast<uint32_t>((part_.*table).size() - 1);
  }

  template <typename Item>
  uint32_t Once(std::vector<Item> Trace::*table, Indices& indices, uint32_t index) {
    if (const auto known = indices.find(index); known != indices.end()) return known->second;
    return indices[index] = Append(table, index);
  }

  // For the tables whose first entry stands for none.
  template <typename Item>
  uint32_t Optional(std::vector<Item> Trace::*table, Indices& indices, uint32_t index) {
    return index == 0 ? 0 : Once(table, indices, index);
  }

  uint32_t OfText(uint32_t index) { return Optional(&Trace::texts, texts_, index); }
  uint32_t OfStack(uint32_t index) { return Optional(&Trace::stacks, stacks_, index); }
  uint32_t OfNode(uint32_t index) { return Optional(&Trace::graph_nodes, nodes_, index); }
  uint32_t OfKernel(uint32_t index) { return Once(&Trace::kernels, kernels_, index); }
  uint32_t OfMetrics(uint32_t index) { return Once(&Trace::metric_lists, metrics_, index); }

  // Callers come first, and a stack may be too deep for recursion.
  uint32_t OfPythonStack(uint32_t innermost) {
    std::vector<uint32_t> unknown;
    auto known = frames_.find(innermost);
    for (uint32_t frame = innermost; known == frames_.end(); known = frames_.find(frame)) {
      unknown.push_back(frame);
      frame = whole_.python_frames[frame].caller;
    }
    uint32_t caller = known->second;
    for (; !unknown.empty(); unknown.pop_back()) {
      const uint32_t index = Append(&Trace::python_frames, unknown.back());
      part_.python_frames[index].caller = caller;
      frames_[unknown.back()] = caller = index;
    }
    return caller;
  }

  uint32_t OfArguments(uint32_t list) {
    if (list == 0) return 0;
    for (uint32_t i = whole_.argument_ends[list - 1]; i < whole_.argument_ends[list]; ++i) {
      Append(&Trace::arguments, i);
    }
    part_.argument_ends.push_back(static_cast<uint32_t>(part_.arguments.size()));
    return static_cast<uint32_t>(part_.argument_ends.size() - 1);
  }

  template <typename Item>
  Item Renumbered(Item item) {
    if constexpr (requires { item.process; }) item.process = OfProcess(item.process);
    Renumber(item);
    return item;
  }

  void Renumber(const auto& /*names_nothing_else*/) {}
  void RenumberTexts(auto&... texts) { ((texts = OfText(texts)), ...); }

  template <typename Item>
  void Renumber(std::vector<Item>& items) {
    for (Item& item : items) Renumber(item);
  }
  void Renumber(Kernel& kernel) { RenumberTexts(kernel.name); }
  void Renumber(RangeName& range) { RenumberTexts(range.name, range.domain); }
  void Renumber(StoredArgument& argument) { RenumberTexts(argument.name, argument.text); }
  void Renumber(Frame& frame) { frame.module = Optional(&Trace::modules, modules_, frame.module); }
  void Renumber(PythonFrame& frame) {
    RenumberTexts(frame.file, frame.function, frame.module_path, frame.module_class);
  }
  void Renumber(GraphNode& node) {
    node.scope = Optional(&Trace::scopes, scopes_, node.scope);
    node.python_stack = OfPythonStack(node.python_stack);
  }
  void Renumber(Track& track) {
    RenumberTexts(track.kind);
    if (track.owner == TrackOwner::kThread) track.thread = OfThread(track.thread);
    if (track.owner == TrackOwner::kStream) track.stream = OfStream(track.stream);
  }
  void Renumber(GpuWork& item) {
    item.stream = OfStream(item.stream);
    item.detail = item.is_kernel ? OfKernel(item.detail) : Append(&Trace::transfers, item.detail);
    item.graph_node = OfNode(item.graph_node);
  }
  void Renumber(Call& call) {
    RenumberTexts(call.name);
    call.thread = OfThread(call.thread);
    call.stack = OfStack(call.stack);
    call.python_stack = OfPythonStack(call.python_stack);
  }
  void Renumber(Range& range) {
    RenumberTexts(range.name, range.domain);
    range.thread = OfThread(range.thread);
    range.arguments = OfArguments(range.arguments);
  }
  void Renumber(Slice& slice) {
    RenumberTexts(slice.name);
    slice.track = OfTrack(slice.track);
    slice.arguments = OfArguments(slice.arguments);
    slice.stack = OfStack(slice.stack);
    slice.python_stack = OfPythonStack(slice.python_stack);
  }
  void Renumber(Span& span) { span.thread = OfThread(span.thread); }
  void Renumber(SampleSeries& series) { series.metric_list = OfMetrics(series.metric_list); }
  void Renumber(Counters& launch) {
    launch.kernel = OfKernel(launch.kernel);
    launch.metric_list = OfMetrics(launch.metric_list);
    launch.graph_node = OfNode(launch.graph_node);
    for (const InstructionValues& values : launch.instructions) {
      if (const auto cubin = whole_.cubins.find(values.cubin_id); cubin != whole_.cubins.end())
        part_.cubins.insert(*cubin);
    }
  }

  const Trace& whole_;
  Trace& part_;
  Indices processes_, threads_, streams_, tracks_, texts_, kernels_, metrics_;
  Indices nodes_, scopes_, modules_, stacks_;
  Indices frames_{{0, 0}};
};

}  // namespace

TraceParts::TraceParts(const Trace& whole) : whole_(whole), places_(whole.processes.size()) {
  for (uint32_t i = 0; i < whole.processes.size(); ++i) {
    processes_[whole.processes[i].recording_id] = i;
    places_[i].processes = {i};
  }
  const auto divide = [&](const auto& items, Places::List Places::*list) {
    return [&items, list, this] {
      uint32_t place = 0;
      for (const auto& item : items) (places_[ProcessOf(whole_, item)].*list).push_back(place++);
    };
  };
  InParallel({divide(whole.work, &Places::work), divide(whole.calls, &Places::calls),
              divide(whole.syncs, &Places::syncs), divide(whole.ranges, &Places::ranges),
              divide(whole.slices, &Places::slices), divide(whole.spans, &Places::spans),
              divide(whole.threads, &Places::threads), divide(whole.streams, &Places::streams),
              divide(whole.tracks, &Places::tracks), divide(whole.counters, &Places::counters),
              divide(whole.allocations, &Places::allocations),
              divide(whole.samples, &Places::samples)});
}

Trace TraceParts::Of(const std::vector<uint64_t>& recordings) const {
  const auto joined = [&](Places::List Places::*list) {
    Places::List all;
    for (const uint64_t recording : recordings) {
      const auto process = processes_.find(recording);
      if (process == processes_.end()) continue;  // Its file changed while it was read.
      const Places::List& own = places_[process->second].*list;
      const auto added = all.insert(all.end(), own.begin(), own.end());
      std::inplace_merge(all.begin(), added, all.end());
    }
    return all;
  };
  Trace part{.source_files = whole_.source_files, .origin_unix_ns = whole_.origin_unix_ns};
  Copier copier(whole_, part);
  for (const uint32_t index : joined(&Places::processes)) copier.OfProcess(index);
  for (const uint32_t index : joined(&Places::threads)) copier.OfThread(index);
  for (const uint32_t index : joined(&Places::streams)) copier.OfStream(index);
  for (const uint32_t index : joined(&Places::tracks)) copier.OfTrack(index);
  copier.Add(&Trace::work, joined(&Places::work));
  copier.Add(&Trace::calls, joined(&Places::calls));
  copier.Add(&Trace::syncs, joined(&Places::syncs));
  copier.Add(&Trace::ranges, joined(&Places::ranges));
  copier.Add(&Trace::slices, joined(&Places::slices));
  copier.Add(&Trace::spans, joined(&Places::spans));
  copier.Add(&Trace::allocations, joined(&Places::allocations));
  copier.Add(&Trace::counters, joined(&Places::counters));
  copier.Add(&Trace::samples, joined(&Places::samples));
  return part;
}

}  // namespace klt::viewer
