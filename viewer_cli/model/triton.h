// Triton compiles one function into many kernels of one name. The Python stack of a launch tells
// which of them it is, and whether the autotuner was only trying it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "viewer_cli/model/model.h"

namespace klt::viewer {

struct TritonLaunch {
  bool is_triton = false;
  bool is_tuned = false;  // It came through the autotuner.
  bool is_trial = false;
  uint32_t config = 0;  // Into Trace::texts.
};

class TritonLaunches {
 public:
  explicit TritonLaunches(const Model& model);

  // Whether no stack leads through Triton.
  bool empty() const { return by_stack_.empty(); }
  bool has_configs() const;
  TritonLaunch Of(const GpuWork& item) const;

 private:
  const Model& model_;
  std::vector<TritonLaunch> by_stack_;
};

// One configuration of a kernel.
struct TritonVariant {
  uint32_t kernel = 0;
  std::string config{};
  bool is_tuned = false;
  uint64_t launches = 0;              // The program's own.
  uint64_t trials = 0;                // The autotuner's.
  std::optional<double> launch_ns{};  // Medians.
  std::optional<double> trial_ns{};

  bool has_won() const { return is_tuned && launches > 0; }
  bool has_lost() const { return launches == 0; }
  std::string Tuning() const { return has_won() ? "winner" : has_lost() ? "lost" : ""; }
  // "BLOCK=128, num_warps=4: 203 µs, the autotuner's winner".
  std::string Label() const;
};

// In the order of their first launches.
std::vector<TritonVariant> TritonVariantsOf(const Model& model);

// By kernel. Without counters, two configurations may look like one kernel. It then stands for the
// one that the program launched most.
std::map<uint32_t, TritonVariant> TritonVariantsByKernel(const Model& model);

}  // namespace klt::viewer
