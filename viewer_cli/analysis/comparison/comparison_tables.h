// A comparison as tables. Their titled columns hold finished text, for the terminal and Markdown.
#pragma once

#include <string>

#include "viewer_cli/analysis/comparison/comparison.h"
#include "viewer_cli/analysis/comparison/gate.h"
#include "viewer_cli/table/table.h"

namespace klt::viewer::comparison {

enum class Extent : uint8_t {
  kTop,         // As much as people read; a note says what is left out.
  kAllChanges,  // Every kernel, and every counter that moved.
  kEverything,
};

std::string Headline(const Comparison& comparison);
std::string CounterText(double value, const std::string& unit);
// "BLOCK=64 → BLOCK=128", of what differs. Empty unless both have Triton configurations that do.
std::string ConfigChangeText(const KernelRuns& before, const KernelRuns& after);
std::string CounterChangeText(const CounterChange& change);

Table StepTable(const Comparison& comparison);
Table TimeTable(const Comparison& comparison, Extent extent);
Table UnmatchedTable(const Comparison& comparison, Extent extent);
Table CounterTable(const Comparison& comparison, Extent extent);
Table FindingTable(const Comparison& comparison);
Table TotalTable(const Comparison& comparison);
Table WarningTable(const Comparison& comparison);
Table GateTable(const Gate& gate);

}  // namespace klt::viewer::comparison
