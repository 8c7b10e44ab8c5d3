// The Callback API, versions and names, and the injection of faults.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <map>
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
  std::string name;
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

// From 1. The first two go into the log.
int CountCall(const char* function) {
  static auto* const mutex = new std::mutex;
  static auto* const counts = new std::map<std::string, int>;
  const std::lock_guard lock(*mutex);
  const int count = ++(*counts)[function];
  const char* log = std::getenv("FAKE_CUPTI_LOG");
  if (log != nullptr && count <= 2) std::ofstream(log, std::ios::app) << function << '\n';
  return count;
}

CUptiResult Subscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                      void* user_data, const CUpti_SubscriberParams& params) {
  const char* busy = std::getenv("FAKE_CUDA_BUSY");
  while (busy != nullptr && access(busy, F_OK) == 0) usleep(1000);
  // Both versions fail under the one name.
  return Serve("cuptiSubscribe", [&] {
    Subscriber& slot = TheSubscriber();
    const std::lock_guard lock(slot.mutex);
    const char* holder =
        slot.callback != nullptr ? slot.name.c_str() : std::getenv("FAKE_CUPTI_HOLDER");
    if (holder != nullptr) {
      std::snprintf(params.oldSubscriberName, params.oldSubscriberSize, "%s", holder);
      return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    }
    slot.process = getpid();
    slot.callback = callback;
    slot.user_data = user_data;
    slot.name = params.subscriberName != nullptr ? params.subscriberName : "";
    *subscriber = reinterpret_cast<CUpti_SubscriberHandle>(&slot);
    Attach(&slot.cupti);
    return CUPTI_SUCCESS;
  });
}

}  // namespace

CUptiResult InjectedFault(const char* function) {
  const pid_t process = TheSubscriber().process;
  if (process != 0 && process != getpid()) Die(function, "was called in a forked child");
  const char* faults = std::getenv("FAKE_CUPTI_FAIL");
  if (faults == nullptr && std::getenv("FAKE_CUPTI_LOG") == nullptr) return CUPTI_SUCCESS;
  const int call = CountCall(function);
  const std::string list = faults != nullptr ? faults : "";
  const std::string key = std::string(function) + ":";
  const size_t found = list.find(key);
  if (found == std::string::npos) return CUPTI_SUCCESS;
  char* rest = nullptr;
  const auto code = static_cast<CUptiResult>(std::strtol(&list[found + key.size()], &rest, 10));
  return *rest != '@' || std::strtol(rest + 1, nullptr, 10) == call ? code : CUPTI_SUCCESS;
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
  // A call that is newer than any header.
  if (domain == CUPTI_CB_DOMAIN_RUNTIME_API && cbid == 1500) {
    return Serve(__func__, [&] { *name = "cudaFromTheFuture_v13090"; });
  }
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
  if (Setting("FAKE_CUPTI_VERSION", 130001) < 130000) Die(__func__, "is not in CUPTI 12");
  if (const CUptiResult fault = InjectedFault(__func__); fault != CUPTI_SUCCESS) return fault;
  return Subscribe(subscriber, callback, userdata, *pParams);
}

CUptiResult cuptiSubscribe(CUpti_SubscriberHandle* subscriber, CUpti_CallbackFunc callback,
                           void* userdata) {
  return Subscribe(subscriber, callback, userdata, {});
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

// Not CUPTI's. The number of callbacks that are on.
extern "C" size_t FakeCallbacksEnabled() {
  const std::lock_guard lock(TheSubscriber().mutex);
  return TheSubscriber().enabled.size();
}
