// Copies that take turns with kernels, though the GPU can do both at once. The
// saving is what a pipeline would hide. That is too low if the chunks' kernels also overlap each
// other.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// A pipeline of this many chunks hides all but one chunk's worth.
constexpr int64_t kChunks = 8;

bool IsKernel(const Item& item) { return item.activity == Activity::kKernel; }

int64_t Pipelined(int64_t hideable_ns) { return hideable_ns - hideable_ns / kChunks; }

// One upload, a long loop and one download: the loop's kernels most likely need all of the data.
bool IsOneLongComputation(const Case& c) {
  constexpr int kFewestTurns = 3;
  constexpr int kMostKernels = 16;
  int64_t turns = 0;
  int64_t kernels = 0;
  bool has_copied = false;
  for (const Item& item : c.lane.items) {
    has_copied = has_copied || c.IsLargeHostCopy(item);
    if (!IsKernel(item)) continue;
    ++kernels;
    if (std::exchange(has_copied, false)) ++turns;
  }
  return turns < kFewestTurns && kernels > kMostKernels;
}

struct Direction {
  int64_t busy_ns = 0;
  int64_t pinned_ns = 0;  // The rest is pageable_copy's to claim.
};

Direction Measure(Case& c, Activity activity) {
  const auto selects = [&](const Item& item) {
    return item.activity == activity && !c.IsSmallCopy(item);
  };
  double time_ns = 0;
  double pinned_ns = 0;
  for (const Item& item : c.lane.copies) {
    if (!selects(item) || !c.lane.Counts(item)) continue;
    time_ns += static_cast<double>(item.time.duration_ns());
    pinned_ns += static_cast<double>(c.PinnedTime(item));
    c.Blame(item, item.time.duration_ns());
  }
  const int64_t busy_ns = c.lane.BusyWith(selects, c.lane.copies);
  return {busy_ns, time_ns > 0 ? static_cast<int64_t>(busy_ns * pinned_ns / time_ns) : 0};
}

}  // namespace

std::optional<Claim> NoOverlap(Case& c) {
  const int64_t kernels_ns = c.lane.breakdown[Part::kKernels];
  if (kernels_ns == 0 || c.has_repeated_transfers || IsOneLongComputation(c)) return std::nullopt;
  const Direction up = Measure(c, Activity::kUpload);
  const Direction down = Measure(c, Activity::kDownload);
  const int64_t overlapped_ns =
      kernels_ns + up.busy_ns + down.busy_ns -
      c.lane.BusyWith([&](const Item& item) { return IsKernel(item) || c.IsLargeHostCopy(item); });
  // The two directions have an engine each, but slow each other down.
  const int64_t duplex_ns =
      std::max(up.pinned_ns, down.pinned_ns) + std::min(up.pinned_ns, down.pinned_ns) / 2;
  const int64_t hideable_ns =
      kernels_ns + up.pinned_ns + down.pinned_ns - std::max(kernels_ns, duplex_ns);
  if (2 * overlapped_ns >= hideable_ns) return std::nullopt;
  return Claim{
      .saved_ns = Pipelined(hideable_ns) - overlapped_ns,
      .evidence = absl::StrCat(
          "Copies to the GPU (", DurationText(up.busy_ns), "), kernels (", DurationText(kernels_ns),
          ") and copies back (", DurationText(down.busy_ns), ") ",
          overlapped_ns == 0 ? "never overlap."
                             : absl::StrCat("overlap for only ", DurationText(overlapped_ns), ".")),
      .advice =
          c.lane.framework.kind == Framework::kPyTorch
              ? "Copy the next batch while this one is computed: from pinned memory, with "
                "non_blocking=True, on a torch.cuda.Stream of its own."
              : "If the data splits into independent chunks, give them to three or four streams in "
                "turn, with cudaMemcpyAsync and pinned memory, so that one chunk is copied while "
                "another is computed. Keep them off the default stream."};
}

}  // namespace klt::viewer::diagnosis
