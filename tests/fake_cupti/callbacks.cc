// The Callback API, versions and names, and the injection of faults.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <mutex>
#include <set>
#include <utility>

#include "tests/fake_cupti/fake_cupti.h"

namespace klt::fake {
namespace {

struct Subscriber {
  Cupti cupti;
  std::atomic<pid_t> process = 0;
  std::mutex mutex;
  CUpti_CallbackFunc callback = nullptr;
  void* user_data = nullptr;
  std::set<std::pair<CUpti_CallbackDomain, CUpti_CallbackId>> enabled;
};

Subscriber& TheSubscriber() {
  static auto* const subscriber = new Subscriber;
  return *subscriber;
}

[[noreturn]] void Die(const char* function, const char* reason) {
  std::fprintf(stderr, "fake CUPTI: %s %s\n", function, reason);
  std::abort();
}

}  // namespace

CUptiResult InjectedFault(const char* function) {
  const pid_t process = TheSubscriber().process;
  if (process != 0 && process != getpid()) Die(function, "was called in a forked child");
  const char* faults = std::getenv("FAKE_CUPTI_FAIL");
  if (faults == nullptr) return CUPTI_SUCCESS;
  const std::string list = faults;
  const std::string key = std::string(function) + ":";
  const size_t found = list.find(key);
  if (found == std::string::npos) return CUPTI_SUCCESS;
  return static_cast<CUptiResult>(std::stoi(list.substr(found + key.size())));
}

void* FindInRealCupti(const char* function) {
  std::filesystem::path path = KERNELIGHT_REAL_CUPTI;
  static void* const library = dlopen(path.c_str(), RTLD_NOW);
  if (std::string_view(function).starts_with("cuptiProfilerHost")) {
    // CUPTI opens this by its bare name.
    [[maybe_unused]] static void* const catalogue =
        dlopen(path.replace_filename("libnvperf_host.so").c_str(), RTLD_NOW);
  }
  void* address = library != nullptr ? dlsym(library, function) : nullptr;
  if (address == nullptr) Die(function, "is not in " KERNELIGHT_REAL_CUPTI);
  return address;
}

void Cupti::Notify(CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
  Subscriber& subscriber = TheSubscriber();
  std::unique_lock lock(subscriber.mutex);
  if (!subscriber.enabled.contains({domain, id})) return;
  const CUpti_CallbackFunc callback = subscriber.callback;
  void* user_data = subscriber.user_data;
  lock.unlock();
  callback(user_data, domain, id, data);
}

}  // namespace klt::fake

using namespace klt::fake;

CUptiResult cuptiGetVersion(uint32_t* version) {
  return Serve(__func__, [&] { *version = Setting("FAKE_CUPTI_VERSION", 130001); });
}

CUptiResult cuptiGetResultString(CUptiResult result, const char** str) {
  return Forward(__func__, result, str);
}

CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t cbid, const char** name) {
  return Forward(__func__, domain, cbid, name);
}

CUptiResult cuptiGetDeviceId(CUcontext context, uint32_t* deviceId) {
  return Serve(__func__, [&] { *deviceId = DeviceOf(context); });
}

CUptiResult cuptiGetContextId(CUcontext context, uint32_t* contextId) {
  return Serve(__func__, [&] { *contextId = DeviceOf(context) + 1; });
}

// The fake driver's handles of streams and nodes are their ids.
CUptiResult cuptiGetStreamIdEx(CUcontext, CUstream stream, uint8_t, uint32_t* streamId) {
  return Serve(__func__, [&] { *streamId = reinterpret_cast<uintptr_t>(stream); });
}

CUptiResult cuptiGetGraphExecId(CUgraphExec graphExec, uint32_t* pId) {
  return Serve(__func__, [&] { *pId = reinterpret_cast<uintptr_t>(graphExec); });
}

CUptiResult cuptiGetGraphNodeId(CUgraphNode node, uint64_t* nodeId) {
  return Serve(__func__, [&] { *nodeId = reinterpret_cast<uintptr_t>(node); });
}

CUptiResult cuptiSubscribe_v2(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                              void* userdata, CUpti_SubscriberParams* pParams) {
  // Both versions fail under the one name.
  return Serve("cuptiSubscribe", [&] {
    Subscriber& slot = TheSubscriber();
    const std::lock_guard lock(slot.mutex);
    const char* holder = slot.callback != nullptr ? "" : std::getenv("FAKE_CUPTI_HOLDER");
    if (holder != nullptr) {
      if (pParams != nullptr && pParams->oldSubscriberName != nullptr) {
        std::snprintf(pParams->oldSubscriberName, pParams->oldSubscriberSize, "%s", holder);
      }
      return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    slot.process = getpid();
    slot.callback = callback;
    slot.user_data = userdata;
    *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&slot);
    Attach(&slot.cupti);
    return CUPTI_SUCCESS;
  });
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* userdata) {
  return cuptiSubscribe_v2(subscriber, callback, userdata, nullptr);
}

CUptiResult cuptiUnsubscribe(CUpti_SubscriberHandle) {
  return Serve(__func__, [] {
    const std::lock_guard lock(TheSubscriber().mutex);
    TheSubscriber().callback = nullptr;
    TheSubscriber().enabled.clear();
  });
}

CUptiResult cuptiEnableCallback(uint32_t enable, CUpti_SubscriberHandle,
                                CUpti_CallbackDomain domain, CUpti_CallbackId cbid) {
  return Serve(__func__, [&] {
    const std::lock_guard lock(TheSubscriber().mutex);
    TheSubscriber().enabled.erase({domain, cbid});
    if (enable != 0) TheSubscriber().enabled.emplace(domain, cbid);
  });
}
