#include "viewer_cli/analysis/diagnosis/script/script.h"

#include <absl/strings/str_cat.h>

#include <cmath>
#include <set>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {

ScriptFacts::ScriptFacts(const Model& model)
    : traits(FindTraits(model)), kernels(FactsByKernel(model)) {}

Script::Script(const Model& model, const HostCalls& calls, const ScriptFacts& facts,
               const Lane& lane, size_t most_jobs)
    : model(model),
      lane(lane),
      schedule(model, calls, lane, most_jobs),
      share(1.0 * schedule.time().length() / std::max<int64_t>(lane.host_wall.length(), 1)),
      steps(lane.steps * share),
      sources(model),
      facts_(facts),
      is_claimed_(ops().size()),
      claimed_lead_ns_(ops().size()) {
  if (ops().empty()) return;
  stretches = FindStretches(model, calls, lane, schedule, facts.traits);
  has_samples =
      std::ranges::any_of(stretches, [](const Stretch& each) { return each.time.end_ns > 0; });
  if (lane.framework.kind != Framework::kJax) return;
  for (Stretch& stretch : stretches) {
    const bool may_wait = stretch.state == HostState::kBlocked &&
                          (stretch.traits & (kCompiles | kLoadsData | kAwaitsQueue | kLogs)) == 0;
    if (!may_wait ||
        sources.LineOf(SiteOf(stretch.stack).line()).text.find("sleep(") != std::string::npos ||
        !schedule.AddWaitInLead(stretch.op, stretch.time)) {
      continue;
    }
    stretch.state = HostState::kAwaitingGpu;
    stretch.ns = 0;
  }
}

LineKey Script::LineOf(uint32_t frame) const {
  return {model.python_frames[frame].file, model.python_frames[frame].line};
}

LineKey Script::FunctionOf(uint32_t frame) const {
  return {model.python_frames[frame].file, model.python_frames[frame].function};
}

uint32_t Script::CodeOf(uint32_t stack) const {
  return std::max(SiteOf(stack).own, SiteOf(stack).library);
}

const std::string& Script::FileOf(uint32_t frame) const {
  return model.python().FileOf(model.python_frames[frame]).short_path;
}

KernelFacts Script::FactsOf(const Job& job) const {
  if (job.item.is_kernel()) return facts_.kernels[job.item.detail];
  if (job.item.activity == Activity::kMemset) return {.kind = KernelKind::kFill};
  const bool stays = model.transfers[job.item.detail].kind == TransferKind::kDeviceToDevice;
  return {.kind = stays ? KernelKind::kCopy : KernelKind::kOther};
}

int64_t Script::LeadOf(uint32_t op) const {
  return std::max<int64_t>(ops()[op].lead_ns - claimed_lead_ns_[op], 0);
}

void Script::Claim(uint32_t op, double cpu_share, double gpu_share, Suspect& suspect) {
  // A long lead is the program's own work, which the fix does not touch.
  const int64_t longest_ns = lane.framework.kind == Framework::kJax ? 4 * kLongCpuNs : kLongCpuNs;
  const int64_t cpu_ns = ops()[op].call_ns + std::min(LeadOf(op), longest_ns);
  suspect.change.edits.push_back({op, static_cast<int64_t>(cpu_share * cpu_ns),
                                  static_cast<int64_t>(gpu_share * ops()[op].gpu_ns),
                                  cpu_share > 0});
  is_claimed_[op] = true;
}

void Script::ClaimWait(uint32_t op, int64_t gpu_ns, Suspect& suspect) {
  suspect.change.edits.push_back({op, ops()[op].call_ns, gpu_ns, true});
  is_claimed_[op] = true;
}

void Script::Claim(Stretch& stretch, Suspect& suspect) {
  suspect.change.edits.push_back({stretch.op, stretch.ns});
  claimed_lead_ns_[stretch.op] += std::exchange(stretch.ns, 0);
}

std::string Script::TimeText(double ns) const {
  return steps > 0 ? DurationText(ns / steps) + " a step" : DurationText(ns / share);
}

std::string Script::CountText(double count, const char* one, const char* many) const {
  if (steps == 0) return CountOf(std::llround(count / share), one, many);
  const int64_t interval = std::llround(steps / std::max(count, 1.0));
  if (interval >= 2) return absl::StrCat("1 ", one, " in ", CountOf(interval, "step", "steps"));
  return CountOf(std::llround(count / steps), one, many) + " a step";
}

std::string Script::TimesText(double count) const {
  const std::string text = CountText(count, "time", "times");
  return text.starts_with("1 time") ? "once" + text.substr(std::string_view("1 time").size())
                                    : text;
}

void Culprit::Add(uint32_t stack, int64_t ns) {
  total_ns_ += ns;
  const uint32_t line = script_->SiteOf(stack).line();
  if (line == 0) return;
  Weights& weights = lines_[script_->LineOf(line)];
  weights.total_ns += ns;
  weights.by_stack[stack] += ns;
}

const Culprit::Weights* Culprit::Heaviest() const {
  const auto heaviest =
      std::ranges::max_element(lines_, {}, [](const auto& each) { return each.second.total_ns; });
  return heaviest != lines_.end() ? &heaviest->second : nullptr;
}

uint32_t Culprit::stack() const {
  const Weights* line = Heaviest();
  return line != nullptr ? Largest(line->by_stack).first : 0;
}

double Culprit::share_of_line() const {
  const Weights* line = Heaviest();
  return line != nullptr && total_ns_ > 0 ? 1.0 * line->total_ns / total_ns_ : 0;
}

std::vector<uint32_t> Culprit::OtherLines() const {
  constexpr size_t kMostLines = 3;
  constexpr int64_t kLeastShare = 10;
  std::multimap<int64_t, uint32_t, std::greater<>> by_weight;
  const Weights* heaviest = Heaviest();
  for (const auto& [key, weights] : lines_) {
    if (&weights == heaviest || weights.total_ns < total_ns_ / kLeastShare) continue;
    by_weight.emplace(weights.total_ns, script_->SiteOf(weights.by_stack.begin()->first).line());
  }
  std::vector<uint32_t> frames;
  for (const auto& [ns, frame] : by_weight) {
    if (frames.size() < kMostLines) frames.push_back(frame);
  }
  return frames;
}

std::string Culprit::WhereText() const {
  const Model& model = script_->model;
  struct Module {
    int64_t ns = 0;
    uint32_t stack = 0;
    int64_t stack_ns = 0;
    std::set<uint32_t> paths{};
  };
  // By folded path, class, and what torch.compile has left of the modules inside.
  std::map<std::tuple<std::string, uint32_t, std::string>, Module> modules;
  for (const auto& [key, weights] : lines_) {
    for (const auto& [stack, ns] : weights.by_stack) {
      const PythonFrame& frame = model.python_frames[script_->SiteOf(stack).module];
      Module& module = modules[{FoldedModulePath(model, model.texts[frame.module_path]),
                                frame.module_class, script_->sources.CompiledLabel(stack)}];
      module.ns += ns;
      module.paths.insert(frame.module_path);
      if (ns < module.stack_ns) continue;
      module.stack = stack;
      module.stack_ns = ns;
    }
  }
  if (modules.empty()) return "";
  const auto& [name, module] =
      *std::ranges::max_element(modules, {}, [](const auto& each) { return each.second.ns; });
  const PythonSite& site = script_->SiteOf(module.stack);
  const char* lead = 10 * module.ns >= 9 * total_ns_ ? " in "
                     : 2 * module.ns > total_ns_     ? ", mostly in "
                                                     : ", most of all in ";
  const std::string library =
      site.own != 0 && site.library != 0 ? PythonPlace(model, site.library) : "";
  const auto& [path, type, compiled] = name;
  const std::string parts = compiled.empty() ? "" : absl::StrCat(" [", compiled, "]");
  if (site.module == 0) return library.empty() ? parts : lead + library + parts;
  return absl::StrCat(lead,
                      module.paths.size() == 1 ? ModuleLabel(model, site.module)
                      : path.find_first_not_of("*.") == std::string::npos
                          ? "each " + model.texts[type]
                          : absl::StrCat(path, " (", model.texts[type], ")"),
                      library.empty() ? "" : " at ", library, parts);
}

}  // namespace klt::viewer::diagnosis
