// People mail traces, and command lines hold keys and passwords.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace klt {

// What a trace keeps of a command line.
enum class CommandLine { kMasked, kFull, kNone };

// Throws Failure unless `word` is masked, full or none.
CommandLine ParseCommandLineChoice(std::string_view word);

std::vector<std::string> KeptArguments(std::vector<std::string> arguments, CommandLine choice);

// Puts *** in the place of each secret in text such as a shell script, JSON or a message. A secret
// is known by the name that it is given to, by its place in a URL or a header, or by its shape.
std::string MaskSecrets(std::string_view text);

}  // namespace klt
