#include "cupti_agent/counters/sampling/sample_stream.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "cupti_agent/counters/counter_output.h"
#include "cupti_agent/counters/profilers/counter_claim.h"
#include "cupti_agent/counters/sampling/sample_joiner.h"
#include "cupti_agent/writer/host.h"
#include "cupti_host/counter_access.h"

namespace klt::agent {
namespace {

using std::chrono::nanoseconds;

// Decoding a sample of an H100 takes 50 to 100 us, depending on the host.
constexpr int64_t kDefaultIntervalNs = 200'000;
constexpr int64_t kDrainIntervalNs = 50'000'000;
// After a capture window. The longer time is for work of that window which still runs.
constexpr int64_t kLingerNs = 200'000'000;
constexpr int64_t kLongestLingerNs = 60'000'000'000;
constexpr std::chrono::seconds kPatience{20};
// The buffer holds this much time, within these bounds.
constexpr int64_t kBufferedNs = 2'000'000'000;
constexpr int64_t kFewestBufferedSamples = 1024;
constexpr int64_t kMostBufferedSamples = 16'384;
// An H100 with 132 SMs takes 14 KB for a sample of the usual metrics.
constexpr int64_t kBytesPerSampleAndSm = 128;
constexpr int64_t kBytesPerSampleAtLeast = 8192;
constexpr int64_t kFirstGuessOfCostNs = 60'000;
// For the samples that come between sizing a batch and decoding into it.
constexpr int64_t kSlackNs = 10'000'000;
constexpr int64_t kRehearsalIntervalNs = 1'000'000;
constexpr uint32_t kRehearsalSamples = 512;
// Some 50 MB, in case the disk stalls.
constexpr size_t kMostUnwrittenSamples = 1'000'000;

}  // namespace

SampleStream::SampleStream(const RecordingParts& parts, const SamplingOptions& options,
                           uint32_t device)
    : parts_(parts),
      asked_metrics_(options.metrics),
      device_(device),
      interval_ns_(options.interval_ns.value_or(kDefaultIntervalNs)),
      buffer_samples_(
          std::clamp(kBufferedNs / interval_ns_, kFewestBufferedSamples, kMostBufferedSamples)),
      cost_per_sample_ns_(kFirstGuessOfCostNs),
      thread_(StartQuietThread("kernelight-pm", [this] {
        Subscription::IgnoreCallsOfThisThread();
        Guarded([this] { Run(); });
        if (evaluator_.joinable()) evaluator_.join();
        posted_until_ns_ = INT64_MAX;
        sampler_.reset();
        const std::lock_guard lock(mutex_);
        has_ended_ = true;
        needs_waking_ = false;
        changed_.notify_all();
      })) {}

SampleStream::~SampleStream() {
  Stop();
  thread_.join();
}

void SampleStream::Wake() {
  std::unique_lock lock(mutex_);
  is_wanted_ = true;
  changed_.notify_all();
  // The program must not wait for a stuck sampler at every launch.
  if (!changed_.wait_for(lock, kPatience, [this] { return !needs_waking_; })) needs_waking_ = false;
}

bool SampleStream::Stop() {
  std::unique_lock lock(mutex_);
  is_stopping_ = true;
  changed_.notify_all();
  return changed_.wait_for(lock, kPatience, [this] { return has_ended_; });
}

bool SampleStream::Sleep(int64_t duration_ns) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, nanoseconds(duration_ns), [this] { return is_stopping_; });
}

void SampleStream::SetUp() {
  const CuptiLibrary& cupti = parts_.cuda.cupti;
  const CounterClaim claim(parts_.cuda.driver, device_);
  CheckCounterSupport(cupti, device_);
  const std::string chip = ChipName(cupti, device_);
  const std::vector<uint8_t> availability = SamplingAvailability(cupti, device_);
  const MetricSelection selection = SelectForSampling(cupti, chip, availability, asked_metrics_);
  for (const Notice& problem : selection.problems) parts_.writer.Report(problem);
  MetricSet set;
  for (const MetricInfo& metric : selection.metrics) set.sampled_metrics.push_back(metric.name);
  sampler_ = std::make_unique<PmSampler>(cupti, device_, chip, availability, set);
  int sms = 0;
  parts_.cuda.driver.DeviceGetAttribute(&sms, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT,
                                        static_cast<CUdevice>(device_));
  buffer_bytes_ = buffer_samples_ * std::max(kBytesPerSampleAtLeast, kBytesPerSampleAndSm * sms);
  Rehearse();
}

void SampleStream::Run() {
  try {
    while (true) {
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock, [this] { return is_wanted_ || is_stopping_; });
        if (is_stopping_) return;
      }
      if (sampler_ == nullptr) SetUp();
      decoded_until_ns_ = 0;
      posted_until_ns_ = unpaused_at_ns_ = NowNs();
      while (SampleUntilGap() && Sleep(0) && IsWanted()) sampler_->Disable();
      sampler_->Disable();
      {
        const std::lock_guard lock(mutex_);
        is_wanted_ = false;
        needs_waking_ = true;
      }
      if (evaluator_.joinable()) evaluator_.join();
      posted_until_ns_ = INT64_MAX;
    }
  } catch (const Failure& failure) {
    parts_.writer.Report(CountersEnded(failure));
  }
}

bool SampleStream::IsWanted() {
  if (!parts_.is_paused) unpaused_at_ns_ = NowNs();
  return NowNs() - unpaused_at_ns_ < (parts_.is_paused_work_running ? kLongestLingerNs : kLingerNs);
}

int64_t SampleStream::WaitingSamples() const {
  return ((stopped_at_ns_ != 0 ? stopped_at_ns_ : NowNs()) - decoded_until_ns_) / interval_ns_;
}

// Uses each of CUPTI's functions once, so that their exit handlers exist before ours is renewed.
void SampleStream::Rehearse() {
  sampler_->Start(kRehearsalIntervalNs, /*buffer_bytes=*/0);
  std::this_thread::sleep_for(nanoseconds(4 * kRehearsalIntervalNs));
  sampler_->Stop();
  // Fresh memory is slow to touch, so both batches get theirs now.
  for (PmSampler::Batch& each : batches_) sampler_->MakeRoom(each, kRehearsalSamples);
  PmSampler::Batch& batch = batches_.back();
  if (sampler_->Decode(batch) && !batch.times.empty()) sampler_->Evaluate(batch, 0);
  sampler_->Disable();
  parts_.end_before_exit_handlers();
}

bool SampleStream::SampleUntilGap() {
  sampler_->Start(interval_ns_, buffer_bytes_);
  stopped_at_ns_ = 0;
  if (decoded_until_ns_ != 0) {
    const int64_t lost = WaitingSamples();
    lost_samples_ += lost;
    parts_.writer.Post([lost](ChunkBuilder& builder) {
      builder.description().CountLoss(loss::kDroppedSamples, lost);
    });
  }
  decoded_until_ns_ = NowNs();
  Sleep(3 * interval_ns_);  // The first sample has no start.
  {
    const std::lock_guard lock(mutex_);
    needs_waking_ = false;
    changed_.notify_all();
  }

  // An overflow loses all that the buffer holds, so sampling stops before one.
  const int64_t safe_samples = buffer_samples_ * 4 / 5;
  bool is_behind = false;
  while (Sleep(std::min(kDrainIntervalNs, safe_samples * interval_ns_ / 2) -
               WaitingSamples() * interval_ns_)) {
    if (!IsWanted()) break;
    is_behind = WaitingSamples() * std::max(interval_ns_, cost_per_sample_ns_) >
                safe_samples * interval_ns_;
    if (is_behind) {
      Sleep((safe_samples - WaitingSamples()) * interval_ns_);
      break;
    }
    if (!Drain()) return true;
  }
  if (!is_behind) std::this_thread::sleep_for(nanoseconds(interval_ns_));  // Ends the last sample.
  sampler_->Stop();
  stopped_at_ns_ = NowNs();
  Drain();
  return is_behind;
}

// Making room takes time too, in which more samples come. If they outgrow it, the margin doubles.
void SampleStream::MakeRoom(PmSampler::Batch& batch) {
  const int64_t slack = kSlackNs / interval_ns_ + 16;
  int64_t room = 0;
  for (int64_t quarters = stopped_at_ns_ != 0 ? 0 : 1;
       room < std::min(WaitingSamples() + slack / 2, buffer_samples_);
       quarters = 2 * quarters + 1) {
    room = std::min(WaitingSamples() * (4 + quarters) / 4 + slack, buffer_samples_);
    sampler_->MakeRoom(batch, room);
  }
}

// Returns false if samples were lost, and sampling must start again.
bool SampleStream::Drain() {
  const int64_t start_ns = NowNs();
  PmSampler::Batch& batch = batches_[next_batch_];
  MakeRoom(batch);
  const int64_t decode_ns = stopped_at_ns_ != 0 ? stopped_at_ns_ : NowNs();
  const bool is_whole = sampler_->Decode(batch);
  if (is_whole) {
    decoded_until_ns_ = decode_ns;
  } else {
    decoded_until_ns_ += static_cast<int64_t>(batch.times.size()) * interval_ns_;
  }
  if (evaluator_.joinable()) evaluator_.join();
  if (batch.times.empty()) return is_whole;
  // A mean, so that one stall of this thread does not start bursts.
  const int64_t cost_ns = (NowNs() - start_ns) / static_cast<int64_t>(batch.times.size());
  cost_per_sample_ns_ = (3 * cost_per_sample_ns_ + cost_ns) / 4;
  // The last sample was still being counted.
  const int64_t until_ns = decoded_until_ns_ - interval_ns_;
  evaluator_ = StartQuietThread("kernelight-pm", [this, &batch, until_ns] {
    Guarded([&] { Write(batch); });
    posted_until_ns_ = until_ns;
  });
  next_batch_ = 1 - next_batch_;
  return is_whole;
}

void SampleStream::Write(const PmSampler::Batch& batch) {
  // The user's metrics may be active while the SMs and DRAM are not.
  SampleJoiner joiner(sampler_->metrics(), /*joins_idle=*/asked_metrics_.empty());
  try {
    for (size_t i = 0; i < batch.times.size(); ++i) {
      // The first sample's start is garbage. Where the interval counts cycles, it is only rough.
      const Interval time = batch.times[i];
      if (IsTimed(time) && time.duration_ns() > 0 && time.duration_ns() < 4 * interval_ns_) {
        joiner.Add(time, sampler_->Evaluate(batch, i));
      }
    }
  } catch (const Failure& failure) {
    const std::lock_guard lock(mutex_);
    if (!std::exchange(is_stopping_, true)) parts_.writer.Report(CountersEnded(failure));
  }
  for (Samples& samples : joiner.Take()) Post(std::move(samples));
}

void SampleStream::Post(Samples samples) {
  const size_t count = samples.durations_ns.size();
  if (*unwritten_samples_ > kMostUnwrittenSamples) {
    parts_.writer.Post(
        [count](ChunkBuilder& builder) { builder.description().CountLoss(loss::kBacklog, count); });
    return;
  }
  *unwritten_samples_ += count;
  parts_.writer.Post([event = DeviceSamples{device_, interval_ns_, std::move(samples)}, count,
                      unwritten = unwritten_samples_](ChunkBuilder& builder) {
    builder.Add(event);
    *unwritten -= count;
  });
}

}  // namespace klt::agent
