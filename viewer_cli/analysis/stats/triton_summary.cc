#include <algorithm>
#include <cmath>
#include <tuple>

#include "viewer_cli/analysis/stats/estimate_marks.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/triton.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {

Table TritonSummary(const Model& trace, const ReportOptions& options) {
  std::vector<TritonVariant> variants = TritonVariantsOf(trace);
  std::ranges::stable_sort(variants, {}, [&](const TritonVariant& variant) {
    return std::tuple(std::string_view(trace.KernelName(variant.kernel)), variant.has_lost(),
                      variant.has_lost() ? variant.trial_ns.value_or(INFINITY) : 0);
  });
  Table table{.columns = {{"Kernel", "Name", "name", Kind::kKernel},
                          {"Tuning", "Tuning", "tuning", Kind::kText},
                          {"Median", "Median (ns)", "median_ns", Kind::kDuration},
                          {"Launches", "Launches", "launches", Kind::kNumber, 3},
                          {"In trials", "Trial Median (ns)", "trial_median_ns", Kind::kDuration},
                          {"", "Trials", "trials", Kind::kNumber},
                          {"Grid", "Grid", "grid", Kind::kText, 4},
                          {"Regs", "Registers", "registers_per_thread", Kind::kNumber, 5},
                          {"", "Shared (B)", "shared_bytes", Kind::kNumber},
                          {"Configuration", "Configuration", "config", Kind::kText, -1}}};
  for (const TritonVariant& variant : variants) {
    const LaunchShape& shape = trace.kernels[variant.kernel].shape;
    table.rows.push_back({trace.KernelName(variant.kernel), Given(variant.Tuning()),
                          Maybe(variant.launch_ns), Count(variant.launches),
                          Maybe(variant.trial_ns), Count(variant.trials),
                          DimensionsText(shape.grid), Count(shape.registers_per_thread),
                          Count(shape.static_shared_bytes + uint64_t{shape.dynamic_shared_bytes}),
                          Given(variant.config)});
  }
  if (variants.empty()) table.notes.emplace_back("No launch came from a triton.jit function.");
  if (std::ranges::any_of(variants, [](const TritonVariant& each) { return each.trials > 0; })) {
    table.notes.emplace_back("The autotuner empties L2 before each of its trials.");
  }
  if (!variants.empty()) NoteOnlySamples(trace, table);
  KeepFirstRows(options, table);
  return table;
}

}  // namespace klt::viewer
