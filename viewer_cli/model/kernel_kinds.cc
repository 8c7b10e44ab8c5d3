#include "viewer_cli/model/kernel_kinds.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <initializer_list>

#include "common/base/has_any.h"

namespace klt::viewer {
namespace {

bool Starts(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return name.starts_with(word); });
}

bool IsOfCudnn(std::string_view name) {
  return HasAny(name,
                {"cudnn", "implicit_convolve_", "explicit_convolve_", "precomputed_convolve_",
                 "convolve_common_engine", "wgrad_alg", "dgrad_engine", "dgrad2d_", "wgrad2d_",
                 "nchwToNhwc", "nhwcToNchw", "nhwcAddPadding", "fft2d_", "winograd"});
}

bool IsOfCublas(std::string_view name) {
  return HasAny(name, {"cublas", "_xmma_", "nvjet_", "gemv2", "gemvx", "gemmSN_", "gemmk1",
                       "magma_", "splitKreduce", "cutlass_75_", "cutlass_80_", "cutlass_70_",
                       "cutlass3x_sm", "cutlass_tensorop", "sgemm_largek", "cutlass__5x"}) ||
         Starts(name, {"maxwell_", "volta_", "turing_", "ampere_"});
}

KernelKind KindInPyTorch(std::string_view name) {
  if (HasAny(name, {"multi_tensor_apply"})) return KernelKind::kMultiTensor;
  if (HasAny(name, {"softmax_warp_", "SoftMaxForward", "SoftMaxBackward"}))
    return KernelKind::kSoftmax;
  if (HasAny(name, {"CatArrayBatchedCopy"})) return KernelKind::kCopy;
  if (HasAny(name, {"16_copy_kernel", "tofloat32_copy"})) return KernelKind::kCast;
  if (HasAny(name, {"direct_copy_kernel", "copy_device_to_device"})) {
    return HasAny(name, {"gpu_kernel_impl_nocast"}) ? KernelKind::kCopy : KernelKind::kCast;
  }
  if (HasAny(name, {"indexSelect", "vectorized_gather"})) return KernelKind::kLookup;
  if (HasAny(name, {"FillFunctor"})) return KernelKind::kFill;
  if (HasAny(name, {"distribution_", "index_elementwise", "scatter_gather"}))
    return KernelKind::kOther;
  if (HasAny(name, {"elementwise_kernel", "fused_dropout", "triu_tril"}))
    return KernelKind::kPointwise;
  return HasAny(name, {"reduce_kernel"}) ? KernelKind::kReduction : KernelKind::kOther;
}

KernelKind KindOf(std::string_view name) {
  if (IsPyTorchKernel(name)) return KindInPyTorch(name);
  if (HasAny(name, {"sdpa", "fmha", "flash"})) return KernelKind::kOther;
  if (IsXlaKernel(name)) {
    return HasAny(name, {"gemm", "dot"}) ? KernelKind::kProduct
           : HasAny(name, {"reduce"})    ? KernelKind::kReduction
                                         : KernelKind::kPointwise;
  }
  if (name.starts_with("cupy_")) {
    return HasAny(name, {"cupy_copy"}) ? KernelKind::kCopy
           : HasAny(name, {"__"})      ? KernelKind::kPointwise
                                       : KernelKind::kOther;
  }
  if (!IsOfCudnn(name) && !IsOfCublas(name)) return KernelKind::kOther;
  if (HasAny(name, {"nchwToNhwc", "nhwcToNchw"})) return KernelKind::kLayoutChange;
  if (HasAny(name, {"nhwcAddPadding"})) return KernelKind::kPadding;
  if (HasAny(name, {"convolve_", "fprop", "dgrad", "wgrad", "scudnn", "884cudnn", "688cudnn",
                    "fft2d_", "winograd"})) {
    return KernelKind::kConvolution;
  }
  return HasAny(name, {"gemm", "nvjet_"}) ? KernelKind::kProduct : KernelKind::kOther;
}

// cuBLAS names the types of A and B by one letter: "nvjet_tst_..." or "nvjet_sm100_tst_...".
std::string_view TypeLetterOfNvjet(std::string_view name) {
  if (!name.starts_with("nvjet_")) return "";
  return name.substr(name.starts_with("nvjet_sm") ? name.find('_', 6) + 1 : 6, 1);
}

// The number in "..._align1" or "..._alignc2_...".
uint8_t AlignmentIn(std::string_view name) {
  size_t at = name.rfind("_align");
  if (at == name.npos) return 0;
  at += std::string_view("_align").size();
  if (at < name.size() && name[at] == 'c') ++at;
  if (at >= name.size() || !absl::ascii_isdigit(name[at])) return 0;
  return name.substr(at).starts_with("16") ? 16 : name[at] - '0';
}

}  // namespace

std::optional<Precision> PrecisionOfProduct(std::string_view name) {
  using enum Precision;
  const std::string_view letter = TypeLetterOfNvjet(name);
  if (letter == "q" || HasAny(name, {"e4m3", "e5m2"})) return kFp8;
  if (HasAny(name, {"_i8i8_", "gemm_s8"})) return kInt8;
  if (letter == "t" || HasAny(name, {"bf16", "bfloat"})) return kBf16;
  if (letter == "h" || HasAny(name, {"f16", "fp16", "hgemm", "half", "h884", "h1688", "h16816"})) {
    return kFp16;
  }
  if (letter == "s" || HasAny(name, {"tf32", "tensorop_s1688gemm", "tensorop_s1688fprop"}))
    return kTf32;
  if (HasAny(name, {"dgemm", "f64", "d884", "double"})) return kFp64;
  if (HasAny(name, {"sgemm", "scudnn", "f32f32_f32f32", "_engine<float", "_engineIf", "_NHWC<float",
                    "_NHWCIf", "fft2d_", "winograd"})) {
    return kFp32;
  }
  return std::nullopt;
}

bool IsPyTorchKernel(std::string_view name) {
  return HasAny(name, {"at::native::", "N2at6native", "softmax_warp_", "at_cuda_detail"});
}

// XLA names a kernel after its fusion, with a number if there are several.
bool IsXlaKernel(std::string_view name) {
  return Starts(name, {"wrapped_", "gemm_fusion", "fusion_"}) ||
         (Starts(name, {"loop_", "input_"}) && HasAny(name, {"_fusion"}));
}

KernelFacts FactsOfKernel(std::string_view name) {
  KernelFacts facts{.kind = KindOf(name)};
  facts.is_of_library =
      facts.kind != KernelKind::kOther || IsPyTorchKernel(name) || IsOfCudnn(name) ||
      IsOfCublas(name) || HasAny(name, {"pytorch_flash", "fmha_cutlass"}) ||
      Starts(name,
             {"triton_poi_", "triton_red_", "triton_per_", "triton_tem_", "triton_for_", "cupy_"});
  if (facts.is_product()) {
    facts.precision = PrecisionOfProduct(name);
    const uint8_t alignment = AlignmentIn(name);
    const uint8_t full = facts.is_half() ? 8 : facts.precision == Precision::kTf32 ? 4 : 0;
    if (alignment < full) facts.narrow_alignment = alignment;
  }
  return facts;
}

std::vector<KernelFacts> FactsByKernel(const Trace& trace) {
  std::vector<std::optional<KernelFacts>> by_name(trace.texts.size());
  std::vector<KernelFacts> by_kernel;
  by_kernel.reserve(trace.kernels.size());
  for (const Kernel& kernel : trace.kernels) {
    std::optional<KernelFacts>& facts = by_name[kernel.name];
    if (!facts) facts = FactsOfKernel(trace.texts[kernel.name]);
    by_kernel.push_back(*facts);
  }
  return by_kernel;
}

}  // namespace klt::viewer
