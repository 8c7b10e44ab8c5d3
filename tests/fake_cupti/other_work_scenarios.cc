// The calls and records of work that is neither a kernel, a plain copy nor a memset.
#include <elf.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <string_view>
#include <thread>

#include "tests/fake_cupti/fake_gpu.h"
#include "tests/fake_cupti/memory.h"
#include "tests/fake_cupti/scenarios.h"

namespace klt::fake {
namespace {

#define DRIVER(name) CUPTI_DRIVER_TRACE_CBID_##name

void Call(CUpti_CallbackId id, const void* params = nullptr) {
  CallDriver(id, params, [](uint32_t) {});
}

void Sleep() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

// It takes as long as the record says.
template <typename Record>
void Perform(Record record) {
  record.start = NowNs();
  record.end = record.start + 1'000'000;
  Sleep();
  RecordOther(&record, sizeof record);
}

void Kernel() {
  Submit({.name = "work"});
  SynchronizeDevice();
}

void GreenContext() {
  auto* sixteen_sms = reinterpret_cast<CUgreenCtx>(16);
  cuGreenCtxCreate_params params{};
  params.phCtx = &sixteen_sms;
  Call(DRIVER(cuGreenCtxCreate), &params);
}

void SixteenBlocks() {
  Submit({.duration_ns = 20'000'000, .name = "work", .grid = {16, 1, 1}, .block = {1024, 1, 1}});
  SynchronizeDevice();
}

void Batch() {
  Submit({.kind = Work::Kind::kCopy, .bytes = 8000, .pinned = true, .copy_count = 8});
  Submit({.kind = Work::Kind::kCopy, .bytes = 100, .pinned = true});
  Kernel();
}

void Migrations() {
  CUpti_ActivityUnifiedMemoryCounter3 record{};
  record.kind = CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER;
  record.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_HTOD;
  record.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_USER;
  record.value = 4096;
  record.address = 0x7000;
  Perform(record);
  record.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOD;
  record.flags = CUPTI_ACTIVITY_UNIFIED_MEMORY_MIGRATION_CAUSE_COHERENCE;
  record.dstId = 1;
  Perform(record);
  record.counterKind = CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_KIND_BYTES_TRANSFER_DTOH;
  record.srcId = 1;
  record.dstId = 0;
  Perform(record);
}

CUstream DefaultStream() {
  return reinterpret_cast<CUstream>(uintptr_t{Work().stream});  // NOLINT(performance-no-int-to-ptr)
}

void Greet(void* text) {
  Sleep();
  std::puts(static_cast<const char*>(text));
}

void GreetWithStatus(CUstream stream, CUresult status, void* text) {
  if (stream == DefaultStream() && status == CUDA_ERROR_LAUNCH_FAILED) Greet(text);
}

std::array<char, 9> function_text = {"function"};
std::array<char, 9> callback_text = {"callback"};
cuLaunchHostFunc_params queued{};

void QueueHostFunction() {
  queued = {DefaultStream(), Greet, function_text.data()};
  Call(DRIVER(cuLaunchHostFunc), &queued);
}

void RunHostFunction() { std::thread(queued.fn, queued.userData).join(); }

void StreamCallback() {
  cuStreamAddCallback_params params{DefaultStream(), GreetWithStatus, callback_text.data(), 0};
  Call(DRIVER(cuStreamAddCallback), &params);
  params.callback(params.hStream, CUDA_ERROR_LAUNCH_FAILED, params.userData);
}

// The record is laid out as CUPTI 13.1 declares it.
void HostNode() {
  BeginCapture(Work().stream);
  QueueHostFunction();
  EndCapture();
  std::puts(queued.fn == Greet && queued.userData == function_text.data() ? "untouched"
                                                                          : "swapped");
  struct Record {
    std::array<uint32_t, 6> kind_stream_context_device_correlation_graph;
    uint64_t node, process_and_thread, start, end;
  };
  const cuGraphLaunch_params params{};
  CallDriver(DRIVER(cuGraphLaunch), &params, [](uint32_t correlation) {
    Perform(Record{{56, Work().stream, 1, 0, correlation, 2}, 0, 0, 0, 0});
  });
}

void DeviceGraph() {
  CUgraphExec executable = nullptr;
  const cuGraphInstantiateWithFlags_params params{&executable, nullptr,
                                                  CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH};
  Call(DRIVER(cuGraphInstantiateWithFlags), &params);
  CUpti_ActivityDeviceGraphTrace record{};
  record.kind = CUPTI_ACTIVITY_KIND_DEVICE_GRAPH_TRACE;
  record.graphId = 2;
  record.launcherGraphId = 5;
  record.streamId = uint64_t{1} << 57;
  Perform(record);
}

void Decompression() {
  CallDriver(DRIVER(cuMemBatchDecompressAsync), nullptr, [](uint32_t correlation) {
    CUpti_ActivityMemDecompress record{};
    record.kind = CUPTI_ACTIVITY_KIND_MEM_DECOMPRESS;
    record.contextId = 1;
    record.streamId = Work().stream;
    record.correlationId = correlation;
    record.numberOfOperations = 3;
    record.sourceBytes = 5000;
    Perform(record);
  });
}

void LoadModuleWith(std::string_view symbol) {
  struct Cubin {
    Elf64_Ehdr header;
    Elf64_Shdr symbols;
    Elf64_Shdr names;
    std::array<char, 64> text;
  } cubin{};
  std::memcpy(cubin.header.e_ident, ELFMAG, SELFMAG);
  cubin.header.e_shoff = offsetof(Cubin, symbols);
  cubin.header.e_shnum = 2;
  cubin.symbols.sh_type = SHT_SYMTAB;
  cubin.symbols.sh_link = 1;
  cubin.names.sh_offset = offsetof(Cubin, text);
  cubin.names.sh_size = cubin.text.size();
  symbol.copy(&cubin.text[1], symbol.size());
  CUpti_ModuleResourceData module{2, sizeof cubin, reinterpret_cast<const char*>(&cubin)};
  CUpti_ResourceData data{};
  data.resourceDescriptor = &module;
  NotifyOfResource(CUPTI_CBID_RESOURCE_MODULE_LOADED, data);
}

}  // namespace

Scenarios OtherWorkScenarios() {
  return {{"advise", [] { Call(DRIVER(cuMemAdvise_v2)); }},
          {"allocate-managed", [] { NewBuffer("managed", 1); }},
          {"batch", Batch},
          {"decompression", Decompression},
          {"device-graph", DeviceGraph},
          {"green-context", GreenContext},
          {"host-node", HostNode},
          {"kernel", Kernel},
          {"load-parent", [] { LoadModuleWith("__cudaCDP2LaunchDeviceV2"); }},
          {"load-plain", [] { LoadModuleWith("vprintf"); }},
          {"managed-variable", [] { Call(DRIVER(cuLibraryGetManaged)); }},
          {"migrations", Migrations},
          {"queue-host-function", QueueHostFunction},
          {"run-host-function", RunHostFunction},
          {"sixteen-blocks", SixteenBlocks},
          {"stream-callback", StreamCallback}};
}

}  // namespace klt::fake
