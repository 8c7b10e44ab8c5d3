#include "cupti_agent/tracing/stream_names.h"

#include <array>
#include <utility>

#include "cupti_agent/cupti/stream_place.h"

namespace klt::agent {
namespace {

constexpr size_t kMaxNames = 65'536;
constexpr size_t kMaxStreamNameBytes = 1024;

// These handles stand for another stream in each context, and are always valid.
bool IsDefault(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

}  // namespace

void StreamNames::Name(CUstream stream, std::string_view name) {
  {
    const std::lock_guard lock(mutex_);
    if (names_.size() == kMaxNames) names_.erase(names_.begin());
    const std::string& kept = names_[stream] = name.substr(0, kMaxStreamNameBytes);
    has_names_ = true;
    const auto place = places_.find(stream);
    if (place != places_.end() && !IsDefault(stream)) unwritten_[place->second] = kept;
  }
  CUcontext context = nullptr;
  if (IsDefault(stream) && cupti_ != nullptr &&
      driver_.load()->CtxGetCurrent(&context) == CUDA_SUCCESS) {
    Place(context, stream);
  }
}

void StreamNames::Attach(const CudaAccess& cuda, Subscription& subscription,
                         bool has_missed_calls) {
  {
    const std::lock_guard lock(mutex_);
    places_.clear();
    unwritten_.clear();
  }
  driver_ = &cuda.driver;
  cupti_ = &cuda.cupti;
  const auto forget = [this](const CUpti_ResourceData& resource) {
    const std::lock_guard lock(mutex_);
    names_.erase(resource.resourceHandle.stream);
    places_.erase(resource.resourceHandle.stream);
  };
  subscription.OnResource(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, forget);
  subscription.OnResource(CUPTI_CBID_RESOURCE_STREAM_CREATED,
                          [=, this](const CUpti_ResourceData& resource) {
                            forget(resource);  // The handle may have been another stream's.
                            Place(resource.context, resource.resourceHandle.stream);
                          });
  // A program may name its default stream before it has a context.
  subscription.OnResource(
      CUPTI_CBID_RESOURCE_CONTEXT_CREATED, [this](const CUpti_ResourceData& resource) {
        for (CUstream stream : std::array<CUstream, 2>{nullptr, CU_STREAM_LEGACY}) {
          PlaceIfNamed(resource.context, stream);
        }
      });
  // Such a recording has callbacks on these calls anyway.
  if (has_missed_calls) WatchUses(cuda, subscription);
}

void StreamNames::WatchUses(const CudaAccess& cuda, Subscription& subscription) {
  for (const std::string_view name :
       {"cuLaunchKernel", "cuLaunchKernelEx", "cuGraphLaunch", "cuMemcpyAsync",
        "cuMemcpyHtoDAsync_v2", "cuMemcpyDtoHAsync_v2", "cuMemcpyDtoDAsync_v2"}) {
    for (const CUpti_CallbackId id : cuda.driver_calls.StartingWith({name})) {
      const std::string_view suffix = cuda.driver_calls[id].substr(name.size());
      if (!suffix.empty() && suffix != "_ptsz") continue;
      const auto on_call = [this, name, is_per_thread = !suffix.empty()](
                               CUpti_CallbackId, const CUpti_CallbackData& call) {
        if (!has_names_ || !HasSucceeded(call)) return;
        const std::optional<CUstream> stream = StreamOfCall(name, call.functionParams);
        if (stream && (*stream != nullptr || !is_per_thread)) PlaceIfNamed(call.context, *stream);
      };
      subscription.OnCalls(CUPTI_CB_DOMAIN_DRIVER_API, {id}, on_call,
                           Subscription::Urgency::kWithFirstWindow);
    }
  }
}

void StreamNames::PlaceIfNamed(CUcontext context, CUstream stream) {
  std::unique_lock lock(mutex_);
  const bool is_due = names_.contains(stream) && !places_.contains(stream);
  lock.unlock();
  if (is_due) Place(context, stream);
}

void StreamNames::Place(CUcontext context, CUstream stream) {
  const CuptiLibrary* cupti = cupti_;
  if (cupti == nullptr || context == nullptr) return;
  const StreamKey place = PlaceOf(*cupti, context, stream, /*is_per_thread=*/false);
  const std::lock_guard lock(mutex_);
  places_[stream] = place;
  if (const auto name = names_.find(stream); name != names_.end()) unwritten_[place] = name->second;
}

void StreamNames::WriteTo(Description& description) {
  const std::lock_guard lock(mutex_);
  for (const auto& [stream, name] : std::exchange(unwritten_, {}))
    description.NameStream(stream, name);
}

}  // namespace klt::agent
