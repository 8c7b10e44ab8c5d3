#include "cupti_agent/tracing/nvtx_handler.h"

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include <cstddef>
#include <string>
#include <string_view>

#include "cupti_agent/tracing/nvtx_recorder.h"
#include "cupti_agent/writer/host.h"
#include "proto/text.h"

namespace klt::agent {
namespace {

using Attributes = const nvtxEventAttributes_t*;

// The text of a message, in whichever of NVTX's forms it came, as UTF-8.
class Message {
 public:
  explicit Message(const char* text) { SetNarrow(text); }
  explicit Message(const wchar_t* text) { SetWide(text); }
  explicit Message(Attributes attributes) {
    constexpr size_t kSizeWithMessage =
        offsetof(nvtxEventAttributes_t, message) + sizeof(nvtxMessageValue_t);
    if (attributes == nullptr || attributes->size < kSizeWithMessage) return;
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

template <typename Text>
void DomainMark(nvtxDomainHandle_t domain, Text text) noexcept {
  Guarded([&] { NvtxRecorder::Get().Mark(DomainOf(domain), Message(text).text()); });
}

template <typename Text>
nvtxRangeId_t DomainStart(nvtxDomainHandle_t domain, Text text) noexcept {
  nvtxRangeId_t id = 0;
  Guarded([&] { id = NvtxRecorder::Get().Start(DomainOf(domain), Message(text).text()); });
  return id;
}

void DomainEnd(nvtxDomainHandle_t, nvtxRangeId_t id) noexcept {
  Guarded([&] { NvtxRecorder::Get().End(id); });
}

template <typename Text>
int DomainPush(nvtxDomainHandle_t domain, Text text) noexcept {
  int depth = -1;
  Guarded([&] { depth = NvtxRecorder::Get().Push(DomainOf(domain), Message(text).text()); });
  return depth;
}

int DomainPop(nvtxDomainHandle_t domain) noexcept {
  int depth = -1;
  Guarded([&] { depth = NvtxRecorder::Get().Pop(DomainOf(domain)); });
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
  return true;
}

}  // namespace klt::agent
