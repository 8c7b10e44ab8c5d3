// Reading the values of `record`'s flags. Everything here throws Failure for a bad one.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>

#include "common/options/record_options.h"

namespace klt::flag_value {

[[noreturn]] void Reject(const std::string& message);

uint64_t Count(const std::string& value, uint64_t least);

// Seconds, or a number with a unit: 2, 0.5, 200ms.
int64_t DurationNs(const std::string& value);

// The place of `value` among `choices`.
size_t Choice(std::string_view value, std::initializer_list<std::string_view> choices);

// A signal's name or number; 0 for none.
int Signal(const std::string& value);

// Also refuses a second trigger.
void SetTrigger(WindowOptions& options, Trigger trigger);

}  // namespace klt::flag_value
