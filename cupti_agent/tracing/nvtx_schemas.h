// The layouts and enumerations that a program has registered with NVTX's payload extension.
#pragma once

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include <cstdint>
#include <string>
#include <vector>

namespace klt::agent {

// A copy, since the program may free what it registered. It never changes, and is never freed.
struct NvtxSchema {
  struct Entry {
    uint64_t flags = 0;
    uint64_t type = 0;
    std::string name{};
    uint64_t detail = 0;  // NVTX's arrayOrUnionDetail.
    uint64_t offset = 0;
  };
  struct Enumerator {
    std::string name{};
    uint64_t value = 0;
    bool is_flag = false;
  };

  std::string name{};
  bool is_enumeration = false;
  uint64_t type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
  uint64_t flags = 0;
  size_t size = 0;     // 0 if it follows from the entries.
  size_t packing = 0;  // 0 for natural alignment.
  std::vector<Entry> entries{};
  std::vector<Enumerator> enumerators{};
};

// These take no lock, so ranges never wait for each other and a forked child keeps the schemas.
// `domain` is a handle of NvtxNames. The first two return the id, or 0 for a refusal.
uint64_t RegisterSchema(uint32_t domain, const nvtxPayloadSchemaAttr_t& attributes);
uint64_t RegisterEnumeration(uint32_t domain, const nvtxPayloadEnumAttr_t& attributes);
const NvtxSchema* FindSchema(uint32_t domain, uint64_t id);  // Null if there is none.

}  // namespace klt::agent
