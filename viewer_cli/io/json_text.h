// Values as JSON spells them.
#pragma once

#include <string>
#include <string_view>

namespace klt::viewer {

// In quotes, and without a character that could steer a terminal. Bytes that are not UTF-8 become
// U+FFFD, since JSON cannot hold them.
void AppendJsonText(std::string_view text, std::string& json);

// The shortest digits that read back as the same number, and no exponent for a whole one. `value`
// must be finite.
std::string ExactNumber(double value);

}  // namespace klt::viewer
