// All that is known of a profiled launch: its verdict, its context and its sections.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/occupancy/curves.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/analysis/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct SectionKind {
  const char* name;  // Nsight Compute's identifier.
  const char* title;
  Section (*fill)(const LaunchValues&);  // Null if Kernelight cannot collect it.
};

struct ShownSection : Section {
  const SectionKind* kind = nullptr;
  std::vector<OccupancyCurve> curves{};
  std::string absence{};  // Why it lacks some values, or all.
};

struct LaunchDetails {
  std::string kernel{};  // A symbol.
  uint64_t launch = 0;
  uint32_t pid = 0;
  uint32_t device = 0;
  std::string gpu{};
  LaunchShape shape{};
  uint32_t passes = 0;
  TextList ranges{};   // Outermost first.
  TextList callers{};  // Outermost first.
  LaunchSummary summary{};
  std::vector<ShownSection> sections{};
};

// By name, or by its start or any part, in any case. No names select all.
absl::StatusOr<std::vector<const SectionKind*>> SelectSections(
    const std::vector<std::string>& names);

// The costliest kernel's launches come first.
void ForEachLaunchDetails(const Trace& trace, const std::vector<const SectionKind*>& sections,
                          const std::function<void(const LaunchDetails&)>& visit);

// The launches with their verdicts, every value, and the sections' notes.
std::vector<Table> DetailsTables(const Trace& trace,
                                 const std::vector<const SectionKind*>& sections, bool explains);

}  // namespace klt::viewer
