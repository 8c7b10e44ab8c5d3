// Memory-bound kernels that follow one another from the same few lines: unfused_elementwise, and
// unfused_optimizer where the lines loop over parameters. Fused, a chain takes about as long as its
// longest kernel, and so does its backward pass.
#include <absl/strings/str_cat.h>

#include <map>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestKernels = 3;
constexpr int64_t kNearbyLines = 3;
constexpr size_t kFewestRounds = 8;
// XLA launches the kernels of one compiled function faster than Python can call two.
constexpr int64_t kJaxDispatchNs = 10'000;

enum class Shape : uint8_t { kChain, kAttention, kLoop, kParameterLoop };

struct Group {
  std::vector<uint32_t> jobs{};
  int64_t chains = 0;
  int64_t forward_kernels = 0;
  int64_t fused_ns = 0;  // What the forward pass would take.
  int64_t forward_ns = 0;
};

class ChainFinder {
 public:
  explicit ChainFinder(Script& script)
      : script_(script), jobs_(script.jobs()), is_taken_(jobs_.size()) {}

  void Find(Suspects& suspects) {
    for (uint32_t i = 0; i < jobs_.size(); ++i) {
      if (IsOpen(i) && script_.FactsOf(jobs_[i]).kind == KernelKind::kSoftmax) AddAttention(i);
    }
    for (uint32_t i = 0; i < jobs_.size();) {
      uint32_t end = i + 1;
      if (IsLink(i)) {
        while (end < jobs_.size() && IsLink(end) && Continues(end)) ++end;
        AddChain(i, end);
      }
      i = end;
    }
    AddBackwardPass();
    for (const auto& [key, group] : groups_) suspects.push_back(SuspectOf(key.first, group));
  }

 private:
  using Key = std::pair<Shape, LineKey>;

  uint32_t CodeOf(uint32_t job) const { return script_.CodeOf(jobs_[job].stack); }

  // It comes from an operator that the line itself calls, and not from a layer of torch.nn.
  bool IsOfLine(uint32_t job) const {
    const PythonSite& site = script_.SiteOf(jobs_[job].stack);
    return !is_taken_[job] && !script_.IsClaimed(jobs_[job].op) && CodeOf(job) > site.module &&
           site.compiled == 0 && !site.is_in_optimizer &&
           !script_.Has(jobs_[job].stack, kAwaitsBackward) &&
           jobs_[job].stack !=
               (jobs_[job].item.is_of_graph ? script_.ops()[jobs_[job].op].stack : 0);
  }
  bool IsOpen(uint32_t job) const {
    return IsOfLine(job) && !script_.SiteOf(jobs_[job].stack).is_backward();
  }
  bool IsLink(uint32_t job) const {
    return IsOpen(job) && script_.FactsOf(jobs_[job]).is_fusible();
  }
  bool IsInFunction(uint32_t job, uint32_t other) const {
    return script_.FunctionOf(CodeOf(job)) == script_.FunctionOf(CodeOf(other));
  }
  bool Continues(uint32_t job) const {
    const int64_t distance =
        int64_t{script_.LineOf(CodeOf(job)).second} - script_.LineOf(CodeOf(job - 1)).second;
    return IsInFunction(job, job - 1) && (std::abs(distance) <= kNearbyLines || IsOfLibrary(job));
  }
  bool IsOfLibrary(uint32_t job) const {
    return CodeOf(job) != script_.SiteOf(jobs_[job].stack).own;
  }

  // A softmax between two products of the same function.
  void AddAttention(uint32_t softmax) {
    const auto product_from = [&](int step) -> std::optional<uint32_t> {
      constexpr int kMostKernels = 12;
      for (int distance = 1; distance <= kMostKernels; ++distance) {
        const uint32_t job = softmax + step * distance;
        if (job >= jobs_.size() || !IsInFunction(job, softmax)) break;
        if (script_.FactsOf(jobs_[job]).is_product())
          return IsOpen(job) ? std::optional(job) : std::nullopt;
      }
      return std::nullopt;
    };
    std::optional<uint32_t> first = product_from(-1);
    const std::optional<uint32_t> last = product_from(1);
    if (!first || !last) return;
    // The first product copies or casts its own operands.
    while (*first > 0 && jobs_[*first - 1].stack == jobs_[*first].stack && IsLink(*first - 1)) {
      --*first;
    }
    Add({Shape::kAttention, script_.FunctionOf(CodeOf(softmax))}, *first, *last + 1);
  }

  void AddChain(uint32_t first, uint32_t end) {
    int64_t computing = 0;
    int64_t moving_ns = 0;
    int64_t all_ns = 0;
    int64_t dispatches = 0;
    // By stack and name: the launches, and how many of them have each grid.
    std::map<std::pair<uint32_t, uint32_t>, std::pair<size_t, std::map<uint32_t, int64_t>>> repeats;
    for (uint32_t i = first; i < end; ++i) {
      const Job& job = jobs_[i];
      const KernelFacts facts = script_.FactsOf(job);
      computing += facts.only_moves() || facts.kind == KernelKind::kFill ? 0 : 1;
      moving_ns += facts.only_moves() ? job.gpu_ns : 0;
      all_ns += job.gpu_ns;
      dispatches += script_.ops()[job.op].lead_ns > kJaxDispatchNs && !job.item.is_of_graph ? 1 : 0;
      auto& [count, kernels] = repeats[{
          job.stack, job.item.is_kernel() ? script_.model.kernels[job.item.detail].name : 0}];
      ++count;
      ++kernels[job.item.detail];
    }
    const bool is_jax = script_.lane.framework.kind == Framework::kJax;
    if (is_jax && (dispatches < kFewestKernels || 2 * dispatches < end - first)) return;
    const bool is_one_line = script_.LineOf(CodeOf(first)) == script_.LineOf(CodeOf(end - 1));
    Shape shape = Shape::kChain;
    for (const auto& [key, repeat] : repeats) {
      const bool are_parameters =
          10 * Largest(repeat.second).second < 9 * static_cast<int64_t>(repeat.first) &&
          !script_.Has(key.first, kCallsModule);
      const bool is_long = end - first >= 2 * kFewestRounds;
      if (repeat.first < (are_parameters && is_long ? kFewestRounds / 2 : kFewestRounds)) continue;
      shape = std::max(shape, are_parameters ? Shape::kParameterLoop : Shape::kLoop);
    }
    if (shape == Shape::kChain &&
        (computing < kFewestKernels + (is_one_line ? 0 : 1) || 3 * moving_ns > 2 * all_ns))
      return;
    // One torch.compile would fix all of a library's chains.
    const bool stands_alone = shape != Shape::kChain || !IsOfLibrary(first);
    Add({shape, stands_alone ? script_.LineOf(CodeOf(first)) : LineKey{}}, first, end);
  }

  void Add(const Key& key, uint32_t first, uint32_t end) {
    Group& group = groups_[key];
    int64_t longest_ns = 0;
    for (uint32_t i = first; i < end; ++i) {
      if (!IsOpen(i)) continue;
      is_taken_[i] = true;
      group.jobs.push_back(i);
      ++group.forward_kernels;
      group.forward_ns += jobs_[i].gpu_ns;
      longest_ns = std::max(longest_ns, jobs_[i].gpu_ns);
      group_of_line_.try_emplace(script_.LineOf(CodeOf(i)), key);
    }
    ++group.chains;
    group.fused_ns += longest_ns;
  }

  void AddBackwardPass() {
    for (uint32_t i = 0; i < jobs_.size(); ++i) {
      if (!IsOfLine(i) || !script_.SiteOf(jobs_[i].stack).is_backward()) continue;
      const auto key = group_of_line_.find(script_.LineOf(CodeOf(i)));
      if (key == group_of_line_.end()) continue;
      if (key->second.first == Shape::kAttention || script_.FactsOf(jobs_[i]).is_fusible()) {
        groups_[key->second].jobs.push_back(i);
      }
    }
  }

  Suspect SuspectOf(Shape shape, const Group& group) {
    const bool is_of_library = IsOfLibrary(group.jobs.front());
    const bool is_loop = shape == Shape::kLoop || shape == Shape::kParameterLoop;
    const double length = 1.0 * group.forward_kernels / group.chains;
    const double gpu_share =
        shape == Shape::kAttention ? 0.75
        : is_loop                  ? 0.7
                  : 1 - 1.0 * group.fused_ns / std::max<int64_t>(group.forward_ns, 1);
    // What a library's launches cost the CPU is launch_bound's to tell.
    const double cpu_share =
        is_of_library && shape == Shape::kChain ? 0 : std::min(1 - 1.5 / length, 0.9);
    Suspect suspect{
        .rule = shape == Shape::kParameterLoop ? "unfused_optimizer" : "unfused_elementwise",
        .least_share = is_of_library && shape == Shape::kChain ? 0.1 : 0.03};
    Culprit culprit(script_);
    int64_t cpu_ns = 0;
    for (const uint32_t i : group.jobs) {
      const Job& job = jobs_[i];
      culprit.Add(job.stack, job.item.time.duration_ns());
      if (job.item.is_of_graph) {
        suspect.change.edits.push_back({job.op, 0, static_cast<int64_t>(gpu_share * job.gpu_ns)});
        continue;
      }
      cpu_ns += std::min(script_.CpuTimeOf(job.op), kLongCpuNs);
      script_.Claim(job.op, cpu_share, gpu_share, suspect);
    }
    suspect.source = culprit.line();
    suspect.related = culprit.OtherLines();
    const bool has_backward = std::ssize(group.jobs) > group.forward_kernels;
    suspect.evidence =
        absl::StrCat(is_loop ? "A loop in Python launches "
                     : shape == Shape::kAttention
                         ? "Two products with a softmax between them launch "
                         : absl::StrCat("Chains of about ", NumberText(std::round(length)),
                                        " operations, each a pass over memory, launch "),
                     script_.CountText(group.jobs.size(), "kernel", "kernels"), culprit.WhereText(),
                     has_backward ? ", with the backward pass" : "", ". They take ",
                     script_.TimeText(culprit.total_ns()), " on the GPU",
                     cpu_ns > culprit.total_ns() / 2
                         ? absl::StrCat(", and ", script_.TimeText(cpu_ns), " on the CPU.")
                         : ".");
    Advise(shape, is_of_library, suspect);
    const std::string line = script_.sources.LineOf(script_.CodeOf(culprit.stack())).text;
    if (shape == Shape::kAttention && line.find("scaled_dot_product_attention") != line.npos) {
      suspect.advice =
          "PyTorch found no fused kernel for these inputs. Use bfloat16 or float16, four "
          "dimensions, and a head size that is a multiple of 8, and do not force the math backend.";
    }
    return suspect;
  }

  void Advise(Shape shape, bool is_of_library, Suspect& suspect) const {
    const char* jit = "Move this code into a function under jax.jit.";
    switch (shape) {
      case Shape::kAttention:
        suspect.title = "Attention is not fused";
        suspect.advice =
            is_of_library
                ? "Have the library use fused attention, as with attn_implementation=\"sdpa\"."
                : "Call F.scaled_dot_product_attention, which never stores the scores.";
        return;
      case Shape::kParameterLoop:
        suspect.title = "A loop handles one tensor at a time";
        suspect.advice = script_.Pick(
            "Handle all tensors in one call: with a fused optimizer, clip_grad_norm_, or the "
            "torch._foreach_ functions, such as torch._foreach_lerp_.",
            jit, "Keep the tensors in one array, and handle that in one call.");
        return;
      case Shape::kLoop:
        suspect.title = "A loop launches many small kernels";
        suspect.advice = script_.Pick(
            "Replace the loop by operations on whole tensors, or wrap it in torch.compile.",
            "Replace the loop by jax.vmap or jax.lax.scan, under jax.jit.",
            "Replace the loop by operations on whole arrays.");
        return;
      case Shape::kChain:
        suspect.title = "Elementwise operations are not fused";
        suspect.advice = script_.Pick(
            is_of_library
                ? "Wrap the model in torch.compile, which fuses them."
                : "Call PyTorch's own function if it has one, such as F.gelu, F.layer_norm "
                  "or F.rms_norm. Otherwise wrap this code in torch.compile.",
            jit, "Fuse them into one kernel, as with cupy.fuse.");
    }
  }

  Script& script_;
  const std::vector<Job>& jobs_;
  std::vector<bool> is_taken_;
  std::map<Key, Group> groups_;
  std::map<LineKey, Key> group_of_line_;
};

}  // namespace

void FindUnfusedChains(Script& script, Suspects& suspects) { ChainFinder(script).Find(suspects); }

}  // namespace klt::viewer::diagnosis
