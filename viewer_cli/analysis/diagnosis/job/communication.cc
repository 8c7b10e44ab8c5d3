// Transfers between ranks that cost the job time. Waits for late ranks are straggler_rank's.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>

#include "viewer_cli/analysis/diagnosis/job/job_rules.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

using ranks::Pattern;
using ranks::Traffic;

// Below this, a collective takes as long as its latency, whatever its size.
constexpr double kSmallBytes = 256 << 10;

// The part of a slow communicator's exposed transfers that others do not have.
int64_t ExposedSlowness(const Traffic& each) {
  return std::min(each.slowness_ns(), each.exposed_ns - each.exposed_wait_ns);
}

// One operation on one line.
struct Source {
  const Pattern* pattern = nullptr;
  int64_t exposed_ns = 0;
  double bytes = 0;
  uint64_t sized = 0;  // The launches that those are of.
  uint64_t launches = 0;
  Moment example{};
  int64_t example_ns = -1;
};

Moment LastLaunchOf(const Job& job, const Traffic& traffic) {
  Interval last;
  job.meetings.ForEachOf(traffic.members.front(), [&](const ranks::Attendance& each) {
    if (each.pattern.communicator == traffic.pattern->communicator &&
        each.pattern.operation == traffic.pattern->operation &&
        each.exchange.bytes == traffic.bytes) {
      last = each.exchange.time;
    }
  });
  return job.MomentOf(traffic.members.front(), last);
}

std::string AdviceOn(const Source& source) {
  const Pattern& pattern = *source.pattern;
  if (pattern.is_message()) {
    return "Post each send and receive before the computation that does not need it (in PyTorch: "
           "batch_isend_irecv). In a pipeline, use more micro-batches or an interleaved schedule.";
  }
  if (pattern.is_uneven()) {
    return "Split the batch in two, and exchange one half's data while the other half is computed.";
  }
  if (pattern.operation == "AllReduce" && pattern.is_backward && !pattern.shares_stream) {
    return "The rest of the backward pass hides a gradient's all-reduce, so let the first start "
           "sooner with smaller buckets (DDP's bucket_cap_mb). Accumulate gradients under "
           "no_sync(), "
           "or compress them with a communication hook.";
  }
  if (source.sized > 0 && source.bytes < kSmallBytes * source.sized) {
    return "These are so small that each costs only its latency. Join them into fewer and larger "
           "ones, or start them with async_op=True and wait as late as you can.";
  }
  if (pattern.operation == "AllGather" || pattern.operation == "ReduceScatter") {
    return "Run it beside the layer before or after it: prefetch the next layer's parameters in "
           "FSDP, or overlap it with the matrix product under tensor parallelism.";
  }
  return absl::StrCat(
      pattern.shares_stream ? "It runs on the stream of the computation, so nothing can hide it. "
                              "Start it on a stream of its own"
                            : "Start it",
      " as soon as its input is ready, and run work that does not need its result before you wait "
      "(in PyTorch: async_op=True).");
}

}  // namespace

// The saving is all of the exposed transfer, and the advice says if too little could hide it.
std::optional<Finding> ExposedCommunication(const Job& job) {
  std::map<std::pair<std::string, std::string>, Source> sources;
  int64_t total_ns = 0;
  int64_t exposed_ns = 0;
  int64_t doubtful_ns = 0;
  int64_t computing_ns = 0;
  for (size_t i = 0; i < job.members().size(); ++i) {
    computing_ns += job.members()[i].computing_ns;
    std::vector<Source*> by_pattern;
    for (const Pattern& pattern : job.members()[i].patterns) {
      by_pattern.push_back(&sources[{pattern.operation, pattern.line.place}]);
    }
    job.meetings.ForEachOf(i, [&](const ranks::Attendance& each) {
      const ranks::Exchange& exchange = each.exchange;
      // Its wait is unknown, but it is surely no longer a transfer than on any other rank.
      const int64_t own_ns = each.meeting != nullptr && !each.wait_ns
                                 ? std::min(exchange.exposed_ns, each.meeting->shortest_ns)
                                 : exchange.exposed_ns - each.exposed_wait_ns;
      Source& source = *by_pattern[exchange.pattern];
      if (source.pattern == nullptr) source.pattern = &each.pattern;
      source.exposed_ns += own_ns;
      ++source.launches;
      if (own_ns > source.example_ns) {
        source.example = job.MomentOf(i, exchange.time);
        source.example_ns = own_ns;
      }
      source.sized += exchange.bytes != ranks::kUnknown ? 1 : 0;
      source.bytes += static_cast<double>(std::max<int64_t>(exchange.bytes, 0));
      total_ns += exchange.time.duration_ns();
      exposed_ns += own_ns;
      doubtful_ns += each.lacks_ranks ? own_ns : 0;
    });
  }
  if (exposed_ns == 0) return std::nullopt;
  const Source& most = std::ranges::max_element(sources, {}, [](const auto& each) {
                         return each.second.exposed_ns;
                       })->second;
  const Pattern& pattern = *most.pattern;
  const auto each_rank = [&](int64_t ns) { return DurationText(1.0 * ns / job.members().size()); };
  Finding finding{.rule = "exposed_communication",
                  .title = "Nothing hides the communication",
                  .saved_ns = exposed_ns,
                  .advice = AdviceOn(most),
                  .source = SourceOf(pattern.line),
                  .moment = most.example};
  for (const Traffic& each : job.traffic) finding.saved_ns -= ExposedSlowness(each);
  finding.evidence = absl::StrCat(
      "Communication took ", each_rank(total_ns), ", and for ", each_rank(exposed_ns), " (",
      ShareText(exposed_ns, total_ns), ") it transferred with no kernel computing beside it. ",
      most.exposed_ns == exposed_ns ? "All" : ShareText(most.exposed_ns, exposed_ns),
      " of that is ", pattern.operation == "Unknown" ? "unnamed collectives" : pattern.operation,
      pattern.line.place.empty() ? "" : " at ", pattern.line.place,
      pattern.is_backward ? " in the backward pass" : "",
      most.sized > 0 ? ", of " + BytesText(most.bytes / most.sized) + " on average." : ".",
      10 * doubtful_ns > exposed_ns ? " It includes any waits for ranks that are not in the traces."
                                    : "");
  if (computing_ns < total_ns) {
    absl::StrAppend(&finding.advice, " The kernels can hide ", each_rank(computing_ns), " of the ",
                    each_rank(total_ns),
                    " at most. The rest takes fewer bytes, a larger batch or faster links.");
  }
  return finding;
}

// The saving is the difference, for every rank: those outside the communicator wait for it too.
std::vector<Finding> SlowCommunicators(const Job& job) {
  std::map<std::optional<uint64_t>, std::vector<const Traffic*>> slow;
  for (const Traffic& each : job.traffic) {
    if (each.IsSurelySlow() != false) slow[each.pattern->communicator].push_back(&each);
  }
  std::vector<Finding> findings;
  for (const auto& [communicator, all] : slow) {
    const Traffic& most = **std::ranges::max_element(all, {}, &Traffic::slowness_ns);
    int64_t saved_ns = 0;
    for (const Traffic* each : all) saved_ns += ExposedSlowness(*each) / std::ssize(each->members);
    const std::vector<uint32_t> numbers = job.RanksOf(most.members);
    findings.push_back(
        {.rule = "slow_communicator",
         .title = "One communicator is slower than its like",
         .saved_ns = saved_ns * std::ssize(job.members()),
         .evidence = absl::StrCat(
             "On communicator ", ranks::CommunicatorName(communicator, most.pattern->process_group),
             numbers.empty() ? "" : ", of " + RanksText(numbers) + ",", " the transfer of one ",
             most.pattern->operation, " of ", BytesText(1.0 * most.bytes), " takes ",
             DurationText(most.transfer_of_one_ns()), ", against ",
             DurationText(*most.usual_transfer_ns), " on other communicators of that size."),
         .advice = "Check the links between those ranks (nvidia-smi nvlink -s, and the network's "
                   "error counters), and that they lie on their hosts as the other communicators' "
                   "ranks do. NCCL_DEBUG=INFO shows the paths that NCCL chose.",
         .source = SourceOf(most.pattern->line),
         .ranks = numbers,
         .moment = LastLaunchOf(job, most)});
    if (most.IsSurelySlow().has_value()) continue;
    Finding& unsure = findings.back();
    unsure.title = "A communicator is slow, or waits for a rank that has no trace";
    unsure.evidence += " A wait for one of its ranks that the traces lack would look the same.";
    unsure.advice = kReadAllRanks;
  }
  constexpr size_t kMostListed = 3;
  std::ranges::stable_sort(findings, std::greater(), &Finding::saved_ns);
  if (findings.size() <= kMostListed) return findings;
  absl::StrAppend(&findings[kMostListed - 1].evidence, " `stats -r nccl_sum` marks ",
                  findings.size() - kMostListed, " more.");
  findings.resize(kMostListed);
  return findings;
}

}  // namespace klt::viewer::diagnosis
