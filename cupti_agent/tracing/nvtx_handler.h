#pragma once

#include <cstdint>

struct nvtxExtModuleInfo_t;

namespace klt::agent {

using NvtxExportTableGetter = const void* (*)(uint32_t table_id);

// Points one library's copy of NVTX at NvtxRecorder. CUPTI has a handler too, but it costs several
// times as much and loses ranges that open before CUDA starts.
bool InstallNvtxHandler(NvtxExportTableGetter get_export_table);

// The same for the payload extension. Returns false for any other.
bool InstallNvtxExtension(const nvtxExtModuleInfo_t& module);

}  // namespace klt::agent
