#include "cupti_agent/counters/sampling/sampled_counting.h"

#include <algorithm>

#include "cupti_agent/counters/selection/launch.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {

SampledCounting::SampledCounting(const RecordingParts& parts, const RecordOptions& options)
    : parts_(parts),
      options_(options.sampling),
      devices_(options.counters.devices),
      captures_(parts.cuda, parts.subscription) {
  parts.subscription.OnDriverCalls(LaunchCalls(parts.cuda.driver_calls),
                                   [this](CUpti_CallbackId, const CUpti_CallbackData& call) {
                                     if (call.callbackSite == CUPTI_API_ENTER)
                                       BeforeLaunch(call.context);
                                   });
}

void SampledCounting::BeforeLaunch(CUcontext context) {
  // Setting the sampler up could break a capture.
  if (context == nullptr || parts_.is_paused || captures_.IsAnyOpen()) return;
  uint32_t device = 0;
  if (!parts_.cuda.cupti.GetDeviceId.Tolerate(context, &device)) return;
  if (!devices_.empty() && !devices_.contains(device)) return;
  const std::lock_guard lock(mutex_);
  if (is_stopped_) return;
  std::unique_ptr<SampleStream>& stream = streams_[device];
  if (stream != nullptr && !stream->needs_waking()) return;
  const int64_t start_ns = NowNs();
  if (stream == nullptr) stream = std::make_unique<SampleStream>(parts_, options_, device);
  stream->Wake();
  parts_.writer.AddSpan(SpanKind::kProfilerSetup, {start_ns, NowNs()});
}

bool SampledCounting::HasPostedUpTo(int64_t time_ns) {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  return lock && std::all_of(streams_.begin(), streams_.end(), [&](const auto& entry) {
           return entry.second == nullptr || entry.second->posted_until_ns() >= time_ns;
         });
}

bool SampledCounting::Stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  bool have_ended = true;
  if (streams_.empty()) {
    notices_.push_back({notice::kNoKernelMatched,
                        "no counters were sampled: the program launched no kernel on a GPU that "
                        "was to be sampled. Check --devices and the capture window."});
  }
  for (auto& [device, stream] : streams_) {
    if (stream == nullptr) continue;
    const std::string gpu = "GPU " + std::to_string(device);
    if (!stream->Stop()) {
      have_ended = false;
      notices_.push_back({notice::kSamplesLost, "gave up waiting for the last samples of " + gpu +
                                                    ". Give a longer --sample-interval."});
    } else if (stream->lost_samples() > 0) {
      notices_.push_back(
          {notice::kSamplesLost,
           "the samples of " + gpu + " came faster than they could be read, and " +
               std::to_string(stream->lost_samples() * stream->interval_ns() / 1'000'000) +
               " ms have none. Give a longer --sample-interval, or record a shorter window."});
    }
  }
  return have_ended;
}

std::vector<Notice> SampledCounting::Conclude() { return notices_; }

}  // namespace klt::agent
