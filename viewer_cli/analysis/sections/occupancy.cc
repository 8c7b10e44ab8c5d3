#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section OccupancySection(const LaunchValues& values) {
  Section section{
      .groups = {List(values, "",
                      {{"Theoretical", "sm__maximum_warps_per_active_cycle_pct",
                        "The warps that fit on an SM, against the most that it can hold. 50% "
                        "is usually enough, and tuned tensor kernels do well on far less."},
                       {"Achieved", "sm__warps_active@active",
                        "The warps that were there on average. Far under the theoretical value "
                        "means too few blocks, or uneven ones."},
                       {"Theoretical warps", "sm__maximum_warps_avg_per_active_cycle",
                        "The theoretical occupancy, in warps of an SM."},
                       {"Achieved warps", "sm__warps_active.avg.per_cycle_active",
                        "The achieved occupancy, in warps of an SM."},
                       {"Registers allocated", "launch__registers_per_thread_allocated",
                        "For each thread, after rounding up."},
                       {"Shared memory allocated", "launch__shared_mem_per_block_allocated",
                        "For each block, with the driver's and after rounding up."}}),
                 List(values, "Blocks that fit on an SM",
                      {{"By warps", "launch__occupancy_limit_warps"},
                       {"By registers", "launch__occupancy_limit_registers"},
                       {"By shared memory", "launch__occupancy_limit_shared_mem"},
                       {"By block slots", "launch__occupancy_limit_blocks"}},
                      "The lowest one holds. Good when that is the limit by warps.")}};
  // Barriers are rationed from Hopper on, and their number is known only from the kernel's code.
  const NamedAmount by_barriers = values.Find("launch__occupancy_limit_barriers");
  if (by_barriers.amount.is_present()) {
    section.groups.back().figures.push_back({by_barriers, "By barriers"});
  }
  return section;
}

}  // namespace klt::viewer
