#include "cupti_agent/cupti/subscription.h"

#include <atomic>
#include <chrono>
#include <thread>

#include "cupti_agent/writer/host.h"
#include "cupti_host/subscriber_slot.h"

namespace klt::agent {
namespace {

constexpr int64_t kHandlerWaitNs = 5'000'000'000;

// Not CUPTI's user pointer, since a callback can still arrive after cuptiUnsubscribe.
std::atomic<const Subscription*> active_subscription = nullptr;
std::atomic<int> running_dispatches = 0;
thread_local bool is_in_handler = false;
thread_local const std::function<void(const CUpti_CallbackData&)>* on_own_call = nullptr;

}  // namespace

Subscription::Subscription(const CuptiLibrary& cupti)
    : cupti_(cupti), subscriber_(TakeSubscriberSlot(cupti, &Dispatch)) {}

Subscription::~Subscription() {
  Deactivate();
  Unsubscribe();
}

void Subscription::Unsubscribe() noexcept {
  Guarded([this] {
    if (subscriber_ != nullptr) cupti_.Unsubscribe.Tolerate(std::exchange(subscriber_, nullptr));
    for (const Failure& failure : cupti_.TakeToleratedFailures()) Say(failure.what());
  });
}

void Subscription::Add(Key key, Urgency urgency, Handler handler) {
  handlers_[key].push_back(std::move(handler));
  to_enable_[urgency].push_back(key);
}

void Subscription::OnCalls(CUpti_CallbackDomain api, const std::vector<CUpti_CallbackId>& ids,
                           const CallHandler& handler, Urgency urgency) {
  for (const CUpti_CallbackId id : ids) {
    Add({api, id}, urgency, [handler](CUpti_CallbackId call, const void* data) {
      handler(call, *static_cast<const CUpti_CallbackData*>(data));
    });
  }
}

void Subscription::OnResource(CUpti_CallbackIdResource id, ResourceHandler handler) {
  Add({CUPTI_CB_DOMAIN_RESOURCE, id}, Urgency::kAtOnce,
      [handler = std::move(handler)](CUpti_CallbackId, const void* data) {
        handler(*static_cast<const CUpti_ResourceData*>(data));
      });
}

void Subscription::OnFatalError(std::function<void(const std::string&)> handler) {
  Add({CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR}, Urgency::kAtOnce,
      [handler = std::move(handler)](CUpti_CallbackId, const void* data) {
        const auto& error = static_cast<const CUpti_StateData*>(data)->notification;
        handler(error.message != nullptr ? error.message : "error " + std::to_string(error.result));
      });
}

void Subscription::Activate(Urgency urgency) {
  active_subscription = this;
  for (const auto& [domain, id] : std::exchange(to_enable_[urgency], {})) {
    cupti_.EnableCallback.IfKnown(1U, subscriber_, domain, id);
  }
}

void Subscription::IgnoreCallsOfThisThread() { is_in_handler = true; }

void Subscription::WatchOwnCall(const std::function<void(const CUpti_CallbackData&)>& on_enter,
                                const std::function<void()>& call) {
  on_own_call = &on_enter;
  Guarded(call);
  on_own_call = nullptr;
}

bool Subscription::Deactivate() {
  const Subscription* expected = this;
  active_subscription.compare_exchange_strong(expected, nullptr);
  const int64_t deadline_ns = NowNs() + kHandlerWaitNs;
  while (running_dispatches > 0) {
    if (NowNs() > deadline_ns) return false;
    std::this_thread::sleep_for(std::chrono::microseconds(100));
  }
  return true;
}

void Subscription::Dispatch(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                            const void* data) noexcept {
  if (data == nullptr) return;
  if (on_own_call != nullptr && domain == CUPTI_CB_DOMAIN_DRIVER_API) {
    Guarded([&] {
      (*std::exchange(on_own_call, nullptr))(*static_cast<const CUpti_CallbackData*>(data));
    });
  }
  if (active_subscription == nullptr) return;
  // CUPTI reports the calls that a handler makes too, and they are not the program's.
  const bool is_call =
      domain == CUPTI_CB_DOMAIN_DRIVER_API || domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  if (is_call && is_in_handler) return;
  const bool was_in_handler = std::exchange(is_in_handler, true);
  ++running_dispatches;
  if (const Subscription* subscription = active_subscription) {
    if (const auto found = subscription->handlers_.find({domain, id});
        found != subscription->handlers_.end()) {
      const std::vector<Handler>& handlers = found->second;
      const bool ends_call =
          is_call && static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT;
      for (size_t i = 0; i < handlers.size(); ++i) {
        Guarded([&] { handlers[ends_call ? handlers.size() - 1 - i : i](id, data); });
      }
    }
  }
  --running_dispatches;
  is_in_handler = was_in_handler;
}

}  // namespace klt::agent
