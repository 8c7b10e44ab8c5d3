#include "viewer_cli/analysis/flame/idle_time.h"

#include <algorithm>
#include <map>

#include "proto/slice_kinds.h"
#include "viewer_cli/model/profiler_time.h"

namespace klt::viewer {
namespace {

struct ThreadSample {
  Interval time{};
  uint32_t id = 0;
};

class GapDivider {
 public:
  GapDivider(const Model& model, const std::function<void(const IdleStretch&)>& visit)
      : model_(model),
        visit_(visit),
        samples_(model.threads.size()),
        main_threads_(model.processes.size(), kNoEvent) {
    for (const Slice& slice : model.slices.WithAllSelected()) {
      const Track& track = model.tracks[slice.track];
      if (model.texts[track.kind] != slice::kThreadState) continue;
      const Thread& thread = model.threads[track.thread];
      const bool is_main = thread.id == model.PidOf(thread);
      if (is_main) main_threads_[thread.process] = track.thread;
      // Autograd's thread has no stack while it waits for work.
      if (is_main || slice.python_stack != 0 || slice.stack != 0 ||
          model.texts[slice.name] == slice::kRunning) {
        samples_[track.thread].push_back({slice.time, slice.id});
      }
    }
    const ProfilerTime profiler(model);
    const IntervalSet window({model.window.value_or(Interval{0, INT64_MAX})});
    for (const Process& process : model.processes) {
      const IntervalSet recorded =
          process.info.has_windows ? Intersection(window, IntervalSet(process.windows)) : window;
      counted_.push_back(Difference(recorded, profiler.PausesOf(counted_.size())));
    }
  }

  void Divide(Interval gap, const GpuWork& item) {
    work_ = item.id;
    process_ = model_.KeyOf(item).first;
    const uint32_t id = model_.links().CallOf(item.id);
    if (id == kNoEvent) return Emit(gap, IdleCause::kUnknown);
    const Call call = model_.calls[id];
    const int64_t called_ns = std::clamp(call.time.start_ns, gap.start_ns, gap.end_ns);
    const int64_t returned_ns = std::clamp(call.time.end_ns, called_ns, gap.end_ns);
    Cover({gap.start_ns, called_ns}, call.thread, [&](Interval rest) {
      Cover(rest, main_threads_[process_],
            [&](Interval last) { Emit(last, IdleCause::kUnsampled); });
    });
    Emit({called_ns, returned_ns}, IdleCause::kSubmitting);
    Emit({returned_ns, gap.end_ns}, IdleCause::kSubmitted);
  }

 private:
  void Emit(Interval time, IdleCause cause, uint32_t sample = kNoEvent) {
    const int64_t ns = counted_[process_].LengthIn(time);
    if (ns > 0) visit_({time, ns, cause, work_, sample});
  }

  void Cover(Interval time, uint32_t thread, const auto& pass_on) {
    if (time.duration_ns() <= 0) return;
    if (thread == kNoEvent) return pass_on(time);
    const std::vector<ThreadSample>& samples = samples_[thread];
    auto next = std::ranges::partition_point(
        samples, [&](const ThreadSample& each) { return each.time.end_ns <= time.start_ns; });
    for (; next != samples.end() && next->time.start_ns < time.end_ns; ++next) {
      const int64_t start_ns = std::max(time.start_ns, next->time.start_ns);
      pass_on({time.start_ns, start_ns});
      time.start_ns = std::clamp(next->time.end_ns, start_ns, time.end_ns);
      Emit({start_ns, time.start_ns}, IdleCause::kSampled, next->id);
    }
    pass_on(time);
  }

  const Model& model_;
  const std::function<void(const IdleStretch&)>& visit_;
  std::vector<std::vector<ThreadSample>> samples_;  // By thread.
  std::vector<uint32_t> main_threads_;              // These two are by process.
  std::vector<IntervalSet> counted_;
  uint32_t work_ = 0;
  uint32_t process_ = 0;
};

}  // namespace

void ForEachIdleStretch(const Model& model, const std::function<void(const IdleStretch&)>& visit) {
  GapDivider divider(model, visit);
  std::map<std::pair<uint32_t, uint32_t>, int64_t> busy_until_ns;  // By process and GPU.
  std::vector<int64_t*> by_stream;
  by_stream.reserve(model.streams.size());
  for (const Stream& stream : model.streams) {
    by_stream.push_back(
        &busy_until_ns.try_emplace({stream.process, stream.key.device}, INT64_MIN).first->second);
  }
  for (const GpuWork& item : model.work.WithAllSelected()) {
    if (item.timing == Timing::kUntimed) continue;
    int64_t& until_ns = *by_stream[item.stream];
    if (until_ns != INT64_MIN && until_ns < item.time.start_ns && model.work.Has(item.id)) {
      divider.Divide({until_ns, item.time.start_ns}, item);
    }
    until_ns = std::max(until_ns, item.time.end_ns);
  }
}

}  // namespace klt::viewer
