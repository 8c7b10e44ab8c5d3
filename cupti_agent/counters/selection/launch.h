#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "cupti_agent/cupti/call_names.h"
#include "cupti_host/cupti_library.h"
#include "cupti_host/driver_library.h"
#include "proto/events.h"

namespace klt::agent {

// A kernel launch, as its callback shows it. What it points to dies when the callback returns.
struct Launch {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUfunction function = nullptr;
  CUfunction other_handle = nullptr;  // A graph's node may have a CUkernel as well.
  std::string_view symbol{};
  Dim3 grid{};
  Dim3 block{};
  uint32_t dynamic_shared_bytes = 0;
  void** arguments = nullptr;
  void** extra = nullptr;
  const CUlaunchConfig* config = nullptr;  // Only of cuLaunchKernelEx.
  bool is_cooperative = false;
  const std::vector<ScopeRange>* captured_ranges = nullptr;  // Of a graph's node.
};

struct ChosenLaunch {
  Launch launch{};
  uint64_t index = 0;  // Among all launches.
  uint32_t code_variant = 0;
  uint64_t correlation = 0;
  int64_t entered_ns = 0;  // When its callback began.
  uint64_t graph_node = 0;
};

struct GraphLaunch {
  CUgraphExec executable = nullptr;
  CUstream stream = nullptr;
};

// A launch may name its kernel by a CUkernel, which few other calls take.
CUfunction FunctionOf(const DriverLibrary& driver, const Launch& launch);

// Where a launch goes, in the numbers that a trace has.
StreamKey PlaceOf(const CuptiLibrary& cupti, const Launch& launch);

// Nothing if the call is not a launch of one kernel.
std::optional<Launch> ReadLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call);
std::optional<GraphLaunch> ReadGraphLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call);

// Makes a call that is about to launch or destroy an executable graph take another.
void ReplaceGraph(const CUpti_CallbackData& call, CUgraphExec other);

// The calls that ReadLaunch and ReadGraphLaunch read.
std::vector<CUpti_CallbackId> LaunchCalls(const CallNames& driver_calls);

}  // namespace klt::agent
