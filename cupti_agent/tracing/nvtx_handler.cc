#include "cupti_agent/tracing/nvtx_handler.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <pthread.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>

#include "common/base/text.h"
#include "cupti_agent/nccl/nccl_calls.h"
#include "cupti_agent/tracing/nvtx_payloads.h"
#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/tracing/packed_arguments.h"
#include "cupti_agent/writer/host.h"

namespace klt::agent {
namespace {

using Attributes = const nvtxEventAttributes_t*;

using Resource = const nvtxResourceAttributes_t*;

// It is the last field of both structs.
template <typename Struct>
bool HasMessage(const Struct* attributes) {
  return attributes != nullptr &&
         attributes->size >= offsetof(Struct, message) + sizeof(nvtxMessageValue_t);
}

// The text of a message, in whichever of NVTX's forms it came, as UTF-8.
class Message {
 public:
  explicit Message(const char* text) { SetNarrow(text); }
  explicit Message(const wchar_t* text) { SetWide(text); }
  template <typename Struct>
  explicit Message(const Struct* attributes) {
    if (!HasMessage(attributes)) return;
    const nvtxMessageValue_t& message = attributes->message;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) SetNarrow(message.ascii);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) SetWide(message.unicode);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED) {
      text_ = NvtxRecorder::Names().Find(reinterpret_cast<uintptr_t>(message.registered));
    }
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;

  std::string_view text() const { return text_.substr(0, kMaxTextBytes); }

 private:
  void SetNarrow(const char* text) {
    if (text != nullptr) text_ = text;
  }
  void SetWide(const wchar_t* text) {
    for (; text != nullptr && *text != L'\0'; ++text) AppendUtf8(*text, converted_);
    text_ = converted_;
  }

  std::string_view text_;
  std::string converted_;
};

// A handle that we never gave out stands for the default domain.
uint32_t DomainOf(nvtxDomainHandle_t domain) {
  const auto handle = reinterpret_cast<uintptr_t>(domain);
  if (handle == 0 || NvtxRecorder::Names().Find(handle).empty()) return 0;
  return static_cast<uint32_t>(handle);
}

bool IsNccl(uint32_t domain) { return domain != 0 && NvtxRecorder::Names().Find(domain) == "NCCL"; }

// What follows the domain in a call of the payload extension.
struct Payloads {
  const nvtxPayloadData_t* data;
  size_t count;
};

void CountIfCut(const NvtxDetails& details) {
  if (!details.is_whole) NvtxRecorder::Get().CountUnreadPayloads(1);
}

// Calls use(name, arguments) with what a range or a mark begins with.
template <typename Text>
void WithContent(uint32_t domain, Text text, const auto& use) {
  if constexpr (std::is_same_v<Text, Attributes>) {
    if (HasMessage(text) && HasDetails(*text)) {
      const NvtxDetails details = DetailsOf(domain, *text);
      CountIfCut(details);
      const Message message(text);
      return use(!details.message.empty()  ? details.message
                 : !message.text().empty() ? message.text()
                                           : details.schema_name,
                 details.arguments);
    }
  }
  return use(Message(text).text(), {});
}

void WithContent(uint32_t domain, Payloads payloads, const auto& use) {
  const NvtxDetails details = DetailsOf(domain, payloads.data, payloads.count);
  CountIfCut(details);
  return use(!details.message.empty() ? details.message : details.schema_name, details.arguments);
}

template <typename Text>
void DomainMark(nvtxDomainHandle_t handle, Text text) noexcept {
  Guarded([&] {
    const uint32_t domain = DomainOf(handle);
    WithContent(domain, text, [&](std::string_view name, std::string_view arguments) {
      NvtxRecorder::Get().Mark(domain, name, arguments);
    });
  });
}

template <typename Text>
nvtxRangeId_t DomainStart(nvtxDomainHandle_t handle, Text text) noexcept {
  nvtxRangeId_t id = 0;
  Guarded([&] {
    const uint32_t domain = DomainOf(handle);
    WithContent(domain, text, [&](std::string_view name, std::string_view arguments) {
      id = NvtxRecorder::Get().Start(domain, name, arguments);
    });
  });
  return id;
}

void DomainEnd(nvtxDomainHandle_t, nvtxRangeId_t id) noexcept {
  Guarded([&] { NvtxRecorder::Get().End(id, {}, {}); });
}

template <typename Text>
int DomainPush(nvtxDomainHandle_t handle, Text text) noexcept {
  int depth = -1;
  Guarded([&] {
    const uint32_t domain = DomainOf(handle);
    WithContent(domain, text, [&](std::string_view name, std::string_view arguments) {
      depth = NvtxRecorder::Get().Push(domain, name);
      if (!arguments.empty()) NvtxRecorder::Get().Amend(domain, {}, arguments);
      if (IsNccl(domain)) NcclCalls::Get().Enter(name, Unpack(arguments));
    });
  });
  return depth;
}

int DomainPop(nvtxDomainHandle_t handle) noexcept {
  int depth = -1;
  Guarded([&] {
    const uint32_t domain = DomainOf(handle);
    depth = NvtxRecorder::Get().Pop(domain);
    if (IsNccl(domain)) NcclCalls::Get().Leave();
  });
  return depth;
}

template <typename Text>
void Mark(Text text) noexcept {
  DomainMark(nullptr, text);
}

template <typename Text>
nvtxRangeId_t Start(Text text) noexcept {
  return DomainStart(nullptr, text);
}

void End(nvtxRangeId_t id) noexcept { DomainEnd(nullptr, id); }

template <typename Text>
int Push(Text text) noexcept {
  return DomainPush(nullptr, text);
}

int Pop() noexcept { return DomainPop(nullptr); }

template <typename Text>
void NameThread(uint32_t thread, Text text) noexcept {
  Guarded([&] { NvtxRecorder::Get().NameThread(thread, Message(text).text()); });
}

template <typename Text>
void DomainNameCategory(nvtxDomainHandle_t domain, uint32_t category, Text text) noexcept {
  Guarded([&] {
    NvtxRecorder::Names().NameCategory(DomainOf(domain), category, Message(text).text());
  });
}

template <typename Text>
void NameCategory(uint32_t category, Text text) noexcept {
  DomainNameCategory(nullptr, category, text);
}

// The runtime's streams are the driver's.
template <typename Text>
void NameStream(CUstream stream, Text text) noexcept {
  Guarded([&] { NvtxRecorder::Get().stream_names().Name(stream, Message(text).text()); });
}

// The name outlives the object, as the trace does the stream.
nvtxResourceHandle_t CreateResource(nvtxDomainHandle_t, Resource resource) noexcept {
  if (!HasMessage(resource)) return nullptr;
  const int32_t type = resource->identifierType;
  if (type == NVTX_RESOURCE_TYPE_CUDA_STREAM || type == NVTX_RESOURCE_TYPE_CUDART_STREAM) {
    NameStream(static_cast<CUstream>(const_cast<void*>(resource->identifier.pValue)), resource);
  } else if (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE) {
    NameThread(static_cast<uint32_t>(resource->identifier.ullValue), resource);
  } else if (type == NVTX_RESOURCE_TYPE_GENERIC_THREAD_POSIX &&
             resource->identifier.ullValue == pthread_self()) {
    NameThread(CurrentThreadId(), resource);
  }
  return nullptr;
}

void MarkPayload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data, size_t count) noexcept {
  DomainMark(domain, Payloads{data, count});
}

int PushPayload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data, size_t count) noexcept {
  return DomainPush(domain, Payloads{data, count});
}

nvtxRangeId_t StartPayload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data,
                           size_t count) noexcept {
  return DomainStart(domain, Payloads{data, count});
}

// Reading has a guard of its own, so that the range ends whatever becomes of its payloads.
NvtxDetails DetailsAtEnd(nvtxDomainHandle_t domain, Payloads payloads) noexcept {
  NvtxDetails details;
  Guarded([&] {
    details = DetailsOf(DomainOf(domain), payloads.data, payloads.count);
    CountIfCut(details);
  });
  return details;
}

int PopPayload(nvtxDomainHandle_t domain, const nvtxPayloadData_t* data, size_t count) noexcept {
  const NvtxDetails details = DetailsAtEnd(domain, {data, count});
  Guarded([&] {
    NvtxRecorder::Get().Amend(DomainOf(domain), details.message, details.arguments);
    if (IsNccl(DomainOf(domain))) NcclCalls::Get().NoteResult(Unpack(details.arguments));
  });
  return DomainPop(domain);
}

void EndPayload(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t* data,
                size_t count) noexcept {
  const NvtxDetails details = DetailsAtEnd(domain, {data, count});
  Guarded([&] { NvtxRecorder::Get().End(id, details.message, details.arguments); });
}

template <typename Struct, uint64_t (*kRegister)(uint32_t, const Struct&)>
uint64_t RegisterType(nvtxDomainHandle_t domain, const Struct* attributes) noexcept {
  uint64_t id = 0;
  if (attributes != nullptr) Guarded([&] { id = kRegister(DomainOf(domain), *attributes); });
  return id;
}

// Libraries skip their ranges unless this says yes, and a recording may start inside any of them.
uint8_t IsDomainEnabled(nvtxDomainHandle_t) noexcept { return 1; }

// Events that come later, with times of the program's own clocks.
void CountDeferred() noexcept {
  Guarded([] { NvtxRecorder::Get().CountUnreadPayloads(1); });
}
void SubmitEvent(nvtxDomainHandle_t, const nvtxPayloadData_t*, size_t) noexcept { CountDeferred(); }
void SubmitBatch(nvtxDomainHandle_t, const nvtxEventBatch_t*) noexcept { CountDeferred(); }

template <typename Handle, typename Text>
Handle Register(Text text) noexcept {
  uintptr_t handle = 0;
  Guarded([&] { handle = NvtxRecorder::Names().Register(Message(text).text()); });
  return reinterpret_cast<Handle>(handle);  // NOLINT(performance-no-int-to-ptr): it is opaque.
}

template <typename Text>
nvtxStringHandle_t RegisterString(nvtxDomainHandle_t, Text text) noexcept {
  return Register<nvtxStringHandle_t>(text);
}

// One of NVTX's tables of function pointers. Older NVTX versions have shorter ones.
class FunctionTable {
 public:
  FunctionTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &last_id_) == 0) slots_ = nullptr;
  }

  template <typename Function>
  void Set(unsigned id, Function* function) {
    if (slots_ == nullptr || id > last_id_ || slots_[id] == nullptr) return;
    *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned last_id_ = 0;
};

}  // namespace

bool InstallNvtxHandler(NvtxExportTableGetter get_export_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_export_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr) return false;
  using Narrow = const char*;
  using Wide = const wchar_t*;

  FunctionTable core(*callbacks, NVTX_CB_MODULE_CORE);
  core.Set(NVTX_CBID_CORE_MarkEx, &Mark<Attributes>);
  core.Set(NVTX_CBID_CORE_MarkA, &Mark<Narrow>);
  core.Set(NVTX_CBID_CORE_MarkW, &Mark<Wide>);
  core.Set(NVTX_CBID_CORE_RangeStartEx, &Start<Attributes>);
  core.Set(NVTX_CBID_CORE_RangeStartA, &Start<Narrow>);
  core.Set(NVTX_CBID_CORE_RangeStartW, &Start<Wide>);
  core.Set(NVTX_CBID_CORE_RangeEnd, &End);
  core.Set(NVTX_CBID_CORE_RangePushEx, &Push<Attributes>);
  core.Set(NVTX_CBID_CORE_RangePushA, &Push<Narrow>);
  core.Set(NVTX_CBID_CORE_RangePushW, &Push<Wide>);
  core.Set(NVTX_CBID_CORE_RangePop, &Pop);
  core.Set(NVTX_CBID_CORE_NameOsThreadA, &NameThread<Narrow>);
  core.Set(NVTX_CBID_CORE_NameOsThreadW, &NameThread<Wide>);
  core.Set(NVTX_CBID_CORE_NameCategoryA, &NameCategory<Narrow>);
  core.Set(NVTX_CBID_CORE_NameCategoryW, &NameCategory<Wide>);

  FunctionTable domains(*callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set(NVTX_CBID_CORE2_DomainMarkEx, &DomainMark<Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeStartEx, &DomainStart<Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangeEnd, &DomainEnd);
  domains.Set(NVTX_CBID_CORE2_DomainRangePushEx, &DomainPush<Attributes>);
  domains.Set(NVTX_CBID_CORE2_DomainRangePop, &DomainPop);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringA, &RegisterString<Narrow>);
  domains.Set(NVTX_CBID_CORE2_DomainRegisterStringW, &RegisterString<Wide>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateA, &Register<nvtxDomainHandle_t, Narrow>);
  domains.Set(NVTX_CBID_CORE2_DomainCreateW, &Register<nvtxDomainHandle_t, Wide>);
  domains.Set(NVTX_CBID_CORE2_DomainNameCategoryA, &DomainNameCategory<Narrow>);
  domains.Set(NVTX_CBID_CORE2_DomainNameCategoryW, &DomainNameCategory<Wide>);
  domains.Set(NVTX_CBID_CORE2_DomainResourceCreate, &CreateResource);

  FunctionTable driver(*callbacks, NVTX_CB_MODULE_CUDA);
  driver.Set(NVTX_CBID_CUDA_NameCuStreamA, &NameStream<Narrow>);
  driver.Set(NVTX_CBID_CUDA_NameCuStreamW, &NameStream<Wide>);

  FunctionTable runtime(*callbacks, NVTX_CB_MODULE_CUDART);
  runtime.Set(NVTX_CBID_CUDART_NameCudaStreamA, &NameStream<Narrow>);
  runtime.Set(NVTX_CBID_CUDART_NameCudaStreamW, &NameStream<Wide>);
  return true;
}

bool InstallNvtxExtension(const nvtxExtModuleInfo_t& module) {
  // Since version 1.3, which NCCL has long carried, the extension has only grown.
  constexpr uint16_t kOldestVersion = 0x0103;
  if (module.moduleId != NVTX_EXT_PAYLOAD_MODULEID || module.compatId < kOldestVersion ||
      module.compatId >> 8 != kOldestVersion >> 8 || module.segmentsCount == 0) {
    return false;
  }
  const nvtxExtModuleSegment_t& segment = module.segments[0];
  const auto set = [&](size_t slot, auto* function) {
    if (slot < segment.slotCount)
      segment.functionSlots[slot] = reinterpret_cast<intptr_t>(function);
  };
  set(NVTX3EXT_CBID_nvtxPayloadSchemaRegister,
      &RegisterType<nvtxPayloadSchemaAttr_t, RegisterSchema>);
  set(NVTX3EXT_CBID_nvtxPayloadEnumRegister,
      &RegisterType<nvtxPayloadEnumAttr_t, RegisterEnumeration>);
  set(NVTX3EXT_CBID_nvtxMarkPayload, &MarkPayload);
  set(NVTX3EXT_CBID_nvtxRangePushPayload, &PushPayload);
  set(NVTX3EXT_CBID_nvtxRangePopPayload, &PopPayload);
  set(NVTX3EXT_CBID_nvtxRangeStartPayload, &StartPayload);
  set(NVTX3EXT_CBID_nvtxRangeEndPayload, &EndPayload);
  set(NVTX3EXT_CBID_nvtxDomainIsEnabled, &IsDomainEnabled);
  set(NVTX3EXT_CBID_nvtxEventSubmit, &SubmitEvent);
  set(NVTX3EXT_CBID_nvtxEventBatchSubmit, &SubmitBatch);
  return true;
}

}  // namespace klt::agent
