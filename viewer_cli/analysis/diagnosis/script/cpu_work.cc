// Time in the script's own code, between two CUDA calls. It is input_pipeline if an upload follows,
// host_pause if the thread is blocked or handles a file, and otherwise gpu_idle. The fix removes
// it.
#include <absl/strings/str_cat.h>

#include <set>

#include "common/base/has_any.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/analysis/diagnosis/script/script.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// A framework can take a few hundred microseconds over a launch, and samples are no finer.
constexpr int64_t kLeastLeadNs = 500'000;
constexpr int64_t kSampleNs = 1'200'000;
constexpr int64_t kLeastTotalNs = 20'000'000;

struct Work {
  Suspect suspect;
  Culprit hottest;
  Culprit callers;  // In the loop.
  int64_t blocked_ns = 0;
  int64_t feeding_ns = 0;
  int64_t solid_ns = 0;  // In stretches that are more than the end of one sample.
  bool is_sampled = false;
  std::string range{};

  void Add(const Work& other) {
    const std::vector<Change::Edit>& edits = other.suspect.change.edits;
    suspect.change.edits.insert(suspect.change.edits.end(), edits.begin(), edits.end());
    hottest.Add(other.hottest.stack(), other.hottest.total_ns());
    blocked_ns += other.blocked_ns;
    feeding_ns += other.feeding_ns;
    solid_ns += other.solid_ns;
  }
};

// The lines that make CUDA calls, themselves or through others.
std::set<LineKey> LinesWithCalls(const Script& script) {
  std::set<LineKey> lines;
  for (const Op& op : script.ops()) {
    for (uint32_t frame = script.SiteOf(op.stack).own; frame != 0;
         frame = script.SiteOf(script.model.python_frames[frame].caller).own) {
      lines.insert(script.LineOf(frame));
    }
  }
  return lines;
}

// The parts of PyTorch in which a line that launches nothing computes on the CPU. A module's own
// methods, such as zero_grad, only keep books.
bool ComputesOnCpu(std::string_view file) {
  if (file == "torch/nn/modules/module.py") return false;
  return std::ranges::any_of(
      std::initializer_list<std::string_view>{"torch/nn/", "torch/functional.py",
                                              "torch/distributions/", "torch/utils/data/"},
      [&](std::string_view start) { return file.starts_with(start); });
}

bool IsOwnWork(const Script& script, const std::set<LineKey>& calling, const Stretch& stretch) {
  const uint32_t own = script.SiteOf(stretch.stack).own;
  const bool only_computes = own != 0 && !calling.contains(script.LineOf(own));
  if (stretch.ns == 0 || script.LeadOf(stretch.op) == 0 ||
      (!only_computes && script.ops()[stretch.op].lead_ns < kLeastLeadNs)) {
    return false;
  }
  if (stretch.state == HostState::kUnknown) {
    // Where threads were sampled, a short lead may only have fallen between two samples.
    return stretch.ns >= (script.has_samples ? 4 * kSampleNs : kLeastLeadNs);
  }
  if (stretch.state == HostState::kInOperator || stretch.state == HostState::kPreempted)
    return false;
  const PythonSite& site = script.SiteOf(stretch.stack);
  const std::string& file = script.FileOf(stretch.stack);
  if ((stretch.traits & kReadsFile) != 0 || (only_computes && ComputesOnCpu(file))) return true;
  const bool is_in_framework = (file.starts_with("torch/") && !file.starts_with("torch/_tensor")) ||
                               file.starts_with("jax/") || file.starts_with("triton/") ||
                               site.compiled > site.own;
  // JAX dispatches, and blocks for its own threads, in the line that it goes on to launch from.
  const Op& next = script.ops()[stretch.op];
  if (script.lane.framework.kind == Framework::kJax &&
      script.LineOf(stretch.stack) == script.LineOf(next.stack) &&
      (stretch.state == HostState::kBlocked || next.lead_ns < 3 * kSampleNs)) {
    return false;
  }
  const bool is_in_librarys_model =
      !only_computes && site.library != 0 && (stretch.traits & (kCallsModule | kRunsOptax)) != 0;
  return site.line() != 0 && !is_in_framework && !is_in_librarys_model;
}

// The functions that make CUDA calls, themselves or through others.
std::set<LineKey> FunctionsOfTheLoop(const Script& script) {
  std::set<LineKey> functions;
  std::vector<bool> is_seen(script.model.python_frames.size());
  for (const Op& op : script.ops()) {
    for (uint32_t frame = op.stack; frame != 0 && !is_seen[frame];
         frame = script.model.python_frames[frame].caller) {
      is_seen[frame] = true;
      functions.insert(script.FunctionOf(frame));
    }
  }
  return functions;
}

// The frame of the loop that the stretch is in, or was called from.
uint32_t CallerOf(const Script& script, const std::set<LineKey>& loop, uint32_t stack) {
  uint32_t frame = script.SiteOf(stack).own;
  while (frame != 0) {
    // All comprehensions and lambdas of a file have the same names.
    const std::string& function = script.model.texts[script.FunctionOf(frame).second];
    const bool is_nameless = function.starts_with('<') && function != "<module>";
    if (!is_nameless && loop.contains(script.FunctionOf(frame))) break;
    frame = script.SiteOf(script.model.python_frames[frame].caller).own;
  }
  return frame;
}

bool IsPlainLine(const Script& script, const Stretch& stretch, uint32_t caller) {
  return script.FunctionOf(script.SiteOf(stretch.stack).own) == script.FunctionOf(caller);
}

// Own code that comes in pieces far shorter than a sample. Which launches such a sample covers is
// chance, but the samples of a line still add up to its time.
class BriefWork {
 public:
  BriefWork(const Script& script, const std::set<LineKey>& loop, const std::set<LineKey>& calling)
      : script_(script), calling_(calling) {
    for (const Stretch& stretch : script.stretches) {
      if (!Holds(stretch)) continue;
      all_ns_ += stretch.ns;
      if (!IsOwnWork(script, calling, stretch)) continue;
      Times& times = times_[PlaceOf(stretch, CallerOf(script, loop, stretch.stack))];
      times.all_ns += stretch.ns;
      if (script.ops()[stretch.op].lead_ns > kLongestViewsNs) times.in_long_leads_ns += stretch.ns;
    }
  }

  bool Holds(const Stretch& stretch) const {
    return script_.ops()[stretch.op].lead_ns < kLongCpuNs;
  }

  // The loop's line that calls it, or the next one that calls CUDA.
  LineKey PlaceOf(const Stretch& stretch, uint32_t caller) const {
    const auto next = calling_.lower_bound(script_.LineOf(caller));
    const bool is_before_call = IsPlainLine(script_, stretch, caller) && next != calling_.end() &&
                                next->first == script_.LineOf(caller).first;
    return is_before_call ? *next : script_.LineOf(caller);
  }

  // Lines that only make views or free tensors launch nothing either, but their time is the
  // framework's. They have little of it, or have it in pieces that make no lead long.
  bool StandsOut(LineKey place) const {
    const Times& times = times_.at(place);
    const double share = 1.0 * times.all_ns / all_ns_;
    return share > kLeastShare && times.all_ns > kFewestSamples * kSampleNs &&
           2.0 * times.in_long_leads_ns > share * times.all_ns;
  }

 private:
  static constexpr int64_t kLongestViewsNs = 40'000;
  static constexpr double kLeastShare = 0.2;
  static constexpr int64_t kFewestSamples = 8;

  struct Times {
    int64_t all_ns = 0;
    int64_t in_long_leads_ns = 0;
  };

  const Script& script_;
  const std::set<LineKey>& calling_;
  std::map<LineKey, Times> times_;
  int64_t all_ns_ = 0;
};

// By op. The first call from a line may load a library or its kernels, also in the middle of a run.
// That shows in that no later call from the line takes nearly as long.
std::vector<bool> FindSlowFirstUses(const Script& script) {
  const std::vector<Op>& ops = script.ops();
  std::map<uint32_t, std::pair<uint32_t, int64_t>> by_stack;  // The first, and the longest later.
  for (uint32_t i = 0; i < ops.size(); ++i) {
    auto& [first, longest_ns] = by_stack.try_emplace(ops[i].stack, i, 0).first->second;
    if (first != i) longest_ns = std::max(longest_ns, ops[i].lead_ns);
  }
  std::vector<bool> is_slow(ops.size());
  for (const auto& [stack, uses] : by_stack) {
    is_slow[uses.first] = uses.second > 0 && ops[uses.first].lead_ns > 10 * uses.second;
  }
  return is_slow;
}

// Such a line goes on to free the graph, which is the framework's work.
std::set<LineKey> LinesThatCallBackward(const Script& script) {
  std::set<LineKey> lines;
  for (const Op& op : script.ops()) {
    const PythonSite& site = script.SiteOf(op.stack);
    if (site.own != 0 && script.Has(op.stack, kAwaitsBackward) &&
        !script.Has(site.own, kAwaitsBackward)) {
      lines.insert(script.LineOf(site.own));
    }
  }
  return lines;
}

bool StartsWithUpload(const Script& script, uint32_t op) {
  const Op& first = script.ops()[op];
  if (script.lane.framework.kind == Framework::kJax) {
    // Its uploads are no ops, and it also uploads each Python number that an operation takes.
    constexpr uint64_t kLeastBytes = 256;
    const EventList<Item>& items = script.lane.items;
    size_t next = FirstWhereNotNear(
        0, items.count(), [&](size_t i) { return items[i].time.start_ns < first.lead.start_ns; });
    const int64_t end_ns =
        first.has_jobs() ? script.jobs()[first.first_job].item.time.start_ns : first.lead.end_ns;
    for (; next < items.count() && items[next].time.start_ns <= end_ns; ++next) {
      const Item item = items[next];
      if (item.activity == Activity::kUpload &&
          script.model.transfers[item.detail].bytes >= kLeastBytes)
        return true;
    }
  }
  return first.has_jobs() && script.jobs()[first.first_job].item.activity == Activity::kUpload &&
         !script.Has(first.stack, kCallsModule);
}

// What follows the upload in the loop's text belongs to the step before.
bool ComesBefore(const Script& script, uint32_t caller, uint32_t stack) {
  for (; stack != 0; stack = script.model.python_frames[stack].caller) {
    if (script.FunctionOf(stack) == script.FunctionOf(caller)) {
      return script.LineOf(caller) <= script.LineOf(stack);
    }
  }
  // It has returned, as a function that gives a batch does.
  return true;
}

void Describe(Script& script, Work& work) {
  Suspect& suspect = work.suspect;
  const int64_t ns = work.hottest.total_ns();
  const std::string time = script.TimeText(ns);
  suspect.source = work.hottest.line();
  std::string place = work.hottest.WhereText();
  if (const uint32_t caller = work.callers.line();
      caller != 0 && script.FunctionOf(caller) != script.FunctionOf(suspect.source)) {
    suspect.related.push_back(caller);
    absl::StrAppend(&place, ", called from ", PythonPlace(script.model, caller));
  } else {
    suspect.related = work.hottest.OtherLines();
  }
  if (!work.range.empty()) absl::StrAppend(&place, " in the range '", work.range, "'");
  const char* where = suspect.source == 0 ? "" : work.is_sampled ? " here" : " before this line";
  // Python's own functions for files have no frames, and the thread runs while it copies to a
  // cache.
  const std::string line = script.sources.LineOf(suspect.source).text;
  const bool reads =
      script.Has(work.hottest.stack(), kReadsFile) ||
      HasAny(line, {".read(", ".read_", ".readline", ".load(", "Image.open(", ".fromfile("});
  const bool writes = HasAny(
      line, {".write", "dump(", ".flush(", "fsync(", "open(", "File(", ".tofile(", "print("});
  if (2 * work.feeding_ns > ns && work.is_sampled) {
    suspect.rule = "input_pipeline";
    suspect.title = "The GPU waits for data";
    suspect.evidence = absl::StrCat("The loop itself, and no worker, spent ", time, where, place,
                                    ", on the data that it uploads next.");
    suspect.advice = absl::StrCat(
        "Make that code faster, move it to the GPU, or prepare batches ahead in other processes",
        script.Pick(", with a DataLoader that has num_workers and pin_memory=True.", ".", "."));
  } else if (work.is_sampled && (reads || writes)) {
    suspect.rule = "host_pause";
    suspect.title = "The loop stops for file I/O";
    suspect.evidence = absl::StrCat("The thread spent ", time, where, place, ".");
    suspect.advice =
        reads ? "Read the file once, before the loop, or ahead of time in another process."
              : "Write less, or only every so many steps, or hand the writing to another process.";
  } else if (2 * work.blocked_ns > ns) {
    suspect.rule = "host_pause";
    suspect.title = "The loop sleeps or waits for I/O";
    suspect.evidence = absl::StrCat("The thread was blocked for ", time, where, place, ".");
    suspect.advice =
        "Take the wait out of the loop, do it less often, or hand it to another thread.";
  } else {
    suspect.rule = "gpu_idle";
    suspect.title = "The GPU waits while the CPU works";
    suspect.evidence =
        absl::StrCat("The CPU spent ", time, where, place, ", and launched nothing.");
    suspect.advice =
        "Do this work on the GPU, on whole tensors at once, or less often. Or do it after the next "
        "step's launches, so that the GPU works meanwhile.";
    if (!work.is_sampled) suspect.least_share = 0.1;
  }
}

}  // namespace

void FindCpuWork(Script& script, Suspects& suspects) {
  const std::set<LineKey> loop = FunctionsOfTheLoop(script);
  const std::set<LineKey> calling = LinesWithCalls(script);
  const BriefWork brief(script, loop, calling);
  const std::set<LineKey> backward_lines = LinesThatCallBackward(script);
  const std::vector<bool> is_slow_first_use = FindSlowFirstUses(script);
  // A function that the loop calls is one piece of work. So are the lines of the loop itself
  // between the same two calls.
  using Key = std::tuple<LineKey, LineKey, bool, std::string>;
  std::map<Key, Work> works;
  std::map<uint32_t, Work*> last_before;  // By op.
  std::map<std::pair<uint32_t, Work*>, int64_t> times_ns;
  for (Stretch& stretch : script.stretches) {
    const bool loads =
        is_slow_first_use[stretch.op] &&
        script.LineOf(stretch.stack) == script.LineOf(script.ops()[stretch.op].stack);
    const bool frees = backward_lines.contains(script.LineOf(stretch.stack));
    if (loads || frees || !IsOwnWork(script, calling, stretch)) continue;
    const uint32_t caller = CallerOf(script, loop, stretch.stack);
    const bool is_brief = brief.Holds(stretch);
    if (is_brief && !brief.StandsOut(brief.PlaceOf(stretch, caller))) continue;
    const bool is_plain_line = IsPlainLine(script, stretch, caller);
    const bool is_blocked = stretch.state == HostState::kBlocked;
    const uint32_t next = script.SiteOf(script.ops()[stretch.op].stack).line();
    const std::string range =
        stretch.range == kNoEvent
            ? ""
            : WithoutNumbers(script.model.texts[script.model.ranges[stretch.range].name]);
    const Key key = is_brief ? Key{brief.PlaceOf(stretch, caller), {}, false, range}
                    : is_plain_line
                        ? Key{script.FunctionOf(caller), script.LineOf(next), is_blocked, range}
                        : Key{script.LineOf(caller), {}, false, range};
    Work& work = works.try_emplace(key, Work{{}, Culprit(script), Culprit(script)}).first->second;
    work.hottest.Add(stretch.stack, stretch.ns);
    work.callers.Add(caller, stretch.ns);
    work.range = range;
    work.is_sampled = work.is_sampled || stretch.state != HostState::kUnknown;
    if (is_blocked) work.blocked_ns += stretch.ns;
    // A sample that falls on the upload's own line says little.
    int64_t& ns = times_ns[{stretch.op, &work}];
    ns += stretch.ns;
    if (ComesBefore(script, caller, script.ops()[stretch.op].stack) &&
        StartsWithUpload(script, stretch.op) && 10 * ns > script.ops()[stretch.op].lead_ns &&
        (!is_blocked || (stretch.traits & kAwaitsQueue) != 0 || !is_plain_line)) {
      last_before[stretch.op] = &work;
    }
    script.Claim(stretch, work.suspect);
  }
  for (const auto& [op, work] : last_before) work->feeding_ns += times_ns[{op, work}];
  for (const auto& [key, ns] : times_ns) {
    if (ns > kSampleNs || 2 * ns > script.ops()[key.first].lead_ns) key.second->solid_ns += ns;
  }
  // The same line may run at several places in the loop.
  std::multimap<int64_t, Work*, std::greater<>> by_time;
  for (auto& [key, work] : works) by_time.emplace(work.hottest.total_ns(), &work);
  std::map<std::pair<LineKey, std::string>, Work*> by_line;
  for (const auto& [ns, work] : by_time) {
    const auto [known, is_new] =
        by_line.try_emplace({script.LineOf(work->hottest.line()), work->range}, work);
    if (!is_new) known->second->Add(*work);
  }
  for (const auto& [key, work] : by_line) {
    // A sample also stands for what came just before and after it.
    if (script.PerStep(work->hottest.total_ns()) < kLeastLeadNs &&
        work->hottest.total_ns() < kLeastTotalNs)
      continue;
    if (2 * work->solid_ns < work->hottest.total_ns()) continue;
    Describe(script, *work);
    suspects.push_back(std::move(work->suspect));
  }
}

}  // namespace klt::viewer::diagnosis
