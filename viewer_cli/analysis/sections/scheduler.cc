#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section SchedulerSection(const LaunchValues& values) {
  return {.groups = {
              List(values, "",
                   {{"Cycles that issue", "smsp__issue_active@active",
                     "Each of an SM's four schedulers can issue one instruction a cycle. Above 60% "
                     "is good, unless a pipe or memory is at its limit."},
                    {"Cycles with none eligible", "smsp__issue_inst0@active",
                     "Every warp waited. Lower is better; the warp states say for what."}}),
              Ranked(values, "Warps of a scheduler",
                     "Each is a part of the one before. The largest drop shows what to improve.",
                     {{"The GPU's limit", "smsp__warps_active.avg.peak_sustained",
                       "The most that a scheduler can hold."},
                      {"Theoretical", "smsp__maximum_warps_avg_per_active_cycle",
                       "What the kernel's block size, registers and shared memory allow."},
                      {"Active", "smsp__warps_active.avg.per_cycle_active",
                       "Resident on average. Good when near the theoretical number."},
                      {"Eligible", "smsp__warps_eligible.avg.per_cycle_active",
                       "Ready to issue. Under 1, waiting is not hidden."},
                      {"Issued", "smsp__issue_active.avg.per_cycle_active", "The most is 1."}})}};
}

}  // namespace klt::viewer
