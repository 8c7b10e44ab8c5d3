#include "cupti_agent/counters/passes/pass_counting.h"

namespace klt::agent {
namespace {

CounterOptions ForSelector(CounterOptions options) {
  if (options.mode == ReplayMode::kApplication) return options;
  // These modes look at every launch, and apply the limits themselves.
  options.every_launch = true;
  options.launch_count.reset();
  return options;
}

}  // namespace

PassCounting::PassCounting(const RecordingParts& parts, const RecordOptions& options)
    : cuda_(parts.cuda),
      measures_groups_(options.counters.measures_groups()),
      captures_(cuda_, parts.subscription),
      selector_(ForSelector(options.counters),
                [this](const Launch& launch) { return PlaceOf(cuda_.cupti, launch); }),
      output_(parts.writer, nullptr),
      turns_(parts, options, {captures_, output_}) {
  parts.subscription.OnDriverCalls(LaunchCalls(cuda_.driver_calls),
                                   [this](CUpti_CallbackId id, const CUpti_CallbackData& call) {
                                     if (PassTurns::IsInOwnCall()) return;
                                     if (call.callbackSite == CUPTI_API_EXIT)
                                       return turns_.Exit(HasSucceeded(call));
                                     turns_.Enter([&] { return Read(id, call); });
                                   });
  selector_.WatchFunctionHandles(parts.subscription);
}

std::optional<Submission> PassCounting::Read(CUpti_CallbackId id, const CUpti_CallbackData& call) {
  const uint64_t correlation = cuda_.correlations.Widen(call.correlationId);
  if (const std::optional<GraphLaunch> graph = ReadGraphLaunch(id, call)) {
    if (captures_.IsCapturing(graph->stream)) return std::nullopt;
    return Submission::OfGraph(cuda_.cupti, *graph, call.context, correlation);
  }
  const std::optional<Launch> launch = ReadLaunch(id, call);
  if (!launch || captures_.IsCapturing(launch->stream)) return std::nullopt;
  const LaunchSelector::Decision decision = selector_.Consider(*launch);
  output_.WriteCodeVariant(correlation, decision.code_variant);
  return Submission::OfKernel(*launch, decision, correlation);
}

std::vector<Notice> PassCounting::Conclude() {
  std::vector<Notice> notices = turns_.Conclude();
  if (measures_groups_) return notices;
  if (const std::optional<Notice> empty = selector_.ExplainEmptySelection()) return {*empty};
  return notices;
}

}  // namespace klt::agent
