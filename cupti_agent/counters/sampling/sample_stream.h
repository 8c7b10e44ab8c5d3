#pragma once

#include <array>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <thread>

#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/profilers/pm_sampler.h"

namespace klt::agent {

// Samples one GPU while the program runs. One thread decodes the hardware's buffer and another
// evaluates, since each is slow.
//
// Where decoding cannot keep up with the interval, sampling comes in bursts of one buffer.
class SampleStream {
 public:
  SampleStream(const RecordingParts& parts, const SamplingOptions& options, uint32_t device);
  ~SampleStream();

  // Returns once sampling has begun, or has failed for good. It goes on until the recording pauses.
  void Wake();
  bool needs_waking() const { return needs_waking_; }

  // Writes what has been sampled. Returns false if CUPTI does not come back; this object must then
  // be leaked.
  bool Stop();

  // The writer has been given the samples until then, and no more are to come of that time.
  int64_t posted_until_ns() const { return posted_until_ns_; }
  uint64_t lost_samples() const { return lost_samples_; }
  int64_t interval_ns() const { return interval_ns_; }

 private:
  void Run();
  void SetUp();
  void Rehearse();
  bool IsWanted();
  // Returns whether it ended only because it had fallen behind.
  bool SampleUntilGap();
  void MakeRoom(PmSampler::Batch& batch);
  bool Drain();
  int64_t WaitingSamples() const;
  // Returns false if the stream was stopped first.
  bool Sleep(int64_t duration_ns);
  void Write(const PmSampler::Batch& batch);
  void Post(Samples samples);

  const RecordingParts parts_;
  const std::vector<std::string> asked_metrics_;
  const uint32_t device_;
  const int64_t interval_ns_;
  const int64_t buffer_samples_;
  std::atomic<bool> needs_waking_ = true;
  std::atomic<int64_t> posted_until_ns_ = INT64_MAX;
  std::atomic<uint64_t> lost_samples_ = 0;
  const std::shared_ptr<std::atomic<size_t>> unwritten_samples_ =
      std::make_shared<std::atomic<size_t>>(0);

  // Owned by the thread. The batches outlive the sampler, which may point into them.
  std::array<PmSampler::Batch, 2> batches_;
  std::unique_ptr<PmSampler> sampler_;
  size_t next_batch_ = 0;
  std::thread evaluator_;
  int64_t buffer_bytes_ = 0;
  int64_t decoded_until_ns_ = 0;
  int64_t stopped_at_ns_ = 0;
  int64_t unpaused_at_ns_ = 0;
  int64_t cost_per_sample_ns_;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_wanted_ = false;
  bool is_stopping_ = false;
  bool has_ended_ = false;
  std::thread thread_;
};

}  // namespace klt::agent
