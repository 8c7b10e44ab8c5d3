#include "viewer_cli/analysis/limits/launch_work.h"

#include <algorithm>

#include "common/options/metric_sets.h"
#include "viewer_cli/analysis/sections/arithmetic.h"

namespace klt::viewer {

std::optional<LaunchWork> LaunchWorkOf(const LaunchValues& values) {
  const Amount ns = values[kDurationMetric];
  const Amount bytes = values["dram__bytes_read.sum"] + values["dram__bytes_write.sum"];
  const Amount seconds = bytes / (values["dram__bytes.sum.peak_sustained"] *
                                  values["dram__cycles_elapsed.avg.per_second"]);
  if (!ns.is_positive() || !seconds.is_present() || HasUncountedTensorWork(values)) {
    return std::nullopt;
  }
  LaunchWork work{.dram_bytes = bytes.value, .memory_ns = seconds.value * 1e9};
  // The types take turns on the tensor cores, and the other pipes run beside those.
  double tensor_ns = 0;
  for (const Arithmetic& kind : KindsOfArithmetic(values)) {
    const bool is_tensor = !kind.tensor_type.empty();
    if (!is_tensor && !kind.achieved.is_present()) return std::nullopt;
    if (!kind.achieved.is_positive() || IsIncidental(kind, values)) continue;
    if (!kind.peak.is_positive()) return std::nullopt;
    work.flops += kind.achieved.value * ns.value * 1e-9;
    const double at_peak_ns = kind.share_of_peak() * ns.value;
    if (is_tensor) tensor_ns += at_peak_ns;
    work.compute_ns = std::max({work.compute_ns, at_peak_ns, tensor_ns});
  }
  return work;
}

}  // namespace klt::viewer
