#pragma once

#include <functional>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "cupti_host/cupti_library.h"

namespace klt::agent {

// For a driver call. False as the call begins.
inline bool HasSucceeded(const CUpti_CallbackData& call) {
  return call.callbackSite == CUPTI_API_EXIT &&
         *static_cast<const CUresult*>(call.functionReturnValue) == CUDA_SUCCESS;
}

// For the resource callbacks about modules.
inline const CUpti_ModuleResourceData& ModuleIn(const CUpti_ResourceData& resource) {
  return *static_cast<const CUpti_ModuleResourceData*>(resource.resourceDescriptor);
}

// For those about graphs and their nodes.
inline const CUpti_GraphData& GraphIn(const CUpti_ResourceData& resource) {
  return *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
}

// The process's one CUPTI subscriber slot, and the handlers behind it. Handlers run on the
// program's threads, inside its CUDA calls.
class Subscription {
 public:
  using CallHandler = std::function<void(CUpti_CallbackId, const CUpti_CallbackData&)>;
  using ResourceHandler = std::function<void(const CUpti_ResourceData&)>;

  // Which Activate makes CUPTI report a call. Each reported call costs the program some 0.3 µs.
  enum class Urgency { kAtOnce, kWithFirstWindow };

  // Throws Failure, naming the holder if another profiler has the slot.
  explicit Subscription(const CuptiLibrary& cupti);
  ~Subscription();
  Subscription(const Subscription&) = delete;
  Subscription& operator=(const Subscription&) = delete;

  // Add every handler before Activate: dispatch reads them without a lock. Those of a call nest:
  // the first added is the first to see it begin and the last to see it end.
  void OnCalls(CUpti_CallbackDomain api, const std::vector<CUpti_CallbackId>& ids,
               const CallHandler& handler, Urgency urgency = Urgency::kAtOnce);
  void OnDriverCalls(const std::vector<CUpti_CallbackId>& ids, const CallHandler& handler) {
    OnCalls(CUPTI_CB_DOMAIN_DRIVER_API, ids, handler);
  }
  // Calls visit(params, context) after each such driver call that has succeeded.
  template <typename Params, typename Visitor>
  void OnSuccess(CUpti_CallbackId id, Visitor visit) {
    OnDriverCalls({id}, [visit](CUpti_CallbackId, const CUpti_CallbackData& call) {
      if (HasSucceeded(call)) visit(*static_cast<const Params*>(call.functionParams), call.context);
    });
  }
  void OnResource(CUpti_CallbackIdResource id, ResourceHandler handler);
  // CUPTI shuts itself down after such an error.
  void OnFatalError(std::function<void(const std::string&)> handler);
  void Activate(Urgency urgency);

  // For a thread of the agent's own: handlers do not see its CUDA calls.
  static void IgnoreCallsOfThisThread();
  // On such a thread: `on_enter` sees the driver call that `call` makes, if some handler is for it.
  static void WatchOwnCall(const std::function<void(const CUpti_CallbackData&)>& on_enter,
                           const std::function<void()>& call);

  // No handler starts after this. Returns false if one is still running after some seconds; what
  // handlers use must then be leaked.
  bool Deactivate();
  // Gives the slot back, as the destructor would. Prints the errors that the trace is too late for.
  void Unsubscribe() noexcept;

 private:
  using Handler = std::function<void(CUpti_CallbackId, const void*)>;

  using Key = std::pair<CUpti_CallbackDomain, CUpti_CallbackId>;

  void Add(Key key, Urgency urgency, Handler handler);
  static void Dispatch(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                       const void* data) noexcept;

  const CuptiLibrary& cupti_;
  CUpti_SubscriberHandle subscriber_ = nullptr;
  std::map<Key, std::vector<Handler>> handlers_;
  std::map<Urgency, std::vector<Key>> to_enable_;
};

}  // namespace klt::agent
