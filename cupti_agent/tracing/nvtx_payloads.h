// What a program says of a range besides its name: the category, the colour and the payloads.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "cupti_agent/tracing/nvtx_schemas.h"

namespace klt::agent {

struct NvtxDetails {
  std::string message{};      // From a payload. It takes the place of the range's name.
  std::string schema_name{};  // The first that a payload has, for a range without any name.
  std::string arguments{};    // Packed.
  bool is_whole = true;       // False if a payload, or a part of one, was left out.
};

inline bool HasDetails(const nvtxEventAttributes_t& attributes) {
  return (attributes.category | attributes.colorType | attributes.payloadType) != 0;
}

// Both run inside the program's NVTX call, since its memory is valid only until that returns.
NvtxDetails DetailsOf(uint32_t domain, const nvtxEventAttributes_t& attributes);
NvtxDetails DetailsOf(uint32_t domain, const nvtxPayloadData_t* payloads, size_t count);

}  // namespace klt::agent
