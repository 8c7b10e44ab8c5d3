#include "viewer_cli/model/loops/range_loops.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>

#include <algorithm>

#include "common/base/has_any.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/trace/operator_name.h"

namespace klt::viewer {
namespace {

constexpr size_t kProbesOfProcess = 2048;
constexpr size_t kMostCandidates = 8;
constexpr double kLeastCoverage = 0.8;

struct RangeCandidate {
  std::string name{};
  // Indices of probes.
  size_t first = 0;
  size_t end = 0;
  size_t covered = 0;
  std::vector<Step> instances{};

  bool is_profiler_step() const { return name == kProfilerStep; }
  bool HasWord(std::initializer_list<const char*> words) const {
    return HasAny(absl::AsciiStrToLower(name), words);
  }
  // "iter" is also in "criterion" and "writer".
  bool is_named_as_step() const {
    const size_t at = name.find("iter");
    return HasWord({"step", "batch"}) || absl::StrContains(name, "Iter") ||
           absl::StrContains(name, "ITER") ||
           (at != std::string::npos && (at == 0 || !absl::ascii_isalpha(name[at - 1])));
  }
};

// "step" of "step 12", "ProfilerStep" of "ProfilerStep#12", and "steps N to N" of "steps 1 to 5".
std::string WithoutNumbers(std::string_view name) {
  std::string plain;
  size_t numbers = 0;
  bool is_in_number = false;
  for (const char letter : WithoutCallSuffix(name)) {
    const bool was_in_number = std::exchange(is_in_number, absl::ascii_isdigit(letter));
    if (is_in_number && was_in_number) continue;
    numbers += is_in_number ? 1 : 0;
    plain += is_in_number ? 'N' : letter;
  }
  if (is_in_number && numbers == 1 && plain.size() > 1) {
    plain.resize(plain.find_last_not_of(" #_-=:/", plain.size() - 2) + 1);
  }
  return plain.empty() ? "N" : plain;
}

// When some of the work was submitted, autotuning aside, by process and in order. They are unevenly
// spaced, so that they do not fall on the same launch of every step.
std::vector<std::vector<int64_t>> Probes(const Model& model) {
  std::vector<std::vector<int64_t>> probes(model.processes.size());
  const size_t stride = 1 + model.work.id_limit() / (kProbesOfProcess * (probes.size() + 1));
  const CallLinks& links = model.links();
  for (size_t base = 0; base + stride <= model.work.id_limit(); base += stride) {
    const uint32_t call = links.CallOf(base + (base * 0x9E3779B97F4A7C15 >> 32) % stride);
    if (call == kNoEvent || model.python().SiteOf(model.calls[call].python_stack).is_compiling)
      continue;
    probes[model.KeyOf(model.calls[call]).first].push_back(model.calls[call].time.start_ns);
  }
  for (std::vector<int64_t>& times : probes) std::ranges::sort(times);
  return probes;
}

class RangeSearch {
 public:
  explicit RangeSearch(const Model& model)
      : model_(model),
        probes_(Probes(model)),
        name_of_text_(model.texts.size(), kUnseen),
        candidates_(model.processes.size()) {}

  std::vector<std::vector<RangeCandidate>> Find() {
    CountProbes();
    std::vector<std::vector<RangeCandidate>> best(candidates_.size());
    // By process and name.
    absl::flat_hash_map<std::pair<uint32_t, uint32_t>, RangeCandidate*> wanted;
    std::vector<bool> is_wanted_name(names_.size());
    for (uint32_t process = 0; process < best.size(); ++process) {
      best[process] = BestOf(process);
      for (RangeCandidate& candidate : best[process]) {
        wanted[{process, names_[candidate.name]}] = &candidate;
        is_wanted_name[names_[candidate.name]] = true;
      }
    }
    if (wanted.empty()) return best;
    for (const Range& range : model_.ranges.WithAllSelected()) {
      const uint32_t name = NameOf(range);
      if (name >= is_wanted_name.size() || !is_wanted_name[name]) continue;
      const auto found = wanted.find(std::pair(model_.threads[range.thread].process, name));
      if (found != wanted.end()) AddInstance(range, found->second->instances);
    }
    return best;
  }

 private:
  static constexpr uint32_t kUnseen = UINT32_MAX;
  static constexpr uint32_t kNoStep = UINT32_MAX - 1;

  uint32_t NameOf(const Range& range) {
    if (range.style == RangeStyle::kMark) return kNoStep;
    uint32_t& name = name_of_text_[range.name];
    if (name == kUnseen) [[unlikely]] {
      const std::string& text = model_.texts[range.name];
      const bool is_frameworks = IsOperator(text) || text.starts_with("XlaModule:") ||
                                 text.starts_with("Thunk:") ||
                                 model_.texts[range.domain] == kOperatorDomain;
      name = is_frameworks && !text.starts_with(kProfilerStep)
                 ? kNoStep
                 : names_.try_emplace(WithoutNumbers(text), names_.size()).first->second;
    }
    return name;
  }

  void CountProbes() {
    std::vector<size_t> next(probes_.size());
    for (const Range& range : model_.ranges.WithAllSelected()) {
      const uint32_t name = NameOf(range);
      if (name == kNoStep) continue;
      const uint32_t process = model_.threads[range.thread].process;
      const std::vector<int64_t>& probes = probes_[process];
      size_t& first = next[process];
      while (first < probes.size() && probes[first] < range.time.start_ns) ++first;
      const size_t end = FirstWhereNotNear(first, probes.size(),
                                           [&](size_t i) { return probes[i] < range.time.end_ns; });
      const bool is_on_cpu_alone = model_.work.id_limit() == 0;
      if (end <= first && !is_on_cpu_alone) continue;
      const auto [entry, is_new] = candidates_[process].try_emplace(name);
      RangeCandidate& candidate = entry->second;
      if (is_new) candidate = {WithoutNumbers(model_.texts[range.name]), first, first};
      if (end <= candidate.end) continue;
      candidate.covered += end - std::max(first, candidate.end);
      candidate.end = end;
    }
  }

  std::vector<RangeCandidate> BestOf(uint32_t process) {
    std::vector<RangeCandidate> best;
    for (auto& [name, candidate] : candidates_[process]) {
      const auto covered = static_cast<double>(candidate.covered);
      // Where no stack shows it, autotuning may make most of a run's launches.
      const double least_share = candidate.is_named_as_step() ? 0.05 : 0.25;
      if (candidate.is_profiler_step() ||
          (covered > 0 &&
           covered >= kLeastCoverage * static_cast<double>(candidate.end - candidate.first) &&
           covered >= least_share * static_cast<double>(probes_[process].size()))) {
        best.push_back(std::move(candidate));
      }
    }
    const auto rank = [&](const RangeCandidate& each) {
      return std::tuple(!each.is_profiler_step(), !each.HasWord({"step"}), !each.is_named_as_step(),
                        -static_cast<int64_t>(each.covered), names_[each.name]);
    };
    std::ranges::sort(best, {}, rank);
    if (best.size() > kMostCandidates) best.resize(kMostCandidates);
    return best;
  }

  // An instance inside another, or beside it on another thread, is no step of its own.
  static void AddInstance(const Range& range, std::vector<Step>& instances) {
    if (instances.size() > kMostSteps) return;
    if (!instances.empty() && range.time.end_ns <= instances.back().cpu.end_ns) return;
    instances.push_back(
        {.cpu = range.time, .kind = range.is_cut ? StepKind::kCut : StepKind::kSteady});
  }

  const Model& model_;
  std::vector<std::vector<int64_t>> probes_;
  std::vector<uint32_t> name_of_text_;
  absl::flat_hash_map<std::string, uint32_t> names_;
  std::vector<absl::flat_hash_map<uint32_t, RangeCandidate>> candidates_;  // By process and name.
};

// What lies between two instances belongs to the second. If that is much, as a wait for input may
// be, a step that follows no other lacks it, and would pass for a fast one.
void JoinSteps(const Process& process, std::vector<Step>& steps) {
  size_t with_lead = 0;
  std::vector<size_t> leaders = {0};
  for (size_t i = 1; i < steps.size(); ++i) {
    const Interval lead{steps[i - 1].cpu.end_ns, steps[i].cpu.start_ns};
    if (!UnrecordedParts(process, lead).empty()) {
      leaders.push_back(i);
      continue;
    }
    with_lead += lead.duration_ns() > steps[i].cpu.duration_ns() / 20 ? 1 : 0;
    steps[i].cpu.start_ns = lead.start_ns;
  }
  if (2 * with_lead <= steps.size()) return;
  for (const size_t i : leaders) {
    if (steps[i].kind == StepKind::kSteady) steps[i].kind = StepKind::kWarmUp;
  }
}

}  // namespace

std::vector<std::vector<RangeLoop>> FindRangeLoops(const Model& model) {
  std::vector<std::vector<RangeLoop>> loops(model.processes.size());
  if (model.ranges.id_limit() == 0) return loops;
  std::vector<std::vector<RangeCandidate>> candidates = RangeSearch(model).Find();
  for (uint32_t process = 0; process < loops.size(); ++process) {
    for (RangeCandidate& each : candidates[process]) {
      const size_t count = each.instances.size();
      if (count == 0 || count > kMostSteps) continue;
      JoinSteps(model.processes[process], each.instances);
      loops[process].push_back(
          {.loop = {.process = process, .range = each.name, .steps = std::move(each.instances)},
           .is_certain = each.is_profiler_step() || (each.is_named_as_step() && count > 1),
           .may_stand_alone =
               each.is_named_as_step() || (count >= 3 && !each.HasWord({"layer", "block"}))});
    }
    std::ranges::stable_partition(loops[process], &RangeLoop::is_certain);
  }
  return loops;
}

}  // namespace klt::viewer
