// The lines that copy between the CPU and the GPU, or wait for the GPU. Each line gets one of
// repeated_transfers, pageable_copy, small_copies and needless_sync, and every fix drops its waits.
#include <absl/strings/str_cat.h>

#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/constant_uploads.h"
#include "viewer_cli/analysis/diagnosis/script/transfer_lines.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

class Judge {
 public:
  explicit Judge(Script& script)
      : script_(script), pinned_rate_(PinnedRateOf(script.model, script.lane)) {}

  Suspect RoundTrip(TransferLine& line) {
    Suspect suspect = Start(line, "repeated_transfers", "Data goes to the CPU and comes back");
    TransferLine& back = *line.returns_at;
    Drop(line, suspect);
    if (&back != &line) {
      Drop(back, suspect);
      suspect.related = {back.culprit.line()};
    }
    const int64_t cpu_ns = ClaimLeads(line.between, suspect);
    suspect.evidence = absl::StrCat(
        "This line waits for the GPU and copies ", BytesText(line.down.bytes / line.down.count),
        " to the CPU, ", script_.TimesText(line.down.count), line.culprit.WhereText(),
        ". The CPU works for ", script_.TimeText(cpu_ns), ", and uploads the result.");
    suspect.advice = absl::StrCat("Do that work on the GPU",
                                  script_.Pick(", with torch in place of NumPy.",
                                               ", with jax.numpy in place of NumPy.", "."));
    return suspect;
  }

  // The data may only stand in for batches that do change, so the line gets its other rule too.
  std::optional<Suspect> ConstantUpload(TransferLine& line) {
    const uint32_t stack = line.culprit.stack();
    if (!line.up.are_large() || script_.Has(stack, kCallsModule | kMovesModule) ||
        !IsConstant(stack)) {
      return std::nullopt;
    }
    Suspect suspect = RepeatedUpload(line);
    suspect.evidence += " The loop does not mention the data elsewhere.";
    suspect.advice = "If it does not change, move it to the GPU once, before the loop.";
    return suspect;
  }

  std::optional<Suspect> Of(TransferLine& line) {
    const uint32_t stack = line.culprit.stack();
    const PythonSite& site = script_.SiteOf(stack);
    const bool is_in_model = script_.Has(stack, kCallsModule | kMovesModule);
    const double uploads = script_.PerStep(line.up.count);
    if (line.up.are_large() && line.up.bytes >= line.down.bytes) {
      const bool repeats = script_.Has(stack, kMovesModule) ||
                           (is_in_model && (uploads > 1.5 || site.module != site.outermost_module ||
                                            IsConstant(stack)));
      const uint32_t code = script_.CodeOf(stack);
      const bool is_input =
          UploadsArgument(script_.sources.FileOf(code), script_.LineOf(code).second);
      if (repeats && !is_input) return RepeatedUpload(line);
      if (line.up.are_pageable()) return PageableUpload(line);
    }
    if (line.down.are_large() && line.down.are_pageable()) return PageableDownload(line);
    if (!line.up.are_large() && line.up.count > line.down.count && !is_in_model &&
        IsMany(line.up.count)) {
      return SmallUploads(line);
    }
    return line.waits > 0 ? std::optional(Waits(line)) : std::nullopt;
  }

 private:
  bool IsMany(int64_t count) const {
    return script_.PerStep(count) >= (script_.steps > 0 ? kManyInAStep : 10 * kManyInAStep);
  }

  bool IsConstant(uint32_t stack) {
    const uint32_t frame = script_.CodeOf(stack);
    return UploadsConstant(script_.sources.FileOf(frame), script_.LineOf(frame).second);
  }

  // Whether the script reads a clock right after the line.
  bool IsForTiming(uint32_t frame) {
    constexpr size_t kFollowingLines = 2;
    const std::span<const std::string> lines = script_.sources.FileOf(frame);
    const size_t first = script_.LineOf(frame).second - 1;
    for (size_t i = first; i <= first + kFollowingLines && i < lines.size(); ++i) {
      if (lines[i].find("time(") != std::string::npos ||
          lines[i].find("perf_counter") != std::string::npos)
        return true;
    }
    return false;
  }

  static Suspect Start(TransferLine& line, const char* rule, const char* title) {
    return {.rule = rule, .title = title, .source = line.culprit.line()};
  }

  // Its copies are gone, or if `pins`, as fast as from pinned memory.
  void Drop(TransferLine& line, Suspect& suspect, bool pins = false) {
    line.is_reported = true;
    for (const uint32_t i : line.transfers) {
      const Op& op = script_.ops()[i];
      const Item* copy = HostCopyOf(script_, op);
      const double bytes = copy != nullptr ? 1.0 * script_.model.transfers[copy->detail].bytes : 0;
      const auto left_ns = static_cast<int64_t>(pins ? bytes / pinned_rate_ : 0);
      script_.ClaimWait(i, std::max<int64_t>(op.gpu_ns - left_ns, 0), suspect);
    }
  }

  // The loop around the line is gone too, with the launches of each of its rounds.
  void DropLoop(TransferLine& line, Suspect& suspect) {
    line.is_reported = true;
    for (const uint32_t i : line.transfers) script_.Claim(i, 1, 1, suspect);
    if (line.launches.size() > 4 * line.transfers.size() || suspect.source == 0) return;
    for (const uint32_t i : line.launches) {
      if (script_.SiteOf(script_.ops()[i].stack).is_backward()) continue;
      script_.Claim(i, 1, 0, suspect);
    }
  }

  int64_t ClaimLeads(const std::vector<uint32_t>& ops, Suspect& suspect, uint32_t only_line = 0) {
    int64_t ns = 0;
    for (const uint32_t op : ops) {
      for (Stretch& stretch : std::ranges::equal_range(script_.stretches, op, {}, &Stretch::op)) {
        const uint32_t line = script_.SiteOf(stretch.stack).line();
        if (only_line != 0 && script_.FunctionOf(line) != script_.FunctionOf(only_line)) continue;
        ns += stretch.ns;
        script_.Claim(stretch, suspect);
      }
    }
    return ns;
  }

  std::string CopiesText(const TransferLine& line, const HostCopies& copies,
                         const char* what) const {
    return absl::StrCat(line.culprit.line() != 0 ? "This line " : "The program ", what, " ",
                        BytesText(copies.bytes / copies.count), " ",
                        script_.TimesText(copies.count), line.culprit.WhereText());
  }

  std::string RatesText(const HostCopies& copies) const {
    return absl::StrCat(" The memory is pageable, so that takes ", script_.TimeText(copies.time_ns),
                        " where pinned memory would take ",
                        DurationText(script_.PerStep(copies.bytes / pinned_rate_)),
                        ", and the CPU waits for the GPU each time.");
  }

  Suspect RepeatedUpload(TransferLine& line) {
    Suspect suspect =
        Start(line, "repeated_transfers", "The same data is uploaded again and again");
    Drop(line, suspect);
    const int64_t cpu_ns = ClaimLeads(line.transfers, suspect, suspect.source);
    suspect.evidence = absl::StrCat(
        CopiesText(line, line.up, "uploads"), ". The copies take ",
        script_.TimeText(line.up.time_ns), line.waits > 0 ? ", and each waits for the GPU." : ".",
        cpu_ns > line.up.time_ns
            ? absl::StrCat(" The CPU takes ", script_.TimeText(cpu_ns), " to prepare them.")
            : "");
    suspect.advice = script_.Has(line.culprit.stack(), kMovesModule)
                         ? "Move the model to the GPU once, before the loop."
                         : "If it is the same in every call, build it once and pass it to "
                           "register_buffer, or create it with device=x.device.";
    return suspect;
  }

  Suspect PageableUpload(TransferLine& line) {
    Suspect suspect = Start(line, "pageable_copy", "Copies use pageable memory");
    Drop(line, suspect, /*pins=*/true);
    // Pinning a batch is a copy on the CPU, just as the driver's staging is.
    for (Change::Edit& edit : suspect.change.edits) {
      if (script_.lacks_workers) edit.pinning_ns = script_.ops()[edit.op].gpu_ns;
    }
    for (TransferLine* other : line.neighbours) {
      if (other->is_reported || other->down.count > 0 || other->up.count > 2 * line.up.count ||
          script_.Has(other->culprit.stack(), kCallsModule)) {
        continue;
      }
      Drop(*other, suspect, /*pins=*/true);
      suspect.related.push_back(other->culprit.line());
    }
    suspect.evidence = absl::StrCat(CopiesText(line, line.up, "uploads"), ".", RatesText(line.up));
    suspect.advice = absl::StrCat(
        script_.Pick("Pass pin_memory=True to the DataLoader, or pin the tensor once, and copy it "
                     "with non_blocking=True.",
                     "Start the upload a step ahead with jax.device_put.",
                     "Copy from a pinned buffer that you keep, without waiting."),
        " If the data is the same in every step, move it to the GPU before the loop.");
    return suspect;
  }

  Suspect PageableDownload(TransferLine& line) {
    Suspect suspect = Start(line, "pageable_copy", "A large result goes to pageable memory");
    Drop(line, suspect, /*pins=*/true);
    // What the line goes on to do with the result is a part of it.
    for (Stretch& stretch : script_.stretches) {
      if (suspect.source != 0 &&
          script_.LineOf(script_.CodeOf(stretch.stack)) == script_.LineOf(suspect.source) &&
          line.launches.size() <= 2 * line.transfers.size()) {
        script_.Claim(stretch, suspect);
      }
    }
    suspect.evidence =
        absl::StrCat(CopiesText(line, line.down, "downloads"), ".", RatesText(line.down));
    suspect.advice = absl::StrCat(
        "Reduce the result on the GPU, as with argmax or sum, and read only that, after the loop. "
        "If you need it all, copy it into a pinned buffer",
        script_.Pick(" with non_blocking=True.", ".", "."));
    return suspect;
  }

  Suspect SmallUploads(TransferLine& line) {
    Suspect suspect = Start(line, "small_copies", "Data moves in many small copies");
    DropLoop(line, suspect);
    suspect.evidence = absl::StrCat(CopiesText(line, line.up, "uploads"),
                                    line.waits > 0 ? ", and waits for the GPU each time." : ".");
    suspect.advice =
        absl::StrCat("Join the pieces on the CPU",
                     script_.Pick(", as with torch.stack,", ", as with np.stack,", ","),
                     " and upload them in one copy.");
    return suspect;
  }

  Suspect Waits(TransferLine& line) {
    Suspect suspect = Start(line, "needless_sync", "The CPU waits for the GPU too often");
    const uint32_t stack = line.culprit.stack();
    if (IsMany(line.waits)) {
      DropLoop(line, suspect);
    } else {
      Drop(line, suspect, /*pins=*/true);
      // A wait in a library is hard to avoid, and one that times each step is meant.
      const bool times_steps = line.up.count + line.down.count == 0 &&
                               script_.PerStep(line.waits) < 2.5 && IsForTiming(suspect.source);
      const bool is_own_read = line.down.count > 0 && script_.SiteOf(stack).library == 0;
      suspect.least_share = is_own_read ? 0.02 : times_steps ? 0.15 : 0.05;
    }
    // DistributedDataParallel times its first ten steps with events, and the user cannot stop that.
    const std::string& file = script_.model.texts[script_.model.python_frames[stack].file];
    if (line.up.count + line.down.count == 0 && file.ends_with("nn/parallel/distributed.py")) {
      suspect.change = {};
    }
    const bool reads = 2 * line.down.count > line.waits;
    const bool uploads = !reads && 2 * line.up.count > line.waits;
    suspect.evidence = absl::StrCat(
        suspect.source != 0 ? "This line" : "The CPU", " waits for the GPU ",
        script_.TimesText(line.waits), line.culprit.WhereText(),
        reads     ? absl::StrCat(", to read ", BytesText(line.down.bytes / line.down.count))
        : uploads ? absl::StrCat(", to upload ", BytesText(line.up.bytes / line.up.count))
                  : ", and copies nothing",
        ". The GPU then has no work until the CPU has caught up.");
    suspect.advice = AdviceOnWaits(line, stack, reads, uploads);
    return suspect;
  }

  const char* AdviceOnWaits(const TransferLine& line, uint32_t stack, bool reads,
                            bool uploads) const {
    const PythonSite& site = script_.SiteOf(stack);
    if (script_.Has(stack, kScalesGradients)) {
      return "GradScaler checks for overflows on the CPU. Give the optimizer fused=True, which "
             "checks on the GPU, or train in bfloat16 without a scaler.";
    }
    if (site.own != 0 && site.library != 0 && uploads && !script_.Has(stack, kCallsModule)) {
      return "If this is a batch, give the DataLoader pin_memory=True, so that its copy need not "
             "wait.";
    }
    if (site.own != 0 && site.library != 0) {
      return "The wait is in the library's code. See whether an option of it avoids that line, "
             "such as one for logging, for a check of values or for a static cache.";
    }
    if (uploads && line.up.are_large()) return "Copy it with non_blocking=True.";
    if (uploads) {
      return script_.Pick(
          "Create the tensor on the GPU once, before the loop, or pass a plain Python number. Copy "
          "a batch from pinned memory, with non_blocking=True.",
          "Create the array once, before the loop.", "Create the array once, before the loop.");
    }
    if (!reads) {
      return "Remove the wait: the GPU keeps its work in order without it. To time a step, use "
             "CUDA events, and read them later.";
    }
    if (IsMany(line.waits) && !script_.Has(stack, kCallsModule)) {
      return script_.Pick(
          "Compute on whole tensors on the GPU, joined with torch.stack if need be, and read the "
          "result once.",
          "Compute on whole arrays under jax.jit, and read the result once.",
          "Compute on whole arrays on the GPU, and read the result once.");
    }
    return script_.Pick(
        "Keep the value on the GPU, and read it only every so many steps. A tensor is read by "
        ".item(), .cpu(), .tolist(), print and if, and by nonzero or a mask as an index, for which "
        "torch.where can stand.",
        "Keep the value on the GPU, and read it only every so many steps. An array is read by "
        "float(), np.asarray(), print and if.",
        "Keep the value on the GPU, and read it only every so many steps.");
  }

  Script& script_;
  double pinned_rate_;
};

void FindBlockingLaunches(Script& script, Suspects& suspects) {
  Suspect suspect{
      .rule = "needless_sync",
      .title = "Every launch waits for its kernel",
      .evidence = "CUDA_LAUNCH_BLOCKING=1 is set, so the CPU never gets ahead of the GPU.",
      .advice = "Unset CUDA_LAUNCH_BLOCKING once you have debugged."};
  if (!BlocksLaunches(script.model.processes[script.lane.process])) return;
  for (uint32_t i = 0; i < script.ops().size(); ++i) {
    if (script.ops()[i].role == Role::kLaunch) suspect.change.edits.push_back({i, 0, 0, true});
  }
  suspects.push_back(std::move(suspect));
}

}  // namespace

void FindTransfersAndWaits(Script& script, Suspects& suspects) {
  FindBlockingLaunches(script, suspects);
  TransferLines lines = FindTransferLines(script);
  Judge judge(script);
  for (auto& [key, line] : lines) {
    if (!line.is_reported && 2 * line.returns > line.down.count)
      suspects.push_back(judge.RoundTrip(line));
  }
  std::multimap<double, TransferLine*, std::greater<>> by_bytes;
  for (auto& [key, line] : lines) by_bytes.emplace(line.up.bytes, &line);
  for (const auto& [bytes, each] : by_bytes) {
    TransferLine& line = *each;
    // The CPU may read managed memory after a wait, without a call.
    const bool may_be_needed =
        line.up.count + line.down.count == 0 && script.lane.has_managed_memory;
    if (line.is_reported || line.transfers.empty() || may_be_needed) continue;
    if (std::optional<Suspect> suspect = judge.ConstantUpload(line)) {
      suspects.push_back(*std::move(suspect));
    }
    if (std::optional<Suspect> suspect = judge.Of(line)) suspects.push_back(*std::move(suspect));
  }
}

}  // namespace klt::viewer::diagnosis
