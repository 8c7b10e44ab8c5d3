#include "viewer_cli/analysis/sections/section.h"

namespace klt::viewer {

Section DistributionSection(const LaunchValues& values) {
  const auto spread = [&](const std::string& title, const std::string& unit) {
    return List(values, "Active cycles of " + title,
                {{"Average", unit + "__cycles_active.avg"},
                 {"Least", unit + "__cycles_active.min"},
                 {"Most", unit + "__cycles_active.max"}},
                "Good when the three are close. Otherwise blocks or addresses are spread unevenly, "
                "and the busiest unit sets the time.");
  };
  return {.groups = {spread("an SM", "sm"), spread("a scheduler", "smsp"), spread("an L1", "l1tex"),
                     spread("an L2 slice", "lts"), spread("a DRAM channel", "dram")}};
}

}  // namespace klt::viewer
