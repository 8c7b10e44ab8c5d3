// Waits that drain the GPU again and again. Without one, the CPU would be ahead by as long as it
// waited, and could hide that much of the idle time that follows.
#include <absl/strings/str_cat.h>

#include <map>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kFewestWaits = 5;

enum class Readback : uint8_t { kNone, kSmall, kLarge };

// By end. A copy to the host that returns after it has run waited for the work before it.
std::vector<HostCall> FindWaits(const Case& c) {
  std::vector<HostCall> waits;
  for (const HostCall& call : c.calls.OfProcess(c.lane.process)) {
    if (call.role == Role::kSync) waits.push_back(call);
  }
  for (const Item& item : c.lane.copies) {
    if (item.activity == Activity::kDownload && item.has_copy_call &&
        item.call_time.end_ns >= item.time.end_ns) {
      waits.push_back({item.call_time, item.call, Role::kCopy});
    }
  }
  std::sort(waits.begin(), waits.end(),
            [](const HostCall& a, const HostCall& b) { return a.time.end_ns < b.time.end_ns; });
  return waits;
}

Readback ReadbackIn(const Case& c, size_t first_item, size_t end_item) {
  Readback readback = Readback::kNone;
  for (size_t i = first_item; i < end_item; ++i) {
    if (!c.lane.copies.Has(i) || c.lane.items[i].activity != Activity::kDownload) continue;
    readback =
        std::max(readback, c.IsSmallCopy(c.lane.items[i]) ? Readback::kSmall : Readback::kLarge);
  }
  return readback;
}

struct Tally {
  int64_t drains = 0;
  int64_t readbacks = 0;
  int64_t saved_ns = 0;
  int64_t shared_ns = 0;  // With gpu_idle.
  std::map<uint32_t, int64_t> waited_ns_by_name{};
};

Tally Measure(Case& c) {
  const std::vector<HostCall> waits = FindWaits(c);
  Tally tally;
  auto wait = waits.begin();
  size_t first_item = 0;
  int64_t lead_ns = 0;
  Readback readback = Readback::kNone;
  for (const Gap& gap : c.lane.gaps) {
    const HostCall* longest = nullptr;
    for (; wait != waits.end() && wait->time.end_ns <= gap.time.end_ns; ++wait) {
      if (wait->time.end_ns < gap.time.start_ns) continue;  // Other work kept the GPU busy.
      if (longest == nullptr || wait->time.duration_ns() > longest->time.duration_ns()) {
        longest = &*wait;
      }
    }
    if (longest != nullptr) {
      readback = ReadbackIn(c, std::exchange(first_item, gap.next), gap.next);
      // The CPU has a use for a large result.
      const bool is_needed = readback == Readback::kLarge ||
                             (readback == Readback::kNone && c.lane.has_managed_memory);
      lead_ns = is_needed ? 0 : c.lane.LengthOf(longest->time);
      if (lead_ns == 0 || !c.lane.EndsInItem(gap)) continue;
      ++tally.drains;
      tally.readbacks += readback == Readback::kSmall ? 1 : 0;
      tally.waited_ns_by_name[c.trace.calls[longest->call].name] += lead_ns;
      c.Blame(longest->call, longest->time, std::min(lead_ns, gap.host_ns()));
    }
    if (!c.lane.EndsInItem(gap)) break;
    if (lead_ns == 0) continue;
    int64_t hidden_ns = 0;
    if (!gap.is_long()) {
      hidden_ns = c.Take(gap, std::min(lead_ns, gap.host_ns() - kLeastGapNs));
    } else if (readback == Readback::kNone && 2 * lead_ns > gap.host_ns()) {
      // Either fix would do, and the trace cannot tell which is open to the program.
      hidden_ns = std::min(lead_ns, gap.cpu_ns + gap.launch_ns);
      tally.shared_ns += hidden_ns;
    }
    tally.saved_ns += hidden_ns;
    lead_ns = gap.is_long() ? 0 : lead_ns - hidden_ns;
  }
  return tally;
}

}  // namespace

std::optional<Claim> NeedlessSync(Case& c) {
  const Tally tally = Measure(c);
  if (tally.drains < kFewestWaits) return std::nullopt;
  const uint32_t worst = Largest(tally.waited_ns_by_name).first;
  const bool reads = 2 * tally.readbacks > tally.drains;
  return Claim{
      .saved_ns = tally.saved_ns,
      .evidence = absl::StrCat(
          "The CPU let the GPU run dry ", CountOf(tally.drains, "time", "times"),
          tally.waited_ns_by_name.size() > 1 ? ", mostly in " : " in ", c.trace.texts[worst],
          reads ? ", to read a small result" : ", and copied no result back",
          ". The GPU then stood idle for ", DurationText(tally.saved_ns),
          " that queued work would have filled.",
          2 * tally.shared_ns > tally.saved_ns ? " gpu_idle counts the same time." : ""),
      .advice = reads
                    ? "Keep the value on the GPU, or read it only every few steps."
                    : "Remove the wait: a stream keeps its work in order, and cudaStreamWaitEvent "
                      "orders two streams. Wait only where the CPU reads a result."};
}

}  // namespace klt::viewer::diagnosis
