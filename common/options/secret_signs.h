// The names and shapes that give a secret away.
#pragma once

#include <cstddef>
#include <string_view>

namespace klt {

enum class Secrecy {
  kNone,
  kLikely,   // Such as `token`, which may also hold a count or a switch.
  kCertain,  // Such as `password`.
};

// Of the value of a flag, a variable or a field with this name, in any style of spelling.
Secrecy SecrecyOfName(std::string_view name);

// Whether the flag reads as a switch, such as --use-auth-token, so that no value follows it.
bool IsNameOfSwitch(std::string_view name);

// The length of the well-known kind of credential that `text` starts with; 0 if there is none.
size_t LengthOfCredential(std::string_view text);

}  // namespace klt
