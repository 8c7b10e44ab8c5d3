#include "viewer_cli/analysis/diagnosis/script/schedule.h"

#include <set>

#include "viewer_cli/analysis/diagnosis/tracing_cost.h"
#include "viewer_cli/model/profiler_time.h"
#include "viewer_cli/model/python_lines.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr int64_t kUsualLatencyNs = 4'000;
constexpr int64_t kLongestLatencyNs = 30'000;
constexpr int64_t kUsualCallNs = 6'000;
constexpr int64_t kClockSlackNs = 2'000;  // Between the CPU's times and the GPU's.
// With this much work waiting, a slow launch was waiting for room in the queue.
constexpr size_t kLongQueue = 256;

IntervalSet EndOf(const Lane& lane, size_t most_jobs) {
  int64_t start_ns = INT64_MIN;
  size_t count = 0;
  size_t guess = 0;
  for (size_t id = lane.items.count(); id > 0 && lane.items.count() > most_jobs; --id) {
    const Interval call = lane.items[id - 1].call_time;
    count += lane.host_wall.LengthIn(call, guess) > 0 ? 1 : 0;
    if (count < most_jobs) continue;
    start_ns = call.start_ns;
    break;
  }
  if (start_ns == INT64_MIN) return lane.host_wall;
  return Intersection(lane.host_wall, IntervalSet({{start_ns, INT64_MAX / 2}}));
}

// By call.
std::vector<Job> FindJobs(const Model& model, const Lane& lane, const IntervalSet& time) {
  const bool has_helpers = lane.framework.kind == Framework::kJax && model.python_frames.size() > 1;
  std::vector<Job> jobs;
  if (time.intervals().empty()) return jobs;
  const TracingCost cost(model, lane);
  // The GPU's clock may be a little ahead.
  const size_t first = FirstWhereNotNear(0, lane.items.count(), [&](size_t id) {
    return lane.items[id].time.start_ns < time.intervals().front().start_ns - kLongCpuNs;
  });
  int64_t busy_until_ns = first > 0 ? lane.items[first - 1].time.end_ns : INT64_MIN / 2;
  uint32_t last_call = kNoEvent;
  size_t guess = 0;
  for (size_t id = first; id < lane.items.count(); ++id) {
    const Item item = lane.items[id];
    const int64_t free_ns = busy_until_ns;
    busy_until_ns = std::max(busy_until_ns, item.time.end_ns);
    const bool is_next_node = std::exchange(last_call, item.call) == item.call;
    const int64_t called_ns = item.call_time.start_ns;
    if (!item.has_call() || time.LengthIn({called_ns, called_ns + 1}, guess) == 0) continue;
    // XLA copies on threads and streams of its own, beside the script.
    if (has_helpers && model.calls[item.call].python_stack == 0 && !item.is_kernel()) continue;
    int64_t gap_ns = std::max<int64_t>(item.time.start_ns - free_ns, 0);
    if (is_next_node) {
      gap_ns -= cost.BetweenNodes(gap_ns);
    } else if (item.call_time.end_ns + kUsualLatencyNs > free_ns || jobs.empty()) {
      gap_ns = std::min(gap_ns, kLeastGapNs);
    }
    jobs.push_back({item, 0, PythonStackOf(model, model.work[item.work]),
                    gap_ns + busy_until_ns - std::max(free_ns, item.time.start_ns)});
  }
  std::ranges::stable_sort(jobs, {}, [](const Job& job) { return job.item.call; });
  return jobs;
}

// However long its call takes, an asynchronous copy does not wait for the GPU if its memory is
// pinned, or if it is an upload that the driver can stage at once.
bool MayBlock(const Model& model, const Item& copy) {
  constexpr uint64_t kMostStagedBytes = 64 << 10;
  if (model.texts[model.calls[copy.call].name].find("Async") == std::string::npos) return true;
  const Transfer& transfer = model.transfers[copy.detail];
  return copy.activity == Activity::kDownload
             ? transfer.destination != MemoryKind::kPinned
             : transfer.source != MemoryKind::kPinned && transfer.bytes > kMostStagedBytes;
}

}  // namespace

bool BlocksLaunches(const Process& process) {
  return std::ranges::count(process.info.environment, "CUDA_LAUNCH_BLOCKING=1") > 0;
}

Schedule::Schedule(const Model& model, const HostCalls& calls, const Lane& lane, size_t most_jobs)
    : time_(EndOf(lane, most_jobs)) {
  FindOps(model, calls, lane, FindJobs(model, lane, time_));
  TimeOps(model, lane);
}

// The threads that submit work take turns, as the main thread and autograd's do.
void Schedule::FindOps(const Model& model, const HostCalls& calls, const Lane& lane,
                       std::vector<Job> jobs) {
  if (jobs.empty()) return;
  std::set<uint32_t> threads;
  std::vector<HostCall> own;
  for (const Job& job : jobs) {
    threads.insert(job.item.thread);
    if (own.empty() || own.back().call != job.item.call) {
      own.push_back({job.item.call_time, job.item.call,
                     job.item.has_copy_call ? Role::kCopy : Role::kLaunch});
    }
  }
  for (const HostCall& call : calls.OfProcess(lane.process)) {
    const bool matters =
        call.role == Role::kSync || call.role == Role::kAllocate || call.role == Role::kRelease;
    if (matters && time_.StretchAt(call.time.start_ns) != nullptr &&
        threads.contains(model.calls[call.call].thread)) {
      own.push_back(call);
    }
  }
  std::ranges::stable_sort(own, {}, &HostCall::call);

  jobs_ = std::move(jobs);
  int64_t returned_ns = time_.intervals().front().start_ns;
  uint32_t next_job = 0;
  for (const HostCall& each : own) {
    const Call call = model.calls[each.call];
    Op op{.lead = {std::min(returned_ns, call.time.start_ns), call.time.start_ns},
          .call = call.id,
          .thread = call.thread,
          .stack = call.python_stack,
          .role = each.role,
          .first_job = next_job};
    int64_t done_ns = done_ns_.empty() ? INT64_MIN / 2 : done_ns_.back();
    for (; next_job < jobs_.size() && jobs_[next_job].item.call == call.id; ++next_job) {
      jobs_[next_job].op = static_cast<uint32_t>(ops_.size());
      op.gpu_ns += jobs_[next_job].gpu_ns;
      done_ns = std::max(done_ns, jobs_[next_job].item.time.end_ns);
    }
    op.end_job = next_job;
    returned_ns = std::max(returned_ns, call.time.end_ns);
    done_ns_.push_back(done_ns);
    ops_.push_back(op);
  }
}

uint32_t Schedule::LastOpDoneBy(int64_t time_ns, uint32_t before) const {
  const auto later =
      std::upper_bound(done_ns_.begin(), done_ns_.begin() + before, time_ns + kClockSlackNs);
  return later == done_ns_.begin() ? kNoEvent : static_cast<uint32_t>(later - done_ns_.begin() - 1);
}

void Schedule::TimeOps(const Model& model, const Lane& lane) {
  const TracingCost cost(model, lane);
  const bool blocks_launches = BlocksLaunches(model.processes[lane.process]);
  const ProfilerTime profiler(model);
  for (uint32_t i = 0; i < ops_.size(); ++i) {
    Op& op = ops_[i];
    const Interval call = model.calls[op.call].time;
    const int64_t free_ns = i > 0 ? done_ns_[i - 1] : INT64_MIN / 2;
    op.lead_ns = time_.LengthIn(op.lead);
    op.lead_ns -= cost.OfRangesIn({op.lead.end_ns - op.lead_ns, op.lead.end_ns});
    op.call_ns =
        std::min(time_.LengthIn(call), call.duration_ns() - profiler.In(model.calls[op.call]));
    // A part of it lies outside the recorded call.
    int64_t unpaid_ns = op.has_jobs() ? cost.OfCall(jobs_[op.first_job].item) : cost.call_ns();
    if (!op.has_jobs() && op.role != Role::kAllocate) {
      op.waits_for = LastOpDoneBy(call.end_ns, i);
      const int64_t woken_ns = op.waits() ? done_ns_[op.waits_for] : call.start_ns;
      op.return_ns = time_.LengthIn({std::max(call.start_ns, woken_ns), call.end_ns});
      op.call_ns = 0;
      if (!op.waits()) op.call_ns = std::min(std::exchange(op.return_ns, 0), kUsualCallNs);
    } else if (op.has_jobs()) {
      const Item& first = jobs_[op.first_job].item;
      const bool was_late = call.end_ns + kUsualLatencyNs > free_ns;
      if (first.is_of_graph && was_late) graph_tracing_ns_ += unpaid_ns;
      op.latency_ns = was_late
                          ? std::clamp<int64_t>(first.time.start_ns - call.end_ns - kLeastGapNs, 0,
                                                kLongestLatencyNs)
                          : kUsualLatencyNs;
      const uint32_t done = LastOpDoneBy(call.start_ns, i);
      const size_t queued = op.first_job - (done != kNoEvent ? ops_[done].end_job : 0);
      const bool is_blocking_copy =
          first.is_host_copy() && !first.is_of_graph && call.end_ns > first.time.start_ns &&
          (first.activity == Activity::kDownload || call.duration_ns() > kLongestLatencyNs) &&
          MayBlock(model, first);
      if (is_blocking_copy || blocks_launches) {
        op.waits_for = i;
        op.call_ns = time_.LengthIn({std::max(call.start_ns, free_ns), first.time.start_ns});
        op.latency_ns = 0;
        op.return_ns = time_.LengthIn({done_ns_[i], call.end_ns});
      } else if (queued >= kLongQueue) {
        op.call_ns = std::min(op.call_ns, kUsualCallNs + unpaid_ns);
        queue_jobs_ = std::max(queue_jobs_, queued);
      }
    }
    for (int64_t* ns : {&op.call_ns, &op.return_ns, &op.lead_ns}) {
      const int64_t paid_ns = std::clamp<int64_t>(*ns - kLeastGapNs, 0, unpaid_ns);
      *ns -= paid_ns;
      unpaid_ns -= paid_ns;
    }
  }
}

bool Schedule::AddWaitInLead(uint32_t op, Interval time) {
  constexpr int64_t kHalfSampleNs = 500'000;
  if (op == 0 || done_ns_[op - 1] < time.start_ns + time.duration_ns() / 2 - kHalfSampleNs) {
    return false;
  }
  ops_[op].lead_ns -= std::min(time.duration_ns(), ops_[op].lead_ns);
  ops_[op - 1].waits_for =
      LastOpDoneBy(std::min(time.end_ns + kHalfSampleNs, ops_[op].lead.end_ns), op);
  return true;
}

// The ops run twice, and the second round counts: it finds the queue as the loop leaves it.
int64_t Schedule::Predict(std::span<const Change* const> changes) const {
  std::vector<Change::Edit> edits(ops_.size());
  const bool has_fast_workers = std::ranges::any_of(changes, &Change::speeds_up_workers);
  const int64_t least_ns = has_fast_workers ? 0 : workers_ns_;
  for (const Change* change : changes) {
    for (const Change::Edit& edit : change->edits) {
      edits[edit.op].cpu_ns += edit.cpu_ns - (has_fast_workers ? 0 : edit.pinning_ns);
      edits[edit.op].gpu_ns += edit.gpu_ns;
      edits[edit.op].drops_wait |= edit.drops_wait;
    }
  }
  std::vector<int64_t> ends_ns(ops_.size());
  int64_t cpu_ns = 0;
  int64_t gpu_ns = 0;
  int64_t first_round_ns = 0;
  for (int round = 0; round < 2; ++round) {
    first_round_ns = std::max(cpu_ns, gpu_ns);
    for (size_t i = 0; i < ops_.size(); ++i) {
      const Op& op = ops_[i];
      const Change::Edit& edit = edits[i];
      cpu_ns += std::max<int64_t>(op.lead_ns + op.call_ns - edit.cpu_ns, 0);
      if (op.has_jobs()) {
        // Before the first jobs come the last of the round before.
        if (op.first_job >= queue_jobs_ || (round > 0 && jobs_.size() > queue_jobs_)) {
          const size_t oldest = (op.first_job + jobs_.size() - queue_jobs_) % jobs_.size();
          cpu_ns = std::max(cpu_ns, ends_ns[jobs_[oldest].op]);
        }
        if (op.gpu_ns > edit.gpu_ns) {
          gpu_ns = std::max(gpu_ns, cpu_ns + op.latency_ns) + op.gpu_ns - edit.gpu_ns;
        }
      }
      ends_ns[i] = gpu_ns;
      if (op.waits() && !edit.drops_wait) {
        cpu_ns = std::max(cpu_ns, ends_ns[op.waits_for]) + op.return_ns;
      }
    }
  }
  return std::max(least_ns, std::max(cpu_ns, gpu_ns) - first_round_ns);
}

}  // namespace klt::viewer::diagnosis
