// launch_bound, for a script: the framework's own time for each launch, which a CUDA graph removes.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestLaunches = 20;
constexpr int64_t kUsualLaunchNs = 20'000;
// Merging larger graphs would not help.
constexpr uint32_t kMostNodes = 16;

struct Launches {
  int64_t count = 0;
  int64_t of_others = 0;  // That other findings save.
  int64_t graphs = 0;
  int64_t compiled = 0;
  int64_t after_breaks = 0;
};

const char* AdviceOn(const Script& script, const Launches& launches) {
  const auto are_most = [&](int64_t some) { return 2 * some > launches.count; };
  if (script.lane.framework.kind == Framework::kJax) {
    return "Put the whole step under one jax.jit, and run several steps in one call with "
           "jax.lax.scan. Or give each step more work, such as a larger batch.";
  }
  if (are_most(launches.graphs)) {
    return "The graphs are too short to cover their own launch. Capture more of the step in one "
           "graph.";
  }
  if (4 * launches.after_breaks > launches.count) {
    return "Graph breaks cut the compiled code into pieces. TORCH_LOGS=graph_breaks lists them. "
           "Remove them, and compile with mode=\"reduce-overhead\".";
  }
  if (are_most(launches.compiled)) {
    return "Compile with mode=\"reduce-overhead\", which replays the launches as a CUDA graph. Or "
           "give each step more work, such as a larger batch.";
  }
  return script.Pick(
      "Replay the launches as a CUDA graph, with torch.compile(mode=\"reduce-overhead\") or "
      "torch.cuda.graph. Or give each launch more work: use a larger batch, and whole batches in "
      "place of loops over samples.",
      "", "Capture the launches in a CUDA graph, fuse small kernels, or give each more work.");
}

}  // namespace

Suspect FindLaunchBound(const Script& script, std::span<const Suspect* const> listed) {
  const std::vector<Op>& ops = script.ops();
  std::vector<int64_t> saved_ns(ops.size());
  for (const Suspect* other : listed) {
    for (const Change::Edit& edit : other->change.edits) saved_ns[edit.op] += edit.cpu_ns;
  }
  Suspect suspect{
      .rule = "launch_bound", .title = "Launches cannot keep the GPU busy", .least_share = 0.1};
  Culprit culprit(script);
  Launches launches;
  for (uint32_t i = 0; i < ops.size(); ++i) {
    const Op& op = ops[i];
    if (!op.has_jobs() || op.end_job - op.first_job > kMostNodes) continue;
    const Job& job = script.jobs()[op.first_job];
    const int64_t whole_ns = op.lead_ns + op.call_ns;
    if (job.item.is_host_copy()) continue;
    if (script.IsClaimed(i) && saved_ns[i] > 0) {
      ++launches.of_others;
      continue;
    }
    // What the samples leave of another rule's stretch is not the framework's.
    const int64_t most_ns =
        script.LeadOf(i) < op.lead_ns / 2 ? kUsualLaunchNs : whole_ns - saved_ns[i];
    const int64_t cpu_ns = std::min(script.CpuTimeOf(i), most_ns);
    if (cpu_ns <= 0) continue;
    suspect.change.edits.push_back({i, cpu_ns});
    culprit.Add(op.stack, cpu_ns);
    ++launches.count;
    launches.graphs += job.item.is_of_graph ? 1 : 0;
    launches.compiled += script.SiteOf(op.stack).compiled != 0 ? 1 : 0;
    launches.after_breaks += script.Has(op.stack, kBreaksGraph) ? 1 : 0;
  }
  if (launches.count < kFewestLaunches) return {};
  const auto short_launches = std::ranges::count_if(suspect.change.edits, [&](const auto& edit) {
    return ops[edit.op].gpu_ns < culprit.total_ns() / launches.count;
  });
  suspect.source = culprit.line();
  suspect.related = culprit.OtherLines();
  suspect.evidence = absl::StrCat(
      launches.of_others > 0 ? "Once the other findings are fixed, the CPU still makes "
                             : "The CPU makes ",
      script.CountText(launches.count, "launch", "launches"), ", and needs ",
      DurationText(1.0 * culprit.total_ns() / launches.count), " for each. The GPU finishes ",
      ShareText(short_launches, launches.count), " of them in less time than that.");
  suspect.advice = AdviceOn(script, launches);
  return suspect;
}

}  // namespace klt::viewer::diagnosis
