#include "viewer_cli/model/triton.h"

#include <absl/strings/match.h>
#include <absl/strings/str_join.h>

#include <algorithm>

#include "proto/conventions.h"
#include "viewer_cli/model/python_lines.h"
#include "viewer_cli/model/statistics.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

TritonLaunches::TritonLaunches(const Model& model) : model_(model), by_stack_(1) {
  for (uint32_t index = 1; index < model.python_frames.size(); ++index) {
    const PythonFrame& frame = model.python_frames[index];
    const std::string& file = model.texts[frame.file];
    TritonLaunch launch = by_stack_[frame.caller];
    if (frame.is_backward_node) launch = {};
    const std::string& function = model.texts[frame.function];
    if (file == kTritonFrameFile) {
      launch.config = frame.function;
      // triton.heuristics has its frames in the autotuner's file too, but sets no options.
      launch.is_tuned &=
          absl::StrContains(function, "num_warps=") && absl::StrContains(function, "num_stages=");
    }
    launch.is_triton |=
        (file.ends_with("triton/runtime/jit.py") && function.ends_with("run")) ||
        (file.ends_with("triton/backends/nvidia/driver.py") && function.ends_with("__call__"));
    launch.is_tuned |= file.ends_with("triton/runtime/autotuner.py");
    launch.is_trial = model.python().SiteOf(index).is_compiling;
    by_stack_.push_back(launch);
  }
  if (std::ranges::none_of(by_stack_, &TritonLaunch::is_triton)) by_stack_.clear();
}

bool TritonLaunches::has_configs() const {
  return std::ranges::any_of(by_stack_, [](const TritonLaunch& each) { return each.config != 0; });
}

TritonLaunch TritonLaunches::Of(const GpuWork& item) const {
  return empty() || !item.is_kernel ? TritonLaunch() : by_stack_[PythonStackOf(model_, item)];
}

std::string TritonVariant::Label() const {
  std::vector<std::string> facts;
  if (const auto ns = launch_ns ? launch_ns : trial_ns) facts.push_back(DurationText(*ns));
  if (has_won()) facts.emplace_back("the autotuner's winner");
  if (has_lost()) facts.emplace_back("only tried by the autotuner");
  return config + (config.empty() || facts.empty() ? "" : ": ") + absl::StrJoin(facts, ", ");
}

std::vector<TritonVariant> TritonVariantsOf(const Model& model) {
  const TritonLaunches triton(model);
  if (triton.empty()) return {};
  struct Times {
    size_t variant = 0;
    std::vector<double> launches_ns{};
    std::vector<double> trials_ns{};
  };
  std::vector<TritonVariant> variants;
  std::map<std::pair<uint32_t, uint32_t>, Times> times;
  for (const GpuWork& item : model.work) {
    const TritonLaunch launch = triton.Of(item);
    if (!launch.is_triton) continue;
    const auto [entry, is_new] = times.try_emplace({item.detail, launch.config});
    Times& its = entry->second;
    if (is_new) {
      its.variant = variants.size();
      variants.push_back({item.detail, model.texts[launch.config]});
    }
    TritonVariant& variant = variants[its.variant];
    variant.is_tuned |= launch.is_tuned;
    ++(launch.is_trial ? variant.trials : variant.launches);
    if (item.timing == Timing::kUntimed) continue;
    (launch.is_trial ? its.trials_ns : its.launches_ns)
        .push_back(static_cast<double>(item.time.duration_ns()));
  }
  for (auto& [key, its] : times) {
    variants[its.variant].launch_ns = Median(std::move(its.launches_ns));
    variants[its.variant].trial_ns = Median(std::move(its.trials_ns));
  }
  return variants;
}

std::map<uint32_t, TritonVariant> TritonVariantsByKernel(const Model& model) {
  std::map<uint32_t, TritonVariant> by_kernel;
  for (const TritonVariant& variant : TritonVariantsOf(model)) {
    TritonVariant& known = by_kernel.try_emplace(variant.kernel, variant).first->second;
    if (variant.launches > known.launches) known = variant;
  }
  return by_kernel;
}

}  // namespace klt::viewer
