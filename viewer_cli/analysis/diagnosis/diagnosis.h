// Where a program's wall time went, and what could be saved. docs/diagnose.md states the models.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/breakdown.h"
#include "viewer_cli/trace/trace.h"

namespace klt::viewer::diagnosis {

struct SourceLine {
  std::string file{};
  uint32_t line = 0;
};

struct Finding {
  std::string rule{};
  std::string title{};
  std::optional<std::string> kernel{};  // A symbol; absent for the whole program.
  int64_t saved_ns = 0;
  double estimated_speedup = 1;             // Of the wall time.
  std::optional<double> working_speedup{};  // Of the working time, if that is where it saves.
  std::string evidence{};
  std::string advice{};
  std::optional<SourceLine> source{};
};

struct GpuBreakdown {
  std::string name{};
  uint32_t pid = 0;
  uint32_t device = 0;
  std::optional<uint32_t> rank{};
  Breakdown breakdown{};
};

struct Diagnosis {
  std::vector<GpuBreakdown> gpus{};  // One for each process and GPU; none if no GPU work ran.
  Breakdown breakdown{};             // Their mean, as is Finding::saved_ns.
  std::vector<Finding> findings{};   // Best first.
  std::vector<std::string> notes{};  // What the figures leave out, or cannot tell.
};

// `range` and `kernel` are as in Filter, and the trace was loaded without them.
absl::StatusOr<Diagnosis> Diagnose(const Trace& trace, const std::string& range,
                                   const std::string& kernel);

}  // namespace klt::viewer::diagnosis
