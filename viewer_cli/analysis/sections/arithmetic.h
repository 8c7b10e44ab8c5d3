// How much of each kind of arithmetic a launch did, and how much the GPU could have done.
#pragma once

#include <string>
#include <vector>

#include "viewer_cli/analysis/sections/launch_values.h"

namespace klt::viewer {

// In operations a second. A multiply-add is two operations.
struct Arithmetic {
  std::string name;
  std::string key;
  Amount achieved;
  Amount peak;
  bool may_be_sparse_peak = false;  // Dense matrices may reach only half of it.
};

Arithmetic Fp32Arithmetic(const LaunchValues& values);

// FP32 and FP64 come first.
std::vector<Arithmetic> KindsOfArithmetic(const LaunchValues& values);

}  // namespace klt::viewer
