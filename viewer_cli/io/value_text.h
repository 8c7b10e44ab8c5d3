// Values as the data formats spell them.
#pragma once

#include <string>
#include <string_view>

namespace klt::viewer {

// With U+FFFD for each byte that is not UTF-8.
std::string ValidUtf8(std::string_view text);

// The shortest digits that read back as the same number, and no exponent for a whole one. `value`
// must be finite.
std::string ExactNumber(double value);

}  // namespace klt::viewer
