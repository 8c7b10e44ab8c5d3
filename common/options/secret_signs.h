// The names and shapes that give a secret away.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string_view>

namespace klt {

// Of ASCII, whatever the program's locale is.
bool IsAlphanumeric(char c);

enum class Secrecy {
  kNone,
  kLikely,   // Such as `token`, which may also hold a count or a switch.
  kCertain,  // Such as `password`.
};

// Of the value of a flag, a variable or a field with this name, in any style of spelling.
Secrecy SecrecyOfName(std::string_view name);

// Whether a value under a name of kLikely reads as the name of some data or as a path, as in
// `--key q_proj` and `PWD=/dir`.
bool IsNameOfData(std::string_view name, std::string_view value);

// Whether the flag reads as a switch, such as --use-auth-token, so that no value follows it.
bool IsNameOfSwitch(std::string_view name);

// Whether the program takes a password through a flag of one letter, which others use otherwise.
bool HasPasswordFlag(std::string_view program);
// Which of that program's arguments starts with the flag.
std::optional<size_t> FindPasswordFlag(std::string_view program,
                                       std::span<const std::string_view> arguments);

enum class HostSign {
  kNone,    // A digest, a version or a revision, as in image:tag@sha256:0 and recall:top@10.
  kLikely,  // A lone word.
  kCertain,
};

// Of the text after an @.
HostSign SignOfHost(std::string_view text);

// The length of the well-known kind of credential that `text` starts with; 0 if there is none.
size_t LengthOfCredential(std::string_view text);

}  // namespace klt
