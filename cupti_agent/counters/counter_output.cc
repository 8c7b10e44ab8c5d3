#include "cupti_agent/counters/counter_output.h"

#include <cmath>
#include <utility>

#include "common/base/kernel_name.h"

namespace klt::agent {
namespace {

constexpr int kFailuresBeforeGivingUp = 3;

}  // namespace

Failure NothingMeasured() {
  return {notice::kCountersFailed,
          "CUPTI let kernels run without measuring them. Set KERNELIGHT_CUPTI to the CUPTI of the "
          "driver's CUDA version, or use --sample-counters."};
}

Notice CountersEnded(const Failure& failure) {
  return {notice::EndsTracing(failure.code()) ? notice::kCountersFailed : failure.code(),
          std::string("tracing goes on without counters: ") + failure.what()};
}

void CounterOutput::Describe(const ProfiledGpu& gpu) {
  for (const Notice& problem : gpu.ranges.selection().problems) ReportOnce(problem);
  writer_.Post([device = gpu.device, chip = gpu.ranges.chip(), topology = gpu.ReadTopology()](
                   auto& builder) { builder.description().SetChip(device, chip, topology); });
}

void CounterOutput::Write(CountersEvent counters) {
  writer_.Post([counters = std::move(counters)](auto& builder) { builder.Add(counters); });
  failures_in_a_row_ = 0;
}

void CounterOutput::Write(CountersEvent counters, const ProfiledGpu& gpu,
                          std::vector<double> values) {
  gpu.managed.ReadClocks(counters.clocks);
  counters.passes = gpu.ranges.passes();
  counters.metrics = gpu.ranges.selection().metrics;
  counters.values = std::move(values);
  Write(std::move(counters));
}

void CounterOutput::WriteWithoutValues(CountersEvent counters) {
  counters.metrics = {{std::string(kDurationMetric), "ns"}};
  counters.values = {NAN};
  writer_.Post([counters = std::move(counters)](auto& builder) { builder.Add(counters); });
}

void CounterOutput::WriteInstructions(const CountersEvent& counters,
                                      std::vector<InstructionValues> functions) {
  for (const InstructionValues& function : functions) {
    if (function.offsets.empty() || cubins_->Write(function.cubin_id, writer_)) continue;
    ReportOnce({notice::kPartOfSetMissing,
                "a kernel's code was loaded before the recording began, so its instructions have "
                "no source lines. Start recording before CUDA starts."});
  }
  writer_.Post([correlation = counters.correlation, node = counters.graph_node,
                functions = std::move(functions)](ChunkBuilder& builder) {
    for (const InstructionValues& each : functions)
      builder.AddInstructions(correlation, each, node);
  });
}

void CounterOutput::WriteCodeVariant(uint64_t correlation, uint32_t variant, uint64_t graph_node) {
  if (variant == 0) return;
  writer_.Post(
      [=](ChunkBuilder& builder) { builder.AddCodeVariant(correlation, variant, graph_node); });
}

void CounterOutput::ReportOnce(const Notice& notice) {
  if (reported_.insert(notice.message).second) writer_.Report(notice);
}

void CounterOutput::NoteFailedReplay(const std::optional<Failure>& failure) {
  writer_.CountLoss(loss::kFailedReplays);
  const Failure cause = failure.value_or(NothingMeasured());
  ReportOnce({cause.code(), std::string("a replay gave no counters: ") + cause.what()});
  if (++failures_in_a_row_ < kFailuresBeforeGivingUp) return;
  has_given_up_ = true;
  ReportOnce({notice::kCountersFailed,
              "tracing goes on without counters, since several replays failed in a row."});
}

void CounterOutput::NoteWaitingKernel(std::string_view symbol) {
  writer_.CountLoss(loss::kSkippedWaitingKernels);
  ReportOnce({notice::kKernelsLeftOut,
              FunctionName(symbol) +
                  " was skipped, because it had not ended after 5 seconds, and may be waiting for "
                  "later work. --sample-counters can measure it, and so can a --range that lasts "
                  "until it has ended. If the program hangs now, leave it out with -k."});
}

void CounterOutput::GiveUp(const Failure& failure) {
  has_given_up_ = true;
  ReportOnce(CountersEnded(failure));
}

}  // namespace klt::agent
