#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "cupti_agent/counters/cubin_store.h"
#include "cupti_agent/counters/profilers/profiled_gpu.h"
#include "cupti_agent/writer/trace_writer.h"

namespace klt::agent {

// For a replay or a pass that CUPTI ended with no error and no range.
Failure NothingMeasured();

// For an error after which no more counters are taken.
Notice CountersEnded(const Failure& failure);

// Puts what was measured, and what went wrong, into the trace. One thread at a time.
class CounterOutput {
 public:
  // `cubins` may be null if no instructions are written.
  CounterOutput(TraceWriter& writer, CubinStore* cubins) : writer_(writer), cubins_(cubins) {}

  // Its chip and place, and the metrics that it lacks.
  void Describe(const ProfiledGpu& gpu);

  void Write(CountersEvent counters);
  // Completes `counters` with the values of all passes, and the clocks after them.
  void Write(CountersEvent counters, const ProfiledGpu& gpu, std::vector<double> values);
  void WriteWithoutValues(CountersEvent counters);
  // Of the launch that `counters` names.
  void WriteInstructions(const CountersEvent& counters, std::vector<InstructionValues> functions);

  // For any thread. Variant 0 goes without saying.
  void WriteCodeVariant(uint64_t correlation, uint32_t variant, uint64_t graph_node = 0);

  void CountLoss(const LossKind& kind) { writer_.CountLoss(kind); }
  void ReportOnce(const Notice& notice);
  // `failure` is nothing if CUPTI gave neither values nor an error.
  void NoteFailedReplay(const std::optional<Failure>& failure);
  // For a kernel that the program could not be held up for any longer.
  void NoteWaitingKernel(std::string_view symbol);
  void GiveUp(const Failure& failure);
  // Set after an error that trying again would not mend.
  bool has_given_up() const { return has_given_up_; }

 private:
  TraceWriter& writer_;
  CubinStore* cubins_;
  std::set<std::string> reported_;
  int failures_in_a_row_ = 0;
  bool has_given_up_ = false;
};

}  // namespace klt::agent
