#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "cupti_host/cupti_library.h"
#include "proto/events.h"

namespace klt::agent {

// A kernel launch, as its callback shows it. `symbol` dies when the callback returns.
struct Launch {
  CUcontext context = nullptr;
  CUstream stream = nullptr;
  CUfunction function = nullptr;
  std::string_view symbol{};
  Dim3 grid{};
  Dim3 block{};
  uint32_t dynamic_shared_bytes = 0;
};

// Where a launch goes, in the numbers that a trace has.
StreamKey PlaceOf(const CuptiLibrary& cupti, const Launch& launch);

// Nothing if the call is not a launch of one kernel.
std::optional<Launch> ReadLaunch(CUpti_CallbackId id, const CUpti_CallbackData& call);

}  // namespace klt::agent
