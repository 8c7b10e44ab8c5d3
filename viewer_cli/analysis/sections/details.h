// All that is known of a profiled launch: its verdict, its context and its sections.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/occupancy/curves.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/sections/summary.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/table/table.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer {

struct SectionInput;

struct SectionKind {
  const char* name;  // Nsight Compute's identifier.
  const char* title;
  Section (*fill)(const SectionInput&);
  const char* flag;  // Of `record`, which collects all of it.
};

struct ShownSection : Section {
  const SectionKind* kind = nullptr;
  std::vector<OccupancyCurve> curves{};
  std::string absence{};  // Why it lacks some values, or all.
  std::vector<Comment> comments{};
};

struct LaunchDetails {
  const Counters* counters = nullptr;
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
  std::vector<std::string> conditions{};  // Clocks and stand-ins, as sentences.
  std::vector<Comment> comments{};        // On the whole kernel.
  std::vector<ShownSection> sections{};
  Table contents{};  // The kernels of a group that was counted in passes.
};

// By name, or by its start or any part, in any case. No names select all.
absl::StatusOr<std::vector<const SectionKind*>> SelectSections(
    const std::vector<std::string>& names);

// `source_folders` are as for SourceTexts.
void ForEachLaunchDetails(const Model& trace, const std::vector<const Counters*>& launches,
                          const std::vector<const SectionKind*>& sections,
                          const std::function<void(const LaunchDetails&)>& visit,
                          const std::vector<std::string>& source_folders = {});

// The launches with their verdicts, every value, the sections' notes, and then whatever tables,
// samples and comments there are.
std::vector<Table> DetailsTables(const Model& trace,
                                 const std::vector<const SectionKind*>& sections, bool explains,
                                 const std::vector<std::string>& source_folders = {});

}  // namespace klt::viewer
