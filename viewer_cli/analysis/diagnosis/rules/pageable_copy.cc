// Large copies of pageable memory, which the driver stages through a pinned buffer of its own. The
// saving is their time that nothing hides, beyond what pinned memory takes. Pinning itself is not
// counted.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/transfer_size.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {

std::optional<Claim> PageableCopy(Case& c) {
  const auto is_at_fault = [&](const Item& item) {
    return c.IsLargeHostCopy(item) && c.IsPageable(item) && HasSize(c.TransferOf(item));
  };
  int64_t count = 0;
  double bytes = 0;
  int64_t time_ns = 0;
  int64_t pinned_ns = 0;
  for (const Item& item : c.lane.copies) {
    if (!is_at_fault(item) || !c.lane.Counts(item)) continue;
    ++count;
    bytes += static_cast<double>(c.TransferOf(item).bytes);
    time_ns += item.time.duration_ns();
    pinned_ns += c.PinnedTime(item);
    c.Blame(item, item.time.duration_ns());
  }
  if (time_ns == 0) return std::nullopt;

  // Only time that nothing else on the GPU covers can be saved.
  const int64_t exposed_ns = c.lane.breakdown.Of(Group::kBusy) -
                             c.lane.BusyWith([&](const Item& item) { return !is_at_fault(item); });
  constexpr int64_t kPinnedCallNs = 10'000;
  int64_t staging_ns = 0;
  const auto has_fault_at = [&](uint32_t i) {
    return c.lane.copies.Has(i) && is_at_fault(c.lane.items[i]);
  };
  for (const Gap& gap : c.lane.gaps) {
    if (has_fault_at(gap.next - 1) || has_fault_at(gap.next)) {
      staging_ns += c.Take(gap, gap.copy_ns - kPinnedCallNs);
    }
  }
  const double slow_share = 1 - static_cast<double>(pinned_ns) / static_cast<double>(time_ns);
  return Claim{
      .saved_ns = static_cast<int64_t>(slow_share * static_cast<double>(exposed_ns)) + staging_ns,
      .evidence = absl::StrCat(CountOf(count, "copy", "copies"), " moved ", BytesText(bytes),
                               " of pageable memory in ", DurationText(time_ns + staging_ns),
                               ", at ", BytesText(1e9 * bytes / (time_ns + staging_ns)),
                               "/s. From pinned memory, at about ",
                               BytesText(1e9 * c.pinned_bytes_per_ns()), "/s, that would take ",
                               DurationText(pinned_ns), "."),
      .advice =
          "Allocate the host buffers with cudaMallocHost, or pin them with cudaHostRegister. "
          "Pinning costs as much as several pageable copies, "
          "which the estimate leaves out, so keep the buffers and reuse them."};
}

}  // namespace klt::viewer::diagnosis
