#include "viewer_cli/analysis/sections/arithmetic.h"

#include <algorithm>
#include <initializer_list>

#include "common/options/metric_sets.h"

namespace klt::viewer {
namespace {

Amount PerSecond(const LaunchValues& values, Amount count) {
  return count * 1e9 / values[kDurationMetric];
}

Amount AtMeasuredClock(const LaunchValues& values, const std::string& counter) {
  return values[counter + ".sum.peak_sustained"] * values["sm__cycles_elapsed.avg.per_second"];
}

// Of the instructions whose names are `letter`, an operation and `width`, for each value in them.
Amount Operations(const LaunchValues& values, const std::string& letter, const char* width = "") {
  const auto count = [&](const char* operation) {
    return values["smsp__sass_thread_inst_executed_op_" + letter + operation + width +
                  "_pred_on.sum"];
  };
  return count("add") + count("mul") + count("fma") * 2;
}

Arithmetic Scalar(const LaunchValues& values, const char* name, const char* key,
                  const std::string& letter, double lanes) {
  const std::string multiply_adds = "sm__sass_thread_inst_executed_op_" + letter + "fma_pred_on";
  return {name, key, PerSecond(values, Operations(values, letter) * lanes),
          AtMeasuredClock(values, multiply_adds) * (2 * lanes)};
}

// Dense operations, which basic.txt counts for each form of instruction. The first form has the
// peak, and a chip may lack either.
Arithmetic DenseTensor(const LaunchValues& values, std::initializer_list<const char*> forms) {
  const auto counter = [](const char* form) {
    return std::string("sm__ops_path_tensor_") + form + "_sparsity_off";
  };
  std::optional<Amount> operations;
  for (const char* form : forms) {
    const Amount count = values[counter(form) + ".sum"];
    if (count.presence != Presence::kNotCollected)
      operations = operations.value_or(Amount{}) + count;
  }
  return {.achieved = PerSecond(values, operations.value_or(Amount{0, Presence::kNotCollected})),
          .peak = AtMeasuredClock(values, counter(*forms.begin()))};
}

// CUPTI's peak for a type is that for sparse matrices, where the tensor cores take those.
Arithmetic Tensor(const LaunchValues& values, const std::string& name, const std::string& type,
                  std::initializer_list<const char*> dense_forms = {}) {
  const std::string counter = "sm__ops_path_tensor_src_" + type;
  const Amount operations = values[counter + ".sum"];
  Arithmetic kind{"Tensor " + name, "tensor_" + type, PerSecond(values, operations),
                  AtMeasuredClock(values, counter)};
  kind.tensor_type = name.substr(0, name.find(' '));
  if (dense_forms.size() == 0) return kind;  // It has no sparse form.
  const auto hold_against = [&](Amount dense_peak) {
    kind.name = "Dense tensor " + name;
    kind.peak = dense_peak;
  };
  const Arithmetic dense = DenseTensor(values, dense_forms);
  // The larger sets count each type as a whole.
  if (!values["sm__ops_path_tensor_src_fp16.sum.peak_sustained"].is_present() &&
      !(operations.is_present() && kind.peak.is_present())) {
    if (dense.achieved.presence == Presence::kNotCollected) return kind;
    kind.achieved = dense.achieved;
    hold_against(dense.peak);
    return kind;
  }
  const Amount generation = values["device__attribute_compute_capability_major"];
  Amount sparse_share = values[counter + "_sparsity_on.sum"] / operations;
  Amount dense_peak = AtMeasuredClock(values, counter + "_sparsity_off");
  if (!sparse_share.is_present() && generation.value > 9 && dense.peak.value < kind.peak.value) {
    sparse_share = Amount{1} + dense.achieved / kind.achieved * -1;
    dense_peak = dense.peak;
  }
  if (sparse_share.is_present() && dense_peak.is_present()) {
    // A sparse operation takes the tensor cores for less time than a dense one.
    if (sparse_share.value <= 0) {
      hold_against(dense_peak);
    } else {
      kind.peak =
          Amount{1} / (sparse_share / kind.peak + Amount{1 - sparse_share.value} / dense_peak);
    }
  } else if (generation.optional() == 9) {
    // Hopper counts most types' dense and sparse operations together.
    if (kind.achieved.value <= kind.peak.value / 2) hold_against(kind.peak * 0.5);
  } else {
    kind.may_be_sparse_peak = generation.optional() != 7;  // Sparsity came with Ampere.
  }
  return kind;
}

}  // namespace

Arithmetic Fp32Arithmetic(const LaunchValues& values) {
  Arithmetic kind = Scalar(values, "FP32", "fp32", "f", 1);
  // Some Blackwell chips have instructions for two values. They share the pipe, and so the peak.
  const Amount pairs = Operations(values, "f", "2");
  if (pairs.presence != Presence::kNotCollected) {
    kind.achieved = kind.achieved + PerSecond(values, pairs * 2);
  }
  return kind;
}

std::vector<Arithmetic> KindsOfArithmetic(const LaunchValues& values) {
  return {Fp32Arithmetic(values),
          Scalar(values, "FP64", "fp64", "d", 1),
          Scalar(values, "FP16", "fp16", "h", 2),
          Tensor(values, "FP16", "fp16", {"op_hgmma_src_fp16", "op_hmma_src_fp16_dst_fp32"}),
          Tensor(values, "FP16 to FP16", "fp16_dst_fp16",
                 {"op_utchmma_src_fp16_dst_fp16", "op_hmma_src_fp16_dst_fp16"}),
          Tensor(values, "BF16", "bf16_dst_fp32",
                 {"op_hgmma_src_bf16_dst_fp32", "op_hmma_src_bf16_dst_fp32"}),
          Tensor(values, "TF32", "tf32_dst_fp32",
                 {"op_hgmma_src_tf32_dst_fp32", "op_hmma_src_tf32_dst_fp32"}),
          Tensor(values, "FP8", "fp8", {"src_fp8"}),
          Tensor(values, "FP4", "fp4_dst_fp32", {"src_fp4_dst_fp32"}),
          Tensor(values, "INT8", "int8", {"op_igmma_src_int8", "op_imma_src_int8"}),
          Tensor(values, "FP64", "fp64")};
}

bool IsIncidental(const Arithmetic& kind, const LaunchValues& values) {
  if (kind.key != "fp16") return false;
  const std::string stem = "smsp__sass_thread_inst_executed_op_h";
  const Amount threads = values["smsp__thread_inst_executed_per_inst_executed.ratio"];
  const Amount all = values["smsp__inst_executed.sum"] * threads.optional().value_or(32);
  return !(values[stem + "add_pred_on.sum"] + values[stem + "mul_pred_on.sum"]).is_positive() &&
         (values[stem + "fma_pred_on.sum"] / all).value < 0.1;
}

bool HasUncountedTensorWork(const LaunchValues& values) {
  double plain_percent = 0;
  for (const Arithmetic& kind : KindsOfArithmetic(values)) {
    if (!kind.tensor_type.empty() && kind.achieved.is_positive()) return false;
    // Half of the peak of plain FP16 comes from the tensor pipe, where an addition takes as long as
    // a multiply-add.
    if (kind.key != "fp16") continue;
    // Where that was not counted, it is taken to be less than the kernel's FP32.
    plain_percent = 100 * (kind.achieved.is_present() ? 4 * kind.share_of_peak()
                                                      : Fp32Arithmetic(values).share_of_peak());
  }
  constexpr double kIdlePercent = 5;
  return values["sm__pipe_tensor_cycles_active@elapsed"].value > kIdlePercent + plain_percent;
}

std::optional<std::vector<Arithmetic>> TensorWorkOf(const LaunchValues& values) {
  std::vector<Arithmetic> kinds = KindsOfArithmetic(values);
  std::erase_if(kinds, [](const Arithmetic& kind) {
    return kind.tensor_type.empty() || !kind.achieved.is_present();
  });
  if (kinds.empty() || HasUncountedTensorWork(values)) return std::nullopt;
  std::erase_if(kinds, [](const Arithmetic& kind) { return !kind.achieved.is_positive(); });
  std::ranges::stable_sort(kinds, std::greater(), &Arithmetic::share_of_peak);
  return kinds;
}

}  // namespace klt::viewer
