// Shell completion. The shells' scripts only ask the program, which answers from the commands' own
// flags, so they never go out of date.
#pragma once

#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "viewer_cli/commands/command.h"

namespace klt::viewer {

// What the scripts put in place of a command.
inline constexpr std::string_view kCompleteWord = "__complete";

Command CompletionCommand();

// `words` follow "kernelight", and the last is the one being typed. Writes a line for each
// candidate, with a tab before its description. The exit status tells the script what to offer.
int Complete(const std::vector<Command>& commands, std::vector<std::string> words,
             std::ostream& out);

}  // namespace klt::viewer
