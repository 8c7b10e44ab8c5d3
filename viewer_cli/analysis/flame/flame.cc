#include "viewer_cli/analysis/flame/flame.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <array>

#include "viewer_cli/analysis/flame/idle_time.h"
#include "viewer_cli/analysis/source/native_frames.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer {
namespace {

// By IdleCause.
constexpr std::array kCauseWords = {"", "before this launch, not sampled", "in the CUDA call",
                                    "submitted, not yet started", "cause not recorded"};

// All the work or idle time that has the same stacks and the same name or cause.
struct Charge {
  uint32_t python_stack = 0;
  uint32_t call = kNoEvent;    // One that has the native stack,
  uint32_t sample = kNoEvent;  // or a sample that has.
  WorkName work{};             // For idle time, the work that ends the gap.
  std::optional<IdleCause> cause{};
  StackCost cost{};
};

WorkName NameOfWork(const Model& model, const GpuWork& item) {
  return {item.is_kernel, item.is_kernel
                              ? model.kernels[item.detail].name
                              : static_cast<uint32_t>(model.transfers[item.detail].kind)};
}

std::vector<Charge> ChargesOf(const Model& model) {
  std::vector<Charge> charges;
  absl::flat_hash_map<std::array<uint32_t, 4>, size_t> places;
  // `what` is 0 or 1 for work, and tells the causes of idle time apart above that.
  const auto add = [&](const Charge& charge, uint32_t native_stack, uint32_t what, uint32_t name) {
    const auto [place, is_new] =
        places.try_emplace({charge.python_stack, native_stack, what, name}, charges.size());
    is_new ? charges.push_back(charge) : charges[place->second].cost.Add(charge.cost);
  };
  const auto charge_of = [&](const GpuWork& item) {
    return Charge{PythonStackOf(model, item), model.links().CallOf(item.id), kNoEvent,
                  NameOfWork(model, item)};
  };
  const auto native_stack_of = [&](const Charge& charge) {
    return charge.call != kNoEvent && model.stacks.size() > 1 ? model.calls[charge.call].stack : 0;
  };
  StepWeights weights(model);
  for (const GpuWork& item : model.work) {
    Charge charge = charge_of(item);
    charge.cost = weights.CostOf(item, charge.python_stack);
    add(charge, native_stack_of(charge), item.is_kernel ? 1 : 0, charge.work.id);
  }
  ForEachIdleStretch(model, [&](const IdleStretch& idle) {
    const GpuWork item = model.work[idle.work];
    const double weight = weights.At(model.KeyOf(item).first, idle.time.start_ns);
    const StackCost cost{.idle_ns = idle.ns, .step_idle_ns = weight * static_cast<double>(idle.ns)};
    const uint32_t what = 2 + static_cast<uint32_t>(idle.cause);
    if (idle.cause == IdleCause::kSampled) {
      const Slice sample = model.slices[idle.sample];
      return add({sample.python_stack, kNoEvent, sample.id, {}, idle.cause, cost}, sample.stack,
                 what, sample.name);
    }
    Charge charge = charge_of(item);
    charge.cause = idle.cause;
    charge.cost = cost;
    // A node has the stack of its capture, but it is the graph's launch that comes late.
    if (charge.call != kNoEvent && idle.cause != IdleCause::kSubmitted) {
      charge.python_stack = model.calls[charge.call].python_stack;
    }
    add(charge, native_stack_of(charge), what, 0);
  });
  return charges;
}

class FlameBuilder {
 public:
  explicit FlameBuilder(const Model& model)
      : model_(model), flame_{.nodes = {{.name = "All", .label = "All"}}} {}

  // They keep their numbers.
  void Take(const PlacedStacks& placed) {
    PythonSources sources(model_);
    for (const StackTree::Node& node : std::span(placed.tree.nodes()).subspan(1)) {
      const PythonFrame& frame = model_.python_frames[node.frame];
      flame_.nodes.push_back({node.parent, node.name, node.label, PlaceOf(node.frame),
                              model_.texts[frame.function], sources.LineOf(node.frame).text});
    }
    flame_.notes = placed.notes;
  }

  FileLine PlaceOf(uint32_t frame) const {
    const PythonFrame& facts = model_.python_frames[frame];
    return facts.line != 0 ? FileLine(model_.texts[facts.file], facts.line) : FileLine();
  }

  uint32_t ChildOf(uint32_t parent, FlameNode node) {
    const auto [entry, is_new] = children_.try_emplace({parent, node.name}, flame_.nodes.size());
    node.parent = parent;
    node.label = node.name;
    if (is_new) flame_.nodes.push_back(std::move(node));
    return entry->second;
  }

  void Add(uint32_t node, const Charge& charge) {
    if (charge.cause) node = ChildOf(node, {.name = StateOf(charge), .is_state = true});
    CodeCosts& self = flame_.nodes[node].self;
    self.total.Add(charge.cost);
    if (!charge.cause) self.work[charge.work].Add(charge.cost);
  }

  Flame Finish() && {
    std::vector<FlameNode>& nodes = flame_.nodes;
    for (size_t i = nodes.size(); i-- > 0;) {
      nodes[i].costs.Add(nodes[i].self);
      if (i > 0) nodes[nodes[i].parent].costs.Add(nodes[i].costs);
    }
    for (const FlameNode& node : nodes) {
      bool counts = node.place.second != 0;
      // A line that has called itself has this time already.
      for (uint32_t i = node.parent; i != 0 && counts; i = nodes[i].parent)
        counts = nodes[i].place != node.place;
      if (counts) flame_.lines[node.place].Add(node.costs);
    }
    return std::move(flame_);
  }

 private:
  // "blocked in _try_get_data": the tree itself ends at the user's line.
  std::string StateOf(const Charge& charge) const {
    if (charge.sample == kNoEvent)
      return kCauseWords[static_cast<size_t>(charge.cause.value_or(IdleCause::kUnknown))];
    const std::string& state = model_.texts[model_.slices[charge.sample].name];
    const std::string& function = model_.texts[model_.python_frames[charge.python_stack].function];
    const bool is_shown = model_.python().SiteOf(charge.python_stack).line() == charge.python_stack;
    return is_shown || function.empty() ? state : absl::StrCat(state, " in ", function);
  }

  const Model& model_;
  Flame flame_;
  std::map<std::pair<uint32_t, std::string>, uint32_t> children_;
};

Flame PythonFlame(const Model& model, const PlacedStacks& placed,
                  const std::vector<Charge>& charges) {
  FlameBuilder builder(model);
  builder.Take(placed);
  for (const Charge& charge : charges) builder.Add(placed.nodes[charge.python_stack], charge);
  return std::move(builder).Finish();
}

void PlaceModules(const Model& model, const PlacedStacks& placed,
                  const std::vector<StackCost>& costs, Flame& flame) {
  std::vector<std::map<FileLine, int64_t>> weights(placed.tree.nodes().size());
  for (uint32_t stack = 0; stack < costs.size(); ++stack) {
    const PythonSite& site = model.python().SiteOf(stack);
    const PythonFrame& frame = model.python_frames[std::max(site.own, site.library)];
    if (frame.line == 0 || costs[stack].operations == 0) continue;
    for (uint32_t node = placed.nodes[stack]; node != 0; node = flame.nodes[node].parent) {
      weights[node][{model.texts[frame.file], frame.line}] += costs[stack].gpu_ns;
    }
  }
  for (size_t node = 0; node < weights.size(); ++node) {
    if (weights[node].empty()) continue;
    flame.nodes[node].place = std::ranges::max_element(weights[node], {}, [](const auto& each) {
                                return each.second;
                              })->first;
  }
}

std::optional<Flame> NativeFlame(const Model& model, const std::vector<Charge>& charges) {
  NativeFrames native(model);
  FlameBuilder builder(model);
  bool has_any = false;
  for (const Charge& charge : charges) {
    std::span<const NativeFrame> frames;
    if (charge.sample != kNoEvent) {
      frames = native.OfSample(model.slices[charge.sample]);
    } else if (charge.call != kNoEvent) {
      frames = native.OfCall(model.calls[charge.call],
                             model.texts[charge.work.is_kernel ? charge.work.id : 0]);
    }
    has_any = has_any || !frames.empty();
    uint32_t node = frames.empty() ? builder.ChildOf(0, {.name = "(no native stack)"}) : 0;
    for (const NativeFrame& frame : frames) {
      node = builder.ChildOf(
          node,
          {.name = frame.label, .place = {frame.file, frame.line}, .function = frame.function});
    }
    builder.Add(node, charge);
  }
  return has_any ? std::optional(std::move(builder).Finish()) : std::nullopt;
}

}  // namespace

void CodeCosts::Add(const CodeCosts& other) {
  total.Add(other.total);
  for (const auto& [name, cost] : other.work) work[name].Add(cost);
}

Flames FlamesOf(const Model& model, bool shows_source) {
  Flames flames;
  if (model.python().empty() && model.stacks.size() == 1) return flames;
  const std::vector<Charge> charges = ChargesOf(model);
  if (charges.empty()) return flames;
  if (model.stacks.size() > 1) flames.native = NativeFlame(model, charges);
  if (model.python().empty()) return flames;
  std::vector<StackCost> costs(model.python_frames.size());
  for (const Charge& charge : charges) costs[charge.python_stack].Add(charge.cost);
  const ReportOptions options{.shows_source = shows_source};
  flames.python = PythonFlame(model, PlaceByLine(model, options, costs), charges);
  if (!HasModules(model)) return flames;
  const PlacedStacks modules = PlaceByModule(model, options, costs);
  flames.modules = PythonFlame(model, modules, charges);
  PlaceModules(model, modules, costs, *flames.modules);
  return flames;
}

}  // namespace klt::viewer
