// The types that NVTX's payload extension predefines, and how their bytes become arguments.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cupti_agent/tracing/nvtx_schemas.h"
#include "proto/events.h"

namespace klt::agent {

struct ValueType {
  enum class Form : uint8_t {
    kUnsigned,
    kSigned,
    kReal,
    kHalf,
    kBrainFloat,
    kAddress,
    kCategory,
    kColor,
    kRegisteredString,
    kCharacter,  // An array of these is a text.
    kString,     // The same, but it is never a single one.
    kRaw,        // Shown in hexadecimal.
  };

  Form form;
  size_t size;  // Also its alignment. For a string, that of one code unit.
};

// Nothing for the id of a schema, and for a type that a later NVTX added.
std::optional<ValueType> PredefinedType(uint64_t type);

// `bytes` is one value of at most eight bytes.
uint64_t WholeNumberOf(std::string_view bytes);

// For a type that is not a text of some kind. The result has no name.
Argument NumberOf(ValueType type, std::string_view bytes);

// UTF-8, up to the first zero.
std::string TextOf(std::string_view bytes, size_t unit_bytes);

std::string HexOf(std::string_view bytes);

// The enumerator's name, or those of the flags joined by "|". Empty if they do not add up to it.
std::string EnumeratorOf(const NvtxSchema& enumeration, uint64_t value);

}  // namespace klt::agent
