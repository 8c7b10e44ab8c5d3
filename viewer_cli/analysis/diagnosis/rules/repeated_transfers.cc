// Data that crosses the bus again and again, though it could stay on the GPU. A trace has no
// addresses, so sizes and times must tell. The saving is the time of all but the first such copies.
#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestRepeats = 3;
constexpr double kCpuBytesPerNs = 20;  // No CPU writes new data faster.
// Uploads that take this many times as long as all kernels cannot be worth their data.
constexpr int64_t kUploadsToKernels = 10;

struct Size {
  int64_t uploads = 0;
  int64_t downloads = 0;
  // Uploads that followed a download too soon to hold new data, and yet waited for it.
  int64_t returns = 0;
};

absl::flat_hash_map<uint64_t, Size> CountSizes(const Case& c) {
  absl::flat_hash_map<uint64_t, Size> sizes;
  int64_t downloaded_ns = INT64_MAX;
  int64_t copied_ns = 0;
  for (const Item& item : c.lane.copies) {
    if (!c.IsLargeHostCopy(item) || !HasSize(c.TransferOf(item)) || !c.lane.Counts(item)) continue;
    const uint64_t bytes = c.TransferOf(item).bytes;
    Size& size = sizes[bytes];
    if (item.activity == Activity::kDownload) {
      ++size.downloads;
      downloaded_ns = item.time.end_ns;
    } else {
      ++size.uploads;
      const double pause_ns = 1.0 * item.call_time.start_ns - 1.0 * copied_ns;
      const bool returns = item.has_call() && item.call_time.start_ns >= downloaded_ns &&
                           pause_ns < 1.0 * bytes / kCpuBytesPerNs;
      size.returns += returns && size.downloads > 0 ? 1 : 0;
    }
    copied_ns = std::max(item.time.end_ns, item.call_time.end_ns);
  }
  return sizes;
}

}  // namespace

std::optional<Claim> RepeatedTransfers(Case& c) {
  if (c.lane.shows_script() && c.trace.python_frames.size() > 1)
    return std::nullopt;  // It has lines.
  const absl::flat_hash_map<uint64_t, Size> sizes = CountSizes(c);
  const auto circles = [](const Size& size) {
    return size.returns >= kFewestRepeats && 2 * size.returns >= size.uploads;
  };
  const bool has_circle =
      std::ranges::any_of(sizes, [&](const auto& each) { return circles(each.second); });
  const auto is_upload = [](const Item& item) { return item.activity == Activity::kUpload; };
  const int64_t kernels_ns = c.lane.breakdown[Part::kKernels];
  if (!has_circle && (sizes.empty() || kernels_ns == 0 ||
                      c.lane.BusyWith(is_upload, c.lane.copies) < kUploadsToKernels * kernels_ns)) {
    return std::nullopt;
  }
  const auto repeats_of = [&](const Item& item) -> int64_t {
    const auto size = item.is_host_copy() ? sizes.find(c.TransferOf(item).bytes) : sizes.end();
    if (size == sizes.end()) return 0;
    const bool counts =
        has_circle ? circles(size->second) : is_upload(item) && size->second.uploads > 1;
    return !counts ? 0 : is_upload(item) ? size->second.uploads : size->second.downloads;
  };

  int64_t count = 0;
  double bytes = 0;
  double first_bytes = 0;
  for (const Item& item : c.lane.copies) {
    const int64_t repeats = repeats_of(item);
    if (repeats == 0 || !c.lane.Counts(item)) continue;
    ++count;
    bytes += static_cast<double>(c.TransferOf(item).bytes);
    first_bytes += 1.0 * c.TransferOf(item).bytes / repeats;
    c.Blame(item, item.time.duration_ns());
  }
  if (count == 0 || bytes < kFewestRepeats * first_bytes) return std::nullopt;
  int64_t cost_ns = c.lane.breakdown.Of(Group::kBusy) -
                    c.lane.BusyWith([&](const Item& item) { return repeats_of(item) == 0; });
  // Left for pageable_copy to take too, since either fix would save it.
  for (const Gap& gap : c.lane.gaps) {
    if (c.lane.copies.Has(gap.next) && repeats_of(c.lane.items[gap.next]) > 0)
      cost_ns += gap.copy_ns;
  }
  c.has_repeated_transfers = true;
  return Claim{
      .saved_ns = static_cast<int64_t>(cost_ns * (1 - first_bytes / bytes)),
      .evidence = absl::StrCat(
          CountOf(count, "copy", "copies"), " moved ", BytesText(bytes), " in ",
          DurationText(cost_ns), ", beside ", DurationText(kernels_ns), " of kernels. ",
          has_circle ? "Data of the same size comes back from the GPU and goes there again, too "
                       "soon for the CPU to have changed it all."
                     : "They are uploads of the same few sizes, again and again."),
      .advice =
          has_circle
              ? "If it is the same data, keep it on the GPU: copy it in before the loop, and out "
                "after it. In OpenMP or OpenACC, put a data region around the loop."
              : "If it is the same data, such as weights that are offloaded to the CPU, upload it "
                "once and keep it on the GPU. If it does not fit, store it in a narrower type, or "
                "do more with each piece while it is there, as with a larger batch."};
}

}  // namespace klt::viewer::diagnosis
