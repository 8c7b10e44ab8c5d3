#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section SourceCountersSection(const LaunchValues& values) {
  return {
      .groups = {List(
          values, "",
          {{"Branches", "smsp__inst_executed_op_branch.sum",
            "Counted for each warp. Unrolling makes them fewer."},
           {"Branches per instruction", "derived__smsp__inst_executed_op_branch_pct",
            "Under 0.1 is usual."},
           {"Branch efficiency", "smsp__sass_average_branch_targets_threads_uniform.pct",
            "Branches at which all active threads of a warp went the same way. 100% is best."},
           {"Divergent branches", "smsp__sass_branch_targets_threads_divergent.sum",
            "A warp runs both sides of these in turn. None is best."}})},
      .notes = {
          "Kernelight cannot collect the hottest lines, or excess sectors and wavefronts, yet."}};
}

}  // namespace klt::viewer
