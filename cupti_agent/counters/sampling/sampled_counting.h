#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include "cupti_agent/counters/capture_watch.h"
#include "cupti_agent/counters/counting.h"
#include "cupti_agent/counters/sampling/sample_stream.h"

namespace klt::agent {

// --sample-counters: has each GPU sampled from the program's first launch on it.
class SampledCounting : public Counting {
 public:
  SampledCounting(const RecordingParts& parts, const RecordOptions& options);

  bool HasPostedUpTo(int64_t time_ns) override;
  bool Stop() override;
  std::vector<Notice> Conclude() override;

 private:
  void BeforeLaunch(CUcontext context);

  const RecordingParts parts_;
  const SamplingOptions options_;
  const std::set<uint64_t> devices_;
  CaptureWatch captures_;

  std::mutex mutex_;
  std::map<uint32_t, std::unique_ptr<SampleStream>> streams_;  // By device.
  bool is_stopped_ = false;
  std::vector<Notice> notices_;
};

}  // namespace klt::agent
