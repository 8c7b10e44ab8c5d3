// How much of each kind of arithmetic a launch did, and how much the GPU could have done.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/sections/launch_values.h"

namespace klt::viewer {

// In operations a second. A multiply-add is two operations.
struct Arithmetic {
  std::string name{};
  std::string key{};
  Amount achieved{};
  Amount peak{};
  bool may_be_sparse_peak = false;  // Dense matrices may reach only half of it.
  std::string tensor_type{};        // Such as "BF16". Empty unless tensor cores do it.

  double share_of_peak() const { return (achieved / peak).value; }
};

Arithmetic Fp32Arithmetic(const LaunchValues& values);

// FP32 and FP64 come first.
std::vector<Arithmetic> KindsOfArithmetic(const LaunchValues& values);

// The compiler loads constants with FP16 multiply-adds, which are a few of any kernel's
// instructions.
bool IsIncidental(const Arithmetic& kind, const LaunchValues& values);

// The tensor pipe was busy, but no operation was counted: they were sparse, or of a rare type, or
// the set has no such counts.
bool HasUncountedTensorWork(const LaunchValues& values);

// The kinds that the tensor cores did, with the highest share of its peak first. Nothing if that is
// not known.
std::optional<std::vector<Arithmetic>> TensorWorkOf(const LaunchValues& values);

}  // namespace klt::viewer
