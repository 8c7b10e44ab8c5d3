// Functions of the CPU that the program put into a stream, and that the GPU waits for. The saving
// is the time in which they ran and the GPU had no other work.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {

std::optional<Claim> HostFunction(Case& c) {
  const int64_t idle_ns = c.lane.breakdown[Part::kHostFunctions];
  if (idle_ns == 0) return std::nullopt;
  int64_t count = 0;
  int64_t time_ns = 0;
  for (const Slice& slice : c.lane.slices) {
    if (c.trace.tracks[slice.track].use != TrackUse::kHost) continue;
    const int64_t own_ns = c.lane.LengthOf(slice.time);
    if (own_ns == 0) continue;
    ++count;
    time_ns += own_ns;
    c.Blame(c.trace.links().Find(c.trace.KeyOf(slice)), slice.time, own_ns);
  }
  // A runtime such as XLA has short ones of its own, which only tell it that work has ended.
  constexpr int64_t kShortestNs = 30'000;
  if (time_ns < kShortestNs * count) return std::nullopt;
  return Claim{
      .saved_ns = idle_ns,
      .evidence =
          absl::StrCat(CountOf(count, "host function", "host functions"), " of ",
                       DurationText(1.0 * time_ns / count),
                       " on average held up a stream. The GPU had no other work for ",
                       DurationText(idle_ns), " of their time, which is ",
                       ShareText(idle_ns, c.lane.breakdown.working_ns()), " of the working time."),
      .advice =
          "Later work in a stream waits for its host function. Let the function only wake a thread "
          "of your own, or put it in a second stream that waits for an event of the first."};
}

}  // namespace klt::viewer::diagnosis
