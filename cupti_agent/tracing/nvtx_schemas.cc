#include "cupti_agent/tracing/nvtx_schemas.h"

#include <array>
#include <atomic>
#include <cstring>
#include <span>

namespace klt::agent {
namespace {

// Of all schemas together, each of which counts as one too. Some 100 bytes each.
constexpr size_t kMaxEntries = 200'000;
constexpr size_t kMaxNameBytes = 256;

struct Node {
  uint32_t domain;
  uint64_t id;
  NvtxSchema schema;
  const Node* older;
};

constinit std::array<std::atomic<const Node*>, 1024> buckets{};
constinit std::atomic<size_t> entries_kept = 0;
constinit std::atomic<uint64_t> next_id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;

bool MakeRoom(size_t entries) {
  return entries < kMaxEntries && entries_kept.fetch_add(entries + 1) + entries < kMaxEntries;
}

std::string NameOf(const char* text) {
  return text != nullptr ? std::string(text, strnlen(text, kMaxNameBytes)) : "";
}

// With a wanted id of 0, the program leaves the choice to us.
uint64_t Add(uint32_t domain, uint64_t wanted_id, NvtxSchema schema) {
  const uint64_t id = wanted_id != 0 ? wanted_id : next_id++;
  std::atomic<const Node*>& bucket = buckets[id % buckets.size()];
  auto* node = new Node{domain, id, std::move(schema), bucket.load()};
  while (!bucket.compare_exchange_weak(node->older, node)) {
  }
  return id;
}

}  // namespace

uint64_t RegisterSchema(uint32_t domain, const nvtxPayloadSchemaAttr_t& attributes) {
  const auto has = [&](uint64_t field) { return (attributes.fieldMask & field) != 0; };
  if (!has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES) || attributes.entries == nullptr) return 0;
  size_t count = 0;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES)) {
    count = attributes.numEntries;
  } else {
    // NVTX's macros end a list with an entry of zeros.
    while (attributes.entries[count].type != NVTX_PAYLOAD_ENTRY_TYPE_INVALID) ++count;
  }
  if (!MakeRoom(count)) return 0;
  NvtxSchema schema;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME)) schema.name = NameOf(attributes.name);
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE)) schema.type = attributes.type;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_FLAGS)) schema.flags = attributes.flags;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT)) schema.packing = attributes.packAlign;
  if (has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_STATIC_SIZE) &&
      schema.type != NVTX_PAYLOAD_SCHEMA_TYPE_DYNAMIC) {
    schema.size = attributes.payloadStaticSize;
  }
  for (const nvtxPayloadSchemaEntry_t& entry : std::span(attributes.entries, count)) {
    if (entry.type == NVTX_PAYLOAD_ENTRY_TYPE_INVALID) break;
    schema.entries.push_back(
        {entry.flags, entry.type, NameOf(entry.name), entry.arrayOrUnionDetail, entry.offset});
  }
  return Add(domain, has(NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID) ? attributes.schemaId : 0,
             std::move(schema));
}

uint64_t RegisterEnumeration(uint32_t domain, const nvtxPayloadEnumAttr_t& attributes) {
  const auto has = [&](uint64_t field) { return (attributes.fieldMask & field) != 0; };
  if (!has(NVTX_PAYLOAD_ENUM_ATTR_FIELD_ENTRIES) ||
      !has(NVTX_PAYLOAD_ENUM_ATTR_FIELD_NUM_ENTRIES) || attributes.entries == nullptr ||
      !MakeRoom(attributes.numEntries)) {
    return 0;
  }
  NvtxSchema schema{
      .is_enumeration = true,
      .size = has(NVTX_PAYLOAD_ENUM_ATTR_FIELD_SIZE) ? attributes.sizeOfEnum : sizeof(int)};
  if (schema.size == 0 || schema.size > sizeof(uint64_t)) return 0;
  for (const nvtxPayloadEnum_t& each : std::span(attributes.entries, attributes.numEntries)) {
    schema.enumerators.push_back({NameOf(each.name), each.value, each.isFlag != 0});
  }
  return Add(domain, has(NVTX_PAYLOAD_ENUM_ATTR_FIELD_SCHEMA_ID) ? attributes.schemaId : 0,
             std::move(schema));
}

const NvtxSchema* FindSchema(uint32_t domain, uint64_t id) {
  // An id that we chose is unique in the process.
  const bool is_ours = id >= NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
  for (const Node* node = buckets[id % buckets.size()]; node != nullptr; node = node->older) {
    if (node->id == id && (is_ours || node->domain == domain)) return &node->schema;
  }
  return nullptr;
}

}  // namespace klt::agent
