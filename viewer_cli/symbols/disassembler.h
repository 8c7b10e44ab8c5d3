// Machine instructions as text. Their encoding is not public, so this runs NVIDIA's nvdisasm.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>

namespace klt::viewer {

// By the name of a code section, and then by offset. Branch targets are offsets too.
using Listing = std::map<std::string, std::map<uint64_t, std::string>, std::less<>>;

// Of the sections that hold the functions with these symbol indices. The error is whole sentences.
absl::StatusOr<Listing> Disassemble(std::string_view cubin, const std::set<uint32_t>& functions);

// "LDG" for "@P0 LDG.E R2, [R4.64]".
std::string OpcodeOf(std::string_view instruction);

}  // namespace klt::viewer
