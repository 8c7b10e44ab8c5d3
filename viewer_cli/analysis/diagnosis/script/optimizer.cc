// unfused_optimizer, for an optimizer's own step. A fused step makes one pass over the memory in a
// few launches. chains.cc finds the loops over parameters that are written by hand.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/model/range_owners.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr double kFewestUpdates = 16;

bool IsInOptimizer(const Script& script, const Job& job) {
  if (job.stack != 0) {
    const PythonSite& site = script.SiteOf(job.stack);
    return (site.is_in_optimizer || script.Has(job.stack, kRunsOptax)) && !site.is_backward() &&
           site.compiled == 0;
  }
  const RangeOwners& owners = script.model.owners();
  for (uint32_t range = owners.InnermostOf(job.item.call); range != kNoEvent;
       range = owners.ParentOf(range)) {
    if (script.model.texts[script.model.ranges[range].name].starts_with("Optimizer.step#"))
      return true;
  }
  return false;
}

}  // namespace

void FindOptimizerLoops(Script& script, Suspects& suspects) {
  std::vector<const Job*> single;
  std::vector<const Job*> foreach;
  for (const Job& job : script.jobs()) {
    const KernelFacts facts = script.FactsOf(job);
    const bool is_foreach = facts.kind == KernelKind::kMultiTensor;
    if (script.IsClaimed(job.op) || job.item.is_of_graph || !(facts.is_fusible() || is_foreach) ||
        !IsInOptimizer(script, job)) {
      continue;
    }
    if (is_foreach && script.model.KernelName(job.item.detail).find("Fused") != std::string::npos)
      continue;
    (is_foreach ? foreach : single).push_back(&job);
  }
  const bool loops = script.PerStep(single.size()) >= kFewestUpdates;
  if (!loops && foreach.empty()) return;

  Suspect suspect{.rule = "unfused_optimizer",
                  .title = loops ? "The optimizer updates one tensor at a time"
                                 : "The optimizer makes several passes over its state",
                  // PyTorch's default is no mistake, unless it costs much.
                  .least_share = loops ? 0.03 : 0.15};
  Culprit culprit(script);
  int64_t cpu_ns = 0;
  for (const Job* job : loops ? single : foreach) {
    culprit.Add(job->stack, job->item.time.duration_ns());
    cpu_ns += std::min(script.CpuTimeOf(job->op), kLongCpuNs);
    script.Claim(job->op, loops ? 0.9 : 0.6, loops ? 0.65 : 0.55, suspect);
  }
  const uint32_t stack = culprit.stack();
  suspect.source = culprit.line();
  suspect.related = culprit.OtherLines();
  suspect.evidence =
      absl::StrCat("The optimizer launches ",
                   script.CountText((loops ? single : foreach).size(), "kernel", "kernels"),
                   ". They take ", script.TimeText(culprit.total_ns()), " on the GPU, and ",
                   script.TimeText(cpu_ns), " on the CPU.");
  const bool is_pytorchs = stack == 0 || !loops || script.Has(stack, kStepsEachTensor);
  suspect.advice =
      script.Has(stack, kRunsOptax)
          ? "Call the optimizer's update inside the step that jax.jit compiles."
      : is_pytorchs
          ? absl::StrCat("Create the optimizer with fused=True",
                         loops ? ", or with foreach=True if it has no such option."
                               : ", if it has that option.")
          : "Write the step with the torch._foreach_ functions, or wrap it in torch.compile.";
  suspects.push_back(std::move(suspect));
}

}  // namespace klt::viewer::diagnosis
