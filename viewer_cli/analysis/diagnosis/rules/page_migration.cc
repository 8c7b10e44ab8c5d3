// Managed memory that moves on page faults, a few pages at a time. The saving is the time of the
// bursts of such moves, in kernels or in the CPU's gaps, beyond what a prefetch would take. The CPU
// must map the pages that come back, and work on them, with a prefetch too.
#include <absl/strings/str_cat.h>

#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/arguments.h"
#include "viewer_cli/model/slices.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// The driver takes up to this long to handle the faults between two moves.
constexpr int64_t kFaultNs = 300'000;

bool WasAskedFor(const Trace& trace, const Slice& slice) {
  const std::vector<Argument> arguments = trace.ArgumentsOf(slice.arguments);
  const Argument* cause = FindArgument(arguments, slice::kCause);
  return cause != nullptr && cause->text == slice::kMigrationCauses[1];
}

// The pauses between the CPU's faults grow with the pages that came, so the short ones show what a
// fault itself takes.
int64_t CpuFaultNs(const std::vector<Interval>& moves) {
  constexpr int64_t kLeastFaultNs = 2'000;  // One fault may move several pieces.
  std::vector<int64_t> pauses_ns;
  for (size_t i = 1; i < moves.size(); ++i) {
    const int64_t pause_ns = moves[i].start_ns - moves[i - 1].end_ns;
    if (pause_ns > kLeastFaultNs && pause_ns < kFaultNs) pauses_ns.push_back(pause_ns);
  }
  std::ranges::sort(pauses_ns);
  return pauses_ns.empty() ? kFaultNs : pauses_ns[pauses_ns.size() / 4];
}

// The moves, each with up to `fault_ns` of the short pause before it.
std::vector<Interval> BurstsOf(const std::vector<Interval>& moves, int64_t fault_ns) {
  std::vector<Interval> bursts;
  for (Interval move : moves) {
    const int64_t pause_ns = bursts.empty() ? kFaultNs : move.start_ns - bursts.back().end_ns;
    if (pause_ns < kFaultNs) move.start_ns -= std::clamp<int64_t>(pause_ns, 0, fault_ns);
    AppendMerged(move, bursts);
  }
  return bursts;
}

}  // namespace

std::optional<Claim> PageMigration(Case& c) {
  std::vector<Interval> moves_up;
  std::vector<Interval> moves_down;
  double bytes_up = 0;
  double bytes_down = 0;
  for (const Slice& slice : c.lane.slices) {
    if (!IsMigration(c.trace, slice) || c.lane.LengthOf(slice.time) == 0 ||
        WasAskedFor(c.trace, slice)) {
      continue;
    }
    const bool is_down = c.trace.texts[slice.name] == slice::kMigrationNames[1];
    (is_down ? bytes_down : bytes_up) += static_cast<double>(BytesOf(c.trace, slice).value_or(0));
    (is_down ? moves_down : moves_up).push_back(slice.time);
  }
  const size_t count = moves_up.size() + moves_down.size();
  if (count == 0) return std::nullopt;
  const auto bursts_with = [&](int64_t cpu_fault_ns) {
    std::vector<Interval> times = BurstsOf(moves_up, kFaultNs);
    std::ranges::copy(BurstsOf(moves_down, cpu_fault_ns), std::back_inserter(times));
    return Intersection(IntervalSet(std::move(times)), c.lane.wall);
  };
  const IntervalSet bursts = bursts_with(CpuFaultNs(moves_down));
  const IntervalSet with_mapping = bursts_with(kFaultNs);

  int64_t in_kernels_ns = 0;
  int64_t covered_ns = INT64_MIN;
  for (const Item& item : c.lane.items) {
    if (!item.is_kernel()) continue;
    const int64_t own_ns =
        bursts.LengthIn({std::max(covered_ns, item.time.start_ns), item.time.end_ns});
    covered_ns = std::max(covered_ns, item.time.end_ns);
    in_kernels_ns += own_ns;
    if (own_ns > 0) c.Blame(item, own_ns);
  }
  int64_t in_gaps_ns = 0;
  for (const Gap& gap : c.lane.gaps) {
    in_gaps_ns += bursts.LengthIn(gap.time);
    c.Take(gap, with_mapping.LengthIn(gap.time));
  }
  const auto prefetch_ns = static_cast<int64_t>((bytes_up + bytes_down) / c.pinned_bytes_per_ns());
  return Claim{
      .saved_ns = in_kernels_ns + in_gaps_ns - prefetch_ns,
      .evidence = absl::StrCat("Page faults moved ", BytesText(bytes_up),
                               " of managed memory to the GPU and ", BytesText(bytes_down),
                               " back, in ", CountOf(count, "piece", "pieces"),
                               ". Kernels waited for that during ", DurationText(in_kernels_ns),
                               ", and the CPU during ", DurationText(in_gaps_ns),
                               ". In large pieces it would take ", DurationText(prefetch_ns), "."),
      .advice = absl::StrCat(
          "Call cudaMemPrefetchAsync on the data before the kernel",
          bytes_down > 0 ? ", and back to the CPU before the CPU touches it. Better still, do the "
                           "CPU's part in a kernel, so that the data stays on the GPU."
                         : " that first touches it."),
      .example =
          in_kernels_ns > 0 || bursts.intervals().empty()
              ? std::nullopt
              : std::optional(std::ranges::max(bursts.intervals(), {}, &Interval::duration_ns))};
}

}  // namespace klt::viewer::diagnosis
