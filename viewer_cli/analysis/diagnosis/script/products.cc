// Matrix products and convolutions for which the library had to take a slow kernel:
// misaligned_gemm and tensor_cores_unused. The fix makes each as much faster as was measured for
// large products.
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <set>

#include "common/base/kernel_name.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/model/operators.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFixedNs = 5'000;  // That any product takes.

// "80" for compute capability 8.0, and 0 if it is not known.
int64_t ArchitectureOf(const Script& script) {
  const auto& devices = script.model.processes[script.lane.process].devices;
  const auto device = devices.find(script.lane.device);
  if (device == devices.end()) return 0;
  return 10 * AttributeOf(device->second, Attribute::kComputeMajor).value_or(0) +
         AttributeOf(device->second, Attribute::kComputeMinor).value_or(0);
}

struct SlowKernels {
  Suspect suspect;
  Culprit culprit;
  int64_t count = 0;
  std::map<uint32_t, int64_t> ns_by_kernel{};
  const Job* longest = nullptr;

  void Add(const Job& job, double speedup) {
    const double saved_ns = std::max<int64_t>(job.gpu_ns - kFixedNs, 0) * (1 - 1 / speedup);
    suspect.change.edits.push_back({job.op, 0, static_cast<int64_t>(saved_ns)});
    culprit.Add(job.stack, job.item.time.duration_ns());
    ++count;
    ns_by_kernel[job.item.detail] += job.item.time.duration_ns();
    if (longest == nullptr || job.gpu_ns > longest->gpu_ns) longest = &job;
  }

  // Sets the source too.
  std::string Evidence(const Script& script, const char* how) {
    suspect.source = culprit.line();
    suspect.related = culprit.OtherLines();
    int64_t all_ns = 0;
    for (const Job& job : script.jobs())
      all_ns += job.item.is_kernel() ? job.item.time.duration_ns() : 0;
    return absl::StrCat("Kernels that ", how, " take ", script.TimeText(culprit.total_ns()),
                        culprit.WhereText(), ". That is ", ShareText(culprit.total_ns(), all_ns),
                        " of all kernel time. The costliest is ",
                        NameOf(script.model.KernelName(Largest(ns_by_kernel).first)), ".");
  }

  // CUTLASS's kernels are all called Kernel or Kernel2, with their name as a template's argument.
  static std::string NameOf(const std::string& symbol) {
    const std::string name = QualifiedName(symbol);
    const size_t start = name.find("<cutlass");
    return start != name.npos ? name.substr(start + 1, name.find_first_of(">,", start) - start - 1)
                              : FunctionName(symbol).substr(0, FunctionName(symbol).find("_stage"));
  }
};

// Hopper's fast kernels need 16 bytes, so there the fallback also loses a generation.
double GainOfAlignment(const KernelFacts& facts, int64_t architecture) {
  const int bytes = facts.narrow_alignment * (facts.is_half() ? 2 : 4);
  if (architecture >= 90) return bytes <= 2 ? 6 : bytes <= 4 ? 3.5 : 2;
  return bytes <= 2 ? 3 : bytes <= 4 ? 1.7 : 1.2;
}

// Nothing unless the trace has the shapes of operators.
std::string OddSizesText(const Script& script, const Job& job) {
  const std::optional<Operators::Use> use =
      Operators(script.model).Of(script.model.work[job.item.work]);
  const std::optional<MatrixProduct> product = use ? ProductOf(use->op) : std::nullopt;
  if (!product) return "";
  std::set<std::string> pads;
  for (const int64_t size : {product->m, product->n, product->k}) {
    if (size % 8 == 0) continue;
    const int64_t multiple = size > 512 ? 64 : 8;
    const int64_t padded = (size / multiple + 1) * multiple;
    pads.insert(absl::StrCat(NumberText(size), " to ", NumberText(padded)));
  }
  if (pads.empty()) return "";
  return absl::StrCat("The product is of ", NumberText(product->m), " × ", NumberText(product->k),
                      " and ", NumberText(product->k), " × ", NumberText(product->n), ". Pad ",
                      absl::StrJoin(pads, ", and "), ".");
}

std::string AdviceOnPadding(const Script& script, const SlowKernels& slow) {
  const KernelFacts facts = script.FactsOf(*slow.longest);
  const char* multiple = "to a multiple of 8, or better of 64";
  if (facts.kind != KernelKind::kProduct) {
    return absl::StrCat("Pad the convolution's in_channels and out_channels ", multiple, ".");
  }
  std::string odd_sizes = OddSizesText(script, *slow.longest);
  const PythonFrame& module =
      script.model.python_frames[script.SiteOf(slow.culprit.stack()).module];
  if (!odd_sizes.empty()) return odd_sizes;
  const std::string& path = script.model.texts[module.module_path];
  if (path.ends_with("lm_head")) return absl::StrCat("Pad the vocabulary size ", multiple, ".");
  return script.model.texts[module.module_class] == "Linear"
             ? absl::StrCat("Pad the layer's in_features and out_features ", multiple,
                            ". In the last layer, that is the size of the vocabulary or the number "
                            "of classes.")
             : absl::StrCat("Pad each size of the two matrices ", multiple, ".");
}

void FindMisaligned(Script& script, int64_t architecture, Suspects& suspects) {
  std::map<std::pair<LineKey, bool>, SlowKernels> by_line;
  for (const Job& job : script.jobs()) {
    const KernelFacts facts = script.FactsOf(job);
    if (facts.narrow_alignment == 0 && facts.kind != KernelKind::kPadding) continue;
    // An odd size between two layers slows both, so a function's products stand together.
    const std::pair key(script.FunctionOf(script.CodeOf(job.stack)),
                        facts.kind == KernelKind::kProduct);
    by_line.try_emplace(key, SlowKernels{{}, Culprit(script)})
        .first->second.Add(job, facts.is_product() ? GainOfAlignment(facts, architecture) : 1e3);
  }
  for (auto& [key, slow] : by_line) {
    Suspect& suspect = slow.suspect;
    suspect.rule = "misaligned_gemm";
    suspect.title =
        key.second ? "An odd size slows a matrix product" : "An odd size slows a convolution";
    suspect.evidence =
        slow.Evidence(script, key.second ? "are a fallback for unaligned sizes"
                                         : "pad channels, or cope with unaligned ones,");
    suspect.advice = AdviceOnPadding(script, slow);
    suspects.push_back(std::move(suspect));
  }
}

// The tensor cores of chips for graphics are slower at TF32, and before Ampere they need FP16.
double GainOfTensorCores(std::string_view name, bool is_convolution, int64_t architecture) {
  if (architecture == 86 || architecture == 89 || architecture >= 120) return 1.5;
  const bool has_small_tiles = name.find("32x32") != name.npos || name.find("x32x8") != name.npos;
  return is_convolution || has_small_tiles ? 3 : 6;
}

void FindFp32(Script& script, KernelKind kind, int64_t architecture, Suspects& suspects) {
  const bool is_convolution = kind == KernelKind::kConvolution;
  SlowKernels slow{{.rule = "tensor_cores_unused",
                    .title = is_convolution ? "Convolutions do not use the tensor cores"
                                            : "Matrix products do not use the tensor cores"},
                   Culprit(script)};
  int64_t tf32_ns = 0;
  for (const Job& job : script.jobs()) {
    const KernelFacts facts = script.FactsOf(job);
    // cuDNN leaves a part of some convolutions to cuBLAS.
    const PythonFrame& module = script.model.python_frames[script.SiteOf(job.stack).module];
    const std::string& layer = script.model.texts[module.module_class];
    const bool is_in_convolution = layer.starts_with("Conv") && layer.ends_with('d');
    if (!facts.is_product() || (is_in_convolution ? KernelKind::kConvolution : facts.kind) != kind)
      continue;
    if (facts.precision == Precision::kTf32) tf32_ns += job.item.time.duration_ns();
    if (facts.precision != Precision::kFp32) continue;
    slow.Add(job, GainOfTensorCores(script.model.KernelName(job.item.detail), is_convolution,
                                    architecture));
  }
  // With TF32 on, a library still takes FP32 where that is faster. cuDNN may call cuBLAS with it
  // on.
  if (slow.count == 0 || tf32_ns > (is_convolution ? 0 : slow.culprit.total_ns())) return;
  slow.suspect.evidence = slow.Evidence(script, "multiply in FP32, without tensor cores,");
  if (architecture < 80) {
    slow.suspect.advice =
        absl::StrCat("This GPU's tensor cores need FP16",
                     script.Pick(": run the model under torch.autocast.", ".", "."));
  } else if (is_convolution) {
    slow.suspect.advice = script.Pick(
        "Set torch.backends.cudnn.allow_tf32 = True, or run the model under torch.autocast.",
        "Leave the precision at its default, which is TF32, or compute in bfloat16.",
        "Allow TF32 with CUDNN_TENSOR_OP_MATH, or compute in BF16.");
  } else {
    slow.suspect.advice = absl::StrCat(
        script.Pick("Call torch.set_float32_matmul_precision(\"high\") at the start, or run the "
                    "model under torch.autocast.",
                    "Leave the precision at its default, which is TF32, or compute in bfloat16.",
                    script.lane.framework.is_known()
                        ? "Allow TF32, as with CUPY_TF32=1, or compute in BF16."
                        : "Allow TF32 with CUBLAS_TF32_TENSOR_OP_MATH, or compute in BF16."),
        " TF32 rounds the inputs to 11 significant bits.");
  }
  suspects.push_back(std::move(slow.suspect));
}

}  // namespace

void FindSlowProducts(Script& script, Suspects& suspects) {
  const int64_t architecture = ArchitectureOf(script);
  FindMisaligned(script, architecture, suspects);
  if (architecture < 70) return;
  FindFp32(script, KernelKind::kProduct, architecture, suspects);
  FindFp32(script, KernelKind::kConvolution, architecture, suspects);
}

}  // namespace klt::viewer::diagnosis
