// input_pipeline: the loop waits for a data loader. The fix has every batch ready in time. Workers
// that are busy for a part of each step also set a limit that a faster step would run into.
#include <absl/strings/str_cat.h>

#include <cmath>

#include "proto/slice_kinds.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// Taking a batch that is ready costs less than this.
constexpr int64_t kWaitNs = 1'000'000;

struct Workers {
  double count = 0;  // At a time.
  Culprit busy;
  bool are_restarted = false;
  int64_t blocked_ns = 0;  // Of the busy time.
};

Workers FindWorkers(const Script& script) {
  const Model& model = script.model;
  const IntervalSet& time = script.schedule.time();
  Workers workers{.busy = Culprit(script)};
  std::map<uint32_t, Interval> lives;  // By track.
  for (const Slice& slice : model.slices) {
    const Track& track = model.tracks[slice.track];
    if (track.process != script.lane.process || model.texts[track.kind] != slice::kWorkerState)
      continue;
    lives.try_emplace(slice.track, slice.time).first->second.end_ns = slice.time.end_ns;
    const bool is_blocked = model.texts[slice.name] == slice::kBlocked;
    if (is_blocked && !script.Has(slice.python_stack, kFetches)) continue;
    const int64_t ns = time.LengthIn(slice.time);
    workers.busy.Add(slice.python_stack, ns);
    if (is_blocked) workers.blocked_ns += ns;
  }
  std::vector<Interval> times;
  int64_t alive_ns = 0;
  for (const auto& [track, life] : lives) {
    times.push_back(life);
    alive_ns += time.LengthIn(life);
  }
  const int64_t any_ns = Intersection(IntervalSet(std::move(times)), time).length();
  workers.count = any_ns > 0 ? 1.0 * alive_ns / any_ns : 0;
  workers.are_restarted = 1.0 * lives.size() > 1.5 * workers.count;
  return workers;
}

// Whether most of what the loop uploads outside the model is pinned.
bool PinsBatches(const Script& script) {
  double pinned_bytes = 0;
  double bytes = 0;
  for (const Job& job : script.jobs()) {
    if (job.item.activity != Activity::kUpload || script.Has(job.stack, kCallsModule)) continue;
    const Transfer& transfer = script.model.transfers[job.item.detail];
    bytes += static_cast<double>(transfer.bytes);
    if (transfer.source == MemoryKind::kPinned) pinned_bytes += static_cast<double>(transfer.bytes);
  }
  return 2 * pinned_bytes > bytes;
}

// Names the line that prepares data most of the time, unless that is only the loop's own.
std::string HottestText(const Script& script, const Culprit& fetching, Suspect& suspect) {
  const uint32_t stack = fetching.stack();
  const uint32_t line = fetching.line();
  if (stack == 0) return "";
  // A forked worker's stack starts with that of the script.
  const bool is_own = script.Has(line, kFetches);
  if (is_own) suspect.related.push_back(line);
  return absl::StrCat(" ", ShareText(std::llround(1000 * fetching.share_of_line()), 1000),
                      " of that time is ", is_own ? "at " : "in library code, mostly at ",
                      PythonLabel(script.model, is_own ? line : stack), ".");
}

void DescribeWorkers(const Script& script, const Workers& workers, const std::string& time,
                     int64_t waiting_ns, Suspect& suspect) {
  const int64_t all_ns = script.schedule.time().length();
  const int64_t busy_ns = workers.busy.total_ns();
  const int64_t count = std::llround(workers.count);
  suspect.evidence =
      absl::StrCat("The loop waited ", time, " for the DataLoader. Its ",
                   count == 1 ? "one worker was" : absl::StrCat(count, " workers were"), " busy ",
                   ShareText(std::llround(busy_ns / workers.count), all_ns), " of the time, for ",
                   script.TimeText(busy_ns), count > 1 ? " in all." : ".",
                   HottestText(script, workers.busy, suspect));
  const bool is_busy = 2.0 * busy_ns / workers.count > 1.0 * waiting_ns;
  suspect.advice =
      !is_busy ? "The workers are mostly idle, so the time goes on handing batches over or on the "
                 "start of each epoch. Send fewer and smaller tensors, such as uint8 images, and "
                 "pass persistent_workers=True."
      : 2 * workers.blocked_ns > busy_ns
          ? "The workers mostly wait, as for a disk. Raise num_workers, or keep the data in "
            "memory."
          : absl::StrCat(
                "Make that code faster, or do its work once before the loop. Or raise "
                "num_workers above ",
                count, ".");
  if (is_busy && workers.are_restarted) {
    suspect.advice +=
        " Pass persistent_workers=True, so that they do not start anew for each epoch.";
  }
}

}  // namespace

void FindInputPipeline(Script& script, Suspects& suspects) {
  Suspect suspect{.rule = "input_pipeline", .title = "The GPU waits for data"};
  Culprit loop(script);
  Culprit fetching(script);
  int64_t waiting_ns = 0;
  int64_t starting_ns = 0;
  bool is_sampled = false;
  std::map<uint32_t, int64_t> waits_ns;  // By op.
  for (Stretch& stretch : script.stretches) {
    if ((stretch.traits & kLoadsData) == 0 || stretch.ns == 0) continue;
    uint32_t caller = stretch.stack;
    while (script.Has(caller, kLoadsData)) caller = script.model.python_frames[caller].caller;
    loop.Add(caller, stretch.ns);
    is_sampled = is_sampled || stretch.state != HostState::kUnknown;
    if ((stretch.traits & kStartsWorkers) != 0) {
      starting_ns += stretch.ns;
    } else if ((stretch.traits & kAwaitsWorkers) != 0) {
      waiting_ns += stretch.ns;
      waits_ns[stretch.op] += stretch.ns;
    } else if ((stretch.traits & kFetches) != 0) {
      fetching.Add(stretch.stack, stretch.ns);
    }
    script.Claim(stretch, suspect);
  }
  // A wrapper such as tqdm frees the last batch, and the iterator, outside the loader's own code.
  const uint32_t head = loop.line();
  const bool is_for = script.sources.LineOf(head).text.starts_with("for ");
  for (Stretch& stretch : script.stretches) {
    if (is_for && script.LineOf(script.SiteOf(stretch.stack).own) == script.LineOf(head)) {
      script.Claim(stretch, suspect);
    }
  }
  const Workers workers = FindWorkers(script);
  const int64_t all_ns = script.schedule.time().length();
  const auto waits =
      std::ranges::count_if(waits_ns, [](const auto& each) { return each.second > kWaitNs; });
  if (workers.count > 0) {
    script.schedule.SetWorkersTime(std::llround(workers.busy.total_ns() / workers.count));
  } else if (script.steps > 0 && 2.0 * waits > script.steps && waiting_ns > all_ns / 20) {
    script.schedule.SetWorkersTime(all_ns);
  }
  if (loop.total_ns() == 0 && workers.busy.total_ns() == 0) return;

  suspect.change.speeds_up_workers = true;
  suspect.source = loop.line() != 0 ? loop.line() : workers.busy.line();
  // Without samples, the line is that of the next launch.
  const std::string time = script.TimeText(loop.total_ns()) +
                           (is_sampled || loop.line() == 0 ? "" : ", before this line,");
  if (2 * starting_ns > loop.total_ns() && starting_ns > kWaitNs) {
    suspect.evidence = absl::StrCat("The loop spent ", time,
                                    " in the DataLoader, mostly on "
                                    "starting and ending its workers for each epoch.");
    suspect.advice = "Pass persistent_workers=True, and create the DataLoader only once.";
  } else if (workers.count > 0) {
    DescribeWorkers(script, workers, time, waiting_ns, suspect);
  } else if (waiting_ns > fetching.total_ns()) {
    suspect.evidence = absl::StrCat("The loop waited ", time, " for the DataLoader's workers.");
    suspect.advice = "Raise num_workers, or make the data set and the collate function faster.";
  } else {
    script.lacks_workers = loop.total_ns() > all_ns / 10;
    suspect.evidence =
        absl::StrCat("The data loader has no workers, so the loop itself spent ", time,
                     " on preparing batches.", HottestText(script, fetching, suspect));
    suspect.advice = script.Pick(
        PinsBatches(script)
            ? "Give the DataLoader workers, as in num_workers=8."
            : "Give the DataLoader workers, as in num_workers=8, and pass pin_memory=True.",
        "Prepare batches ahead in other processes, and prefetch them with jax.device_put.",
        "Prepare batches ahead in other processes.");
  }
  suspects.push_back(std::move(suspect));
}

}  // namespace klt::viewer::diagnosis
