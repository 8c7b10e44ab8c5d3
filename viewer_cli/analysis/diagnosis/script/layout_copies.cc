// layout_copies: kernels that only move data on the GPU, for cuDNN or for a line of the user's. The
// fix removes them.
#include <absl/strings/str_cat.h>

#include <set>

#include "viewer_cli/analysis/diagnosis/script/script.h"

namespace klt::viewer::diagnosis {
namespace {

struct Copies {
  Suspect suspect;
  Culprit culprit;
  int64_t count = 0;
  int64_t cpu_ns = 0;
  int64_t cast_ns = 0;
  int64_t joining_ns = 0;

  void Add(Script& script, const Job& job, bool is_own_operator) {
    ++count;
    culprit.Add(job.stack, job.item.time.duration_ns());
    if (job.item.is_of_graph) {
      suspect.change.edits.push_back({job.op, 0, job.gpu_ns});
    } else if (is_own_operator) {
      script.Claim(job.op, 1, 1, suspect);
      cpu_ns += suspect.change.edits.back().cpu_ns;
    } else {
      // The operator that it is a part of remains.
      script.ClaimWait(job.op, job.gpu_ns, suspect);
    }
  }

  void Describe(const Script& script, const char* title, const std::string& what) {
    suspect.rule = "layout_copies";
    suspect.title = title;
    suspect.source = culprit.line();
    suspect.evidence = absl::StrCat(
        what, script.CountText(count, "kernel", "kernels"), culprit.WhereText(), ". They take ",
        script.TimeText(culprit.total_ns()),
        cpu_ns > culprit.total_ns()
            ? absl::StrCat(" on the GPU, and ", script.TimeText(cpu_ns), " on the CPU.")
            : ".");
  }
};

void FindConversions(Script& script, Suspects& suspects) {
  Copies copies{{}, Culprit(script)};
  for (const Job& job : script.jobs()) {
    if (script.FactsOf(job).kind == KernelKind::kLayoutChange) {
      copies.Add(script, job, /*is_own_operator=*/false);
    }
  }
  if (copies.count == 0) return;
  copies.Describe(script, "Convolutions convert their data to and fro",
                  "cuDNN converts between NCHW and NHWC in ");
  const PythonFrame& module =
      script.model.python_frames[script.SiteOf(copies.culprit.stack()).module];
  const std::string& layer = script.model.texts[module.module_class];
  copies.suspect.advice = script.Pick(
      layer.ends_with("1d")
          ? "PyTorch has no channels_last for one dimension. Use the 2d layer with a height of 1, "
            "and move it and its input with .to(memory_format=torch.channels_last)."
      : layer.ends_with("3d")
          ? "Move the model and its input with .to(memory_format=torch.channels_last_3d)."
          : "Move the model and its input with .to(memory_format=torch.channels_last).",
      "Keep the images as NHWC.", "Keep the images as NHWC.");
  suspects.push_back(std::move(copies.suspect));
}

// It comes from an operator that a line of the user's calls itself.
bool IsOwn(const Script& script, const Job& job) {
  const PythonSite& site = script.SiteOf(job.stack);
  return site.own > site.module && site.library == 0 && site.compiled == 0 &&
         !site.is_in_optimizer && !script.Has(job.stack, kAwaitsBackward) &&
         !(job.item.is_of_graph && job.stack == script.ops()[job.op].stack);
}

// It names only calls that the line has. `line` is empty if its text is not known.
const char* AdviceOnCopies(const Script& script, std::string_view line) {
  const auto has = [&](std::string_view call) { return line.find(call) != std::string_view::npos; };
  if (script.lane.framework.kind != Framework::kPyTorch) {
    return "Keep the data in the layout that its next use needs.";
  }
  if (has(".contiguous(")) {
    return "Drop .contiguous() where the next operation takes a view, as matrix products do.";
  }
  if (has("clone(")) return "Drop clone() unless one of the two tensors is changed in place later.";
  if (has("reshape(") || has("flatten(")) {
    return "Reshaping copies a tensor that was transposed or sliced. Keep the data in the layout "
           "that its next use needs.";
  }
  return line.empty() ? "If the line calls .contiguous() or .clone(), see whether a view will do. "
                        "Otherwise keep the data in the layout that its next use needs."
                      : "An operation on this line copies its input. Keep the data in the layout "
                        "that it needs, or wrap this code in torch.compile.";
}

void FindOwnCopies(Script& script, Suspects& suspects) {
  // Autocast casts the inputs of these lines' operators, which cannot be helped.
  std::set<LineKey> computing_lines;
  for (const Job& job : script.jobs()) {
    if (IsOwn(script, job) && !script.FactsOf(job).is_fusible() && job.item.is_kernel()) {
      computing_lines.insert(script.LineOf(script.SiteOf(job.stack).own));
    }
  }
  std::map<LineKey, Copies> by_line;
  for (const Job& job : script.jobs()) {
    const KernelFacts facts = script.FactsOf(job);
    if (!facts.only_moves() || script.IsClaimed(job.op) || !IsOwn(script, job)) continue;
    const PythonSite& site = script.SiteOf(job.stack);
    const bool is_cast = facts.kind == KernelKind::kCast;
    const bool computes = computing_lines.contains(script.LineOf(site.own));
    if (is_cast && computes) continue;
    // A product first copies the matrix that it adds to, as a plain copy of memory.
    if (computes && !job.item.is_kernel()) continue;
    // The gradient of a view is assembled by copies, however the view was made.
    const std::string& node = script.model.texts[script.FunctionOf(site.backward_node).second];
    if (node.starts_with("Unbind") || node.starts_with("Split") || node.starts_with("Slice") ||
        node.starts_with("Select")) {
      continue;
    }
    Copies& copies =
        by_line.try_emplace(script.LineOf(site.own), Copies{{}, Culprit(script)}).first->second;
    copies.Add(script, job, /*is_own_operator=*/true);
    if (is_cast) copies.cast_ns += job.item.time.duration_ns();
    if (job.item.is_kernel() &&
        script.model.KernelName(job.item.detail).find("CatArray") != std::string::npos) {
      copies.joining_ns += job.item.time.duration_ns();
    }
  }
  for (auto& [key, copies] : by_line) {
    const bool casts = 2 * copies.cast_ns > copies.culprit.total_ns();
    const bool joins = 2 * copies.joining_ns > copies.culprit.total_ns();
    copies.Describe(script, "Kernels only move data",
                    absl::StrCat("This line ",
                                 casts   ? "changes the type of"
                                 : joins ? "joins"
                                         : "copies",
                                 " tensors in "));
    copies.suspect.least_share = 0.04;
    copies.suspect.advice =
        casts   ? "Keep the tensor in one type, or convert it once, before the loop."
        : joins ? "Allocate the whole result once, and write each piece into its slice."
                : AdviceOnCopies(script, script.sources.LineOf(copies.suspect.source).text);
    suspects.push_back(std::move(copies.suspect));
  }
}

}  // namespace

void FindLayoutCopies(Script& script, Suspects& suspects) {
  FindConversions(script, suspects);
  if (script.lane.framework.kind != Framework::kJax) FindOwnCopies(script, suspects);
}

}  // namespace klt::viewer::diagnosis
