#include "viewer_cli/analysis/sections/arithmetic.h"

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

// CUPTI's peak for a type is that for sparse matrices, where the tensor cores take those.
Arithmetic Tensor(const LaunchValues& values, const std::string& name, const std::string& type) {
  const std::string counter = "sm__ops_path_tensor_src_" + type;
  const Amount operations = values[counter + ".sum"];
  Arithmetic kind{"Tensor " + name, "tensor_" + type, PerSecond(values, operations),
                  AtMeasuredClock(values, counter)};
  const auto hold_against = [&](Amount dense_peak) {
    kind.name = "Dense tensor " + name;
    kind.peak = dense_peak;
  };
  const Amount sparse_share = values[counter + "_sparsity_on.sum"] / operations;
  const Amount dense_peak = AtMeasuredClock(values, counter + "_sparsity_off");
  if (sparse_share.is_present() && dense_peak.is_present()) {
    // A sparse operation takes the tensor cores for less time than a dense one.
    if (sparse_share.value == 0) {
      hold_against(dense_peak);
    } else {
      kind.peak =
          Amount{1} / (sparse_share / kind.peak + Amount{1 - sparse_share.value} / dense_peak);
    }
  } else if (values["device__attribute_compute_capability_major"].optional() == 9) {
    // Hopper counts most types' dense and sparse operations together.
    if (type != "fp64" && kind.achieved.value <= kind.peak.value / 2) hold_against(kind.peak * 0.5);
  } else {
    kind.may_be_sparse_peak = type != "fp64";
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
          Tensor(values, "FP16", "fp16"),
          Tensor(values, "FP16 to FP16", "fp16_dst_fp16"),
          Tensor(values, "BF16", "bf16_dst_fp32"),
          Tensor(values, "TF32", "tf32_dst_fp32"),
          Tensor(values, "FP8", "fp8"),
          Tensor(values, "FP4", "fp4_dst_fp32"),
          Tensor(values, "INT8", "int8"),
          Tensor(values, "FP64", "fp64")};
}

}  // namespace klt::viewer
