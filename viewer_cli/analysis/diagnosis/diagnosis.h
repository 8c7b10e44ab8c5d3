// Where a program's wall time went, and what could be saved. Each rule states its own model.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/breakdown.h"
#include "viewer_cli/model/model.h"
#include "viewer_cli/trace/filter.h"

namespace klt::viewer::diagnosis {

struct SourceLine {
  std::string file{};
  uint32_t line = 0;
  std::string text{};  // If its file is at hand and unchanged.
};

// One time that a fault happened: an event, or a stretch between events.
struct Moment {
  uint32_t process = 0;  // Its rank, or else its PID.
  Interval time{};
};

inline Moment MomentOf(const Process& process, Interval time) {
  return {process.rank.value_or(process.info.pid), time};
}

struct Finding {
  std::string rule{};
  std::string title{};
  std::optional<std::string> kernel{};  // A symbol; absent for the whole program.
  uint32_t kernel_index = 0;            // Into Trace::kernels, if it is a kernel's.
  LaunchShape shape{};                  // Likewise.
  int64_t saved_ns = 0;
  double estimated_speedup = 1;             // Of the kernel, or else of the wall time.
  double program_speedup = 1;               // Of the wall time.
  std::optional<double> working_speedup{};  // Of the working time, if that is where it saves.
  std::string evidence{};
  std::string advice{};
  std::optional<SourceLine> source{};
  std::string model{};               // How a kernel's speed-up was estimated.
  bool is_from_shape_alone = false;  // No counters confirm it.
  bool is_predicted = false;  // By a schedule. Other savings of the whole program are upper bounds.
  std::vector<SourceLine> related{};  // Other lines that the evidence names.
  // If larger mistakes hide it: their places in Diagnosis::findings, and what fixing only this one
  // would save. The other figures then hold once those are fixed.
  std::vector<size_t> hidden_by{};
  int64_t saved_alone_ns = 0;
  std::vector<uint32_t> ranks{};  // In a job: those that are at fault.
  std::optional<Moment> moment{};
  std::optional<uint64_t>
      instruction{};  // The offset of the one on `source` that is most at fault.
};

// The one finding that saves no time, since the job does not go on at all.
inline constexpr const char* kHungCollective = "hung_collective";

// A kernel with counters, and without findings.
struct SoundKernel {
  std::string kernel{};  // A symbol.
  uint32_t kernel_index = 0;
  LaunchShape shape{};
  int64_t total_ns = 0;
  std::optional<std::string> limit{};  // The unit whose peak it has reached, such as "DRAM".
  std::string text{};
};

struct GpuBreakdown {
  std::string name{};
  uint32_t pid = 0;
  uint32_t device = 0;
  std::optional<uint32_t> rank{};
  Breakdown breakdown{};
  std::optional<int64_t> wait_ns{};  // For other ranks, in the collectives that were matched.
};

Breakdown MeanBreakdown(const std::vector<GpuBreakdown>& gpus);
// Of lanes with so many steps each. Those that run different loops have none in common.
double CommonSteps(const std::vector<double>& steps);

struct Diagnosis {
  std::vector<GpuBreakdown> gpus{};  // One for each process and GPU; none if no GPU work ran.
  Breakdown breakdown{};             // Their mean, as is Finding::saved_ns.
  // How many steps of the program's loop the working time consists of; 0 if it is no loop.
  double steps = 0;
  std::vector<Finding> findings{};           // Best first, but after those that hide them.
  std::vector<SoundKernel> sound_kernels{};  // The costliest first.
  std::vector<std::string> notes{};          // What the figures leave out, or cannot tell.
};

// For a bar each: none if there is only one, and of many one for those that are alike.
std::vector<GpuBreakdown> GpusToShow(const Diagnosis& diagnosis);

// The part of a filter that may narrow the trace of a diagnosis.
Filter Around(Filter filter);

// Of the filter it takes -k and --nvtx, which must not have narrowed `trace`: work that they leave
// out would pass for idle time.
absl::StatusOr<Diagnosis> Diagnose(const Model& trace, const Filter& filter = {});

}  // namespace klt::viewer::diagnosis
