// NVTX's attributes, payloads and names, through its own headers.
#include <dlfcn.h>
#include <nvtx3/nvToolsExtCuda.h>
#include <nvtx3/nvToolsExtCudaRt.h>
#include <nvtx3/nvToolsExtPayload.h>

#include <array>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <vector>

#include "cupti_agent/nccl/plugin/event.h"
#include "tests/fake_cupti/fake_gpu.h"
#include "tests/fake_cupti/scenarios.h"

namespace klt::fake {
namespace {

#define TYPE(name) NVTX_PAYLOAD_ENTRY_TYPE_##name
#define FLAG(name) NVTX_PAYLOAD_ENTRY_FLAG_##name

struct Entry {
  uint64_t type;
  const char* name;
  uint64_t flags = 0;
  uint64_t detail = 0;
  uint64_t offset = 0;
};

struct SchemaOptions {
  uint64_t type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  uint64_t id = 0;
  size_t packing = 0;
};

// What it registers is gone when it returns.
uint64_t Schema(nvtxDomainHandle_t domain, const std::vector<Entry>& entries,
                SchemaOptions options = {}) {
  std::vector<nvtxPayloadSchemaEntry_t> list;
  list.reserve(entries.size());
  for (const Entry& each : entries) {
    list.push_back(
        {each.flags, each.type, each.name, nullptr, each.detail, each.offset, nullptr, nullptr});
  }
  nvtxPayloadSchemaAttr_t schema{};
  schema.fieldMask = NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES |
                     NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT |
                     (options.id != 0 ? NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID : 0);
  schema.type = options.type;
  schema.entries = list.data();
  schema.numEntries = list.size();
  schema.packAlign = options.packing;
  schema.schemaId = options.id;
  return nvtxPayloadSchemaRegister(domain, &schema);
}

uint64_t Enumeration(nvtxDomainHandle_t domain, const std::vector<nvtxPayloadEnum_t>& entries,
                     uint64_t id = 0) {
  nvtxPayloadEnumAttr_t enumeration{};
  enumeration.fieldMask =
      NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES | NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES |
      NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE | (id != 0 ? NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID : 0);
  enumeration.entries = entries.data();
  enumeration.numEntries = entries.size();
  enumeration.sizeOfEnum = sizeof(int);
  enumeration.schemaId = id;
  return nvtxPayloadEnumRegister(domain, &enumeration);
}

nvtxEventAttributes_t Named(const char* name) {
  nvtxEventAttributes_t event{};
  event.version = NVTX_VERSION;
  event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
  event.messageType = NVTX_MESSAGE_TYPE_ASCII;
  event.message.ascii = name;
  return event;
}

nvtxEventAttributes_t Carrying(const char* name, const nvtxPayloadData_t* payloads, int count = 1) {
  nvtxEventAttributes_t event = Named(name);
  event.payloadType = NVTX_PAYLOAD_TYPE_EXT;
  event.payload.ullValue = reinterpret_cast<uintptr_t>(payloads);
  event.reserved0 = count;
  return event;
}

void Mark(const char* name, nvtxPayloadData_t payload) {
  const nvtxEventAttributes_t event = Carrying(name, &payload);
  nvtxMarkEx(&event);
}

template <typename Value>
void Mark(const char* name, uint64_t schema, const Value& value) {
  Mark(name, {schema, sizeof value, &value});
}

// As NCCL does: ids of its own choice, an enumeration, and a payload that is known only at the end.
void Collectives() {
  nvtxDomainHandle_t domain = nvtxDomainCreateA("collectives");
  constexpr uint64_t kId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START;
  struct Reduction {
    uint64_t communicator;
    size_t bytes;
    int operation;
  };
  Schema(domain,
         {{TYPE(UINT64), "communicator"},
          {TYPE(SIZE), "size", 0, 0, 8},
          {kId + 1, "operation", 0, 0, 16}},
         {.id = kId});
  Enumeration(domain, {{"Sum", 0, 0}, {"Max", 2, 0}}, kId + 1);
  Schema(domain, {{TYPE(INT), "rank"}}, {.id = kId + 2});
  // The same id means something else in another domain.
  Schema(nvtxDomainCreateA("other"), {{TYPE(DOUBLE), "wrong"}}, {.id = kId});

  const nvtxEventAttributes_t start_up = Named("init");
  nvtxDomainRangePushEx(domain, &start_up);
  const int rank = 3;
  const nvtxPayloadData_t result{kId + 2, sizeof rank, &rank};
  std::printf("%d\n", nvtxRangePopPayload(domain, &result, 1));

  const Reduction reduction{0xFEDC'BA98'7654'3211, 4096, 2};
  const nvtxPayloadData_t payload{kId, sizeof reduction, &reduction};
  const nvtxEventAttributes_t reduce = Carrying("reduce", &payload);
  nvtxDomainRangePushEx(domain, &reduce);
  nvtxDomainRangePop(domain);
  nvtxDomainRangePushEx(domain, &start_up);
  nvtxDomainRangePop(domain);
}

// NCCL's ranges and launches on rank 1 of 4, and its calls of the plugin that it finds by default.
class Nccl {
 public:
  static Nccl& Get() {
    static Nccl nccl;
    return nccl;
  }

  void Call(const char* function, size_t bytes, int peer = -1) {
    const Message message{kCommunicator, bytes, peer};
    const nvtxPayloadData_t payload{peer < 0 ? collective_ : message_, sizeof message, &message};
    const nvtxEventAttributes_t range = Carrying(function, &payload);
    nvtxDomainRangePushEx(domain_, &range);
    if (!is_in_group_) Launch();
    if (plugin_ != nullptr && peer < 0) {
      const agent::NcclEvent event{.type = 2,
                                   .function = function + 4,
                                   .count = bytes / 2,
                                   .element_type = "ncclBfloat16",
                                   .algorithm = "RING",
                                   .protocol = "LL"};
      void* handle = nullptr;
      plugin_->start(context_, &handle, &event);
    }
    nvtxDomainRangePop(domain_);
  }

  void Group(bool starts) {
    const nvtxEventAttributes_t range = Named(starts ? "ncclGroupStart" : "ncclGroupEnd");
    nvtxDomainRangePushEx(domain_, &range);
    is_in_group_ = starts;
    if (!starts) Launch();
    nvtxDomainRangePop(domain_);
  }

 private:
  static constexpr uint64_t kCommunicator = 0xABCD'1234'0000'0001;
  static constexpr const char* kId = "NCCL communicator ID";
  static constexpr const char* kSize = "Message size [bytes]";

  struct Message {
    uint64_t communicator;
    size_t bytes;
    int peer;
  };
  struct Plugin {
    const char* name;
    int (*init)(void**, uint64_t, int*, const char*, int, int, int, void*);
    int (*start)(void*, void**, const agent::NcclEvent*);
  };

  Nccl() {
    cuInit(0);
    const nvtxEventAttributes_t range = Named("ncclCommInitRankConfig");
    nvtxDomainRangePushEx(domain_, &range);
    const char* chosen = std::getenv("NCCL_PROFILER_PLUGIN");
    if (void* library = dlopen(chosen != nullptr ? chosen : "libnccl-profiler.so", RTLD_NOW)) {
      plugin_ = static_cast<Plugin*>(dlsym(library, "ncclProfiler_v5"));
      int events = 0;
      plugin_->init(&context_, kCommunicator, &events, nullptr, 1, 4, 1, nullptr);
    }
    const Message made{kCommunicator, 4, 1};
    const nvtxPayloadData_t payload{
        Schema(domain_, {{TYPE(UINT64), kId}, {TYPE(SIZE), "No. of ranks"}, {TYPE(INT), "Rank"}}),
        sizeof made, &made};
    nvtxRangePopPayload(domain_, &payload, 1);
  }

  static void Launch() { Submit({.name = "ncclDevKernel_Generic"}); }

  nvtxDomainHandle_t domain_ = nvtxDomainCreateA("NCCL");
  uint64_t collective_ = Schema(domain_, {{TYPE(UINT64), kId}, {TYPE(SIZE), kSize}});
  uint64_t message_ =
      Schema(domain_, {{TYPE(UINT64), kId}, {TYPE(SIZE), kSize}, {TYPE(INT), "Peer rank"}});
  Plugin* plugin_ = nullptr;
  void* context_ = nullptr;
  bool is_in_group_ = false;
};

void NcclCalls() {
  Nccl& nccl = Nccl::Get();
  nccl.Call("ncclAllGather", 100);
  nccl.Group(true);
  nccl.Call("ncclSend", 30, 2);
  nccl.Call("ncclRecv", 20, 0);
  nccl.Group(false);
  SynchronizeDevice();
}

void NcclCapture() {
  BeginCapture(Work().stream);
  Nccl::Get().Call("ncclAllGather", 100);
  EndCapture();
  InstantiateGraph();
}

void Replay() {
  LaunchGraph();
  SynchronizeDevice();
}

// Every call of the extension, with the name and the colour inside the payload.
void PayloadCalls() {
  struct Event {
    const char* name;
    uint32_t color;
    int step;
  };
  const uint64_t schema =
      Schema(nullptr, {{TYPE(CSTRING), "name", FLAG(POINTER) | FLAG(EVENT_MESSAGE)},
                       {TYPE(COLOR_ARGB), nullptr},
                       {TYPE(INT), "step"}});
  const uint64_t outcome_schema = Schema(nullptr, {{TYPE(FLOAT), "loss"}});
  Event event{"pushed", 0xFF112233, 1};
  const nvtxPayloadData_t payload{schema, sizeof event, &event};
  const float loss = 0.5F;
  const nvtxPayloadData_t outcome{outcome_schema, sizeof loss, &loss};
  if (nvtxDomainIsEnabled(nullptr) == 0) return;
  nvtxRangePushPayload(nullptr, &payload, 1);
  nvtxRangePopPayload(nullptr, &outcome, 1);
  event = {"started", 0xFF112233, 2};
  const nvtxRangeId_t id = nvtxRangeStartPayload(nullptr, &payload, 1);
  event = {"renamed", 0xFF445566, 3};
  nvtxRangeEndPayload(nullptr, id, &payload, 1);
  event = {"marked", 0xFF000000, 4};
  nvtxMarkPayload(nullptr, &payload, 1);
  event = {"never ends", 0xFF000000, 5};
  nvtxRangePushPayload(nullptr, &payload, 1);
}

void Attributes() {
  nvtxNameCategoryA(1, "loading");
  nvtxEventAttributes_t event = Named("whole");
  event.category = 1;
  event.colorType = NVTX_COLOR_ARGB;
  event.color = 0xFF76B900;
  event.payloadType = NVTX_PAYLOAD_TYPE_UNSIGNED_INT64;
  event.payload.ullValue = 12;
  nvtxRangePushEx(&event);
  nvtxRangePop();
  nvtxRangePushA("plain");
  nvtxRangePop();

  nvtxDomainHandle_t domain = nvtxDomainCreateA("solver");
  event = Named("negative");
  event.category = 1;
  event.payloadType = NVTX_PAYLOAD_TYPE_INT32;
  event.payload.iValue = -7;
  nvtxDomainRangeEnd(domain, nvtxDomainRangeStartEx(domain, &event));
  nvtxDomainNameCategoryW(domain, 1, L"\u00e9tape\x1b");

  event = Named("fraction");
  event.payloadType = NVTX_PAYLOAD_TYPE_FLOAT;
  event.payload.fValue = 0.1F;
  nvtxMarkEx(&event);
}

void Layouts() {
  struct Point {
    int16_t x;
    double y;
  };
  struct Mixed {
    int8_t small;
    Point point;
    std::array<uint16_t, 2> shape;
    std::array<char, 6> label;
    uint32_t secret;
    int flags;
    uint16_t half;
    void* address;
    nvtxStringHandle_t registered;
  };
  const uint64_t point = Schema(nullptr, {{TYPE(INT16), "x"}, {TYPE(DOUBLE), "y"}});
  const uint64_t flags = Enumeration(nullptr, {{"read", 1, 1}, {"write", 2, 1}, {"run", 4, 1}});
  Mark("aligned",
       Schema(nullptr, {{TYPE(INT8), "small"},
                        {point, "point"},
                        {TYPE(UINT16), "shape", FLAG(ARRAY_FIXED_SIZE), 2},
                        {TYPE(CSTRING), "label", 0, 6},
                        {TYPE(UINT32), "secret", FLAG(HIDE)},
                        {flags, "flags"},
                        {TYPE(FLOAT16), "half"},
                        {TYPE(ADDRESS), "address"},
                        {TYPE(NVTX_REGISTERED_STRING_HANDLE), "registered"}}),
       Mixed{-2,
             {-3, 1.5},
             {4, 5},
             {"abc"},
             6,
             5,
             0xC100,
             nullptr,
             nvtxDomainRegisterStringA(nullptr, "kept")});

  struct [[gnu::packed]] Packed {
    uint8_t first;
    uint32_t second;
  };
  Mark("packed",
       Schema(nullptr, {{TYPE(UINT8), "first"}, {TYPE(UINT32), "second"}}, {.packing = 1}),
       Packed{1, 70000});

  struct Dynamic {
    uint32_t length;
    std::array<int32_t, 2> values;
    std::array<char16_t, 4> text;
    int32_t last;
  };
  Mark("dynamic",
       Schema(nullptr,
              {{TYPE(UINT32), "length"},
               {TYPE(INT32), "values", FLAG(ARRAY_LENGTH_INDEX), 0},
               {TYPE(CSTRING_UTF16), "text", FLAG(ARRAY_ZERO_TERMINATED)},
               {TYPE(INT32), "last"}},
              {.type = NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC}),
       Dynamic{2, {8, 9}, {u"a\U0001F600"}, 10});

  struct Choice {
    int selector;
    double real;
  };
  const uint64_t either = Schema(nullptr, {{TYPE(INT), "whole"}, {TYPE(DOUBLE), "real"}},
                                 {.type = NVTX_PAYLOAD_SCHEMA_TYPE_UNION});
  Mark("union", Schema(nullptr, {{TYPE(INT), "selector"}, {either, "value", 0, 0}}),
       Choice{1, 2.5});
  Mark("string", {TYPE(CSTRING), SIZE_MAX, "unsized"});
  Mark("raw", NVTX_TYPE_PAYLOAD_SCHEMA_RAW, std::array<uint8_t, 2>{0xAB, 0x01});
}

// Five mistakes that do an unprofiled program no harm.
void WrongPayloads() {
  const std::array<uint64_t, 2> words = {8, 9};
  Mark("wild pointer",
       Schema(nullptr, {{TYPE(CSTRING), "text", FLAG(POINTER)}, {TYPE(UINT64), "after"}}), words);
  Mark("short", Schema(nullptr, {{TYPE(UINT64), "inside"}, {TYPE(UINT64), "beyond"}}), words[0]);
  constexpr uint64_t kId = NVTX_PAYLOAD_SCHEMA_ID_STATIC_START + 7;
  Mark("circular", Schema(nullptr, {{kId, "itself"}}, {.id = kId}), words);
  Mark("endless", Schema(nullptr, {{TYPE(UINT64), "values", FLAG(ARRAY_FIXED_SIZE), UINT64_MAX}}),
       words);
  nvtxRangePushA("unregistered");
  const nvtxPayloadData_t payload{kId + 1, sizeof words, words.data()};
  nvtxRangePopPayload(nullptr, &payload, 1);
}

// As many as the agent keeps open and a quarter more, and then one end too many.
void ManyOpenRanges() {
  std::vector<nvtxRangeId_t> ids(250'000);
  for (nvtxRangeId_t& id : ids) id = nvtxRangeStartA("request");
  for (const nvtxRangeId_t id : ids) nvtxRangeEnd(id);
  nvtxRangeEnd(ids.back());
}

CUstream Handle(uintptr_t id) {
  return reinterpret_cast<CUstream>(id);  // NOLINT(performance-no-int-to-ptr): it is opaque.
}

void Announce(CUpti_CallbackIdResource event, uintptr_t id) {
  CUpti_ResourceData data{};
  data.resourceHandle.stream = Handle(id);
  NotifyOfResource(event, data);
}

void NameStreams() {
  nvtxNameCudaStreamA(nullptr, "main");
  GetLastError();
  for (const uintptr_t id : {13, 14, 15, 16}) Announce(CUPTI_CBID_RESOURCE_STREAM_CREATED, id);
  nvtxNameCuStreamA(Handle(13), "first name");
  nvtxNameCuStreamA(Handle(13), "upload");
  nvtxNameCudaStreamW(Handle(14), L"r\u00e9duction\x1b[2J");
  nvtxResourceAttributes_t resource{};
  resource.version = NVTX_VERSION;
  resource.size = NVTX_RESOURCE_ATTRIB_STRUCT_SIZE;
  resource.identifierType = NVTX_RESOURCE_TYPE_CUDART_STREAM;
  resource.identifier.pValue = Handle(15);
  resource.messageType = NVTX_MESSAGE_TYPE_ASCII;
  resource.message.ascii = "resource";
  nvtxDomainResourceDestroy(nvtxDomainResourceCreate(nullptr, &resource));
  // The next stream with this handle is another one.
  Announce(CUPTI_CBID_RESOURCE_STREAM_DESTROY_STARTING, 16);
  nvtxNameCuStreamA(Handle(16), "gone");
  Announce(CUPTI_CBID_RESOURCE_STREAM_CREATED, 16);
}

void UseStreams() {
  Submit({.kind = Work::Kind::kCopy, .stream = 13, .bytes = 64});
  for (const uint32_t stream : {0, 14, 15, 16}) Submit({.stream = stream, .name = "work"});
  SynchronizeDevice();
}

}  // namespace

Scenarios NvtxScenarios() {
  return {{"attributes", Attributes},
          {"collectives", Collectives},
          {"layouts", Layouts},
          {"nccl", NcclCalls},
          {"nccl-capture", NcclCapture},
          {"replay", Replay},
          {"many-open-ranges", ManyOpenRanges},
          {"name-streams", NameStreams},
          {"payload-calls", PayloadCalls},
          {"use-streams", UseStreams},
          {"wrong-payloads", WrongPayloads}};
}

}  // namespace klt::fake
