// Many copies that are nearly all fixed cost. One large copy would pay it once. The saving is their
// time and the idle time before each, less one copy of all the bytes.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestCopies = 20;
// More of the CPU's time before a copy is the program's own work, which would remain.
constexpr int64_t kCpuPerCopyNs = 20'000;

// A copy on the GPU, between kernels, is one more launch; a graph has no cost for each call.
bool IsAtFault(const Case& c, const Item& item) {
  if (!c.IsSmallCopy(item) || item.is_of_graph || !HasSize(c.TransferOf(item))) return false;
  return item.is_host_copy() || (item.id > 0 && c.IsSmallCopy(c.lane.items[item.id - 1]));
}

}  // namespace

std::optional<Claim> SmallCopies(Case& c) {
  int64_t count = 0;
  double bytes = 0;
  for (const Item& item : c.lane.copies) {
    if (!IsAtFault(c, item) || !c.lane.Counts(item)) continue;
    ++count;
    bytes += static_cast<double>(c.TransferOf(item).bytes);
    c.Blame(item, 1);
  }
  if (count < kFewestCopies) return std::nullopt;

  int64_t cost_ns = c.lane.breakdown.Of(Group::kBusy) -
                    c.lane.BusyWith([&](const Item& item) { return !IsAtFault(c, item); });
  for (const Gap& gap : c.lane.gaps) {
    if (c.lane.copies.Has(gap.next) && IsAtFault(c, c.lane.items[gap.next])) {
      cost_ns += c.Take(gap, gap.copy_ns + gap.sync_ns + std::min(gap.cpu_ns, kCpuPerCopyNs));
    }
  }
  const int64_t merged_ns = cost_ns / count + static_cast<int64_t>(bytes / c.pinned_bytes_per_ns());
  return Claim{.saved_ns = cost_ns - merged_ns,
               .evidence = absl::StrCat(
                   CountOf(count, "copy", "copies"), " of ", BytesText(bytes / count),
                   " on average held the GPU up for ", DurationText(cost_ns), ", or ",
                   DurationText(1.0 * cost_ns / count), " each. As one copy, their ",
                   BytesText(bytes), " would take about ", DurationText(merged_ns), "."),
               .advice =
                   "Gather the pieces in one pinned buffer and copy that, or use cudaMemcpy2D for "
                   "rows. Pass a few values as kernel arguments, and collect results on the GPU."};
}

}  // namespace klt::viewer::diagnosis
