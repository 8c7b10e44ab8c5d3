#pragma once

#include <cstdint>

namespace klt::agent {

using NvtxExportTableGetter = const void* (*)(uint32_t table_id);

// Points one library's copy of NVTX at NvtxRecorder. CUPTI has a handler too, but it costs several
// times as much and loses ranges that open before CUDA starts.
bool InstallNvtxHandler(NvtxExportTableGetter get_export_table);

}  // namespace klt::agent
