// The arguments of ranges and slices, for people and for scripts.
#pragma once

#include <span>
#include <string>

#include "proto/events.h"

namespace klt::viewer {

// "4.19 MB", "#76b900", "loading (3)". Numbers that are not sizes keep every digit.
std::string ValueText(const Argument& argument);

// "bytes=4.19 MB, cause=page fault".
std::string ArgumentsText(std::span<const Argument> arguments);

// A JSON object in ASCII. A name that comes again is numbered, as in "size (2)", and the name of a
// category is a member of its own.
std::string ArgumentsJson(std::span<const Argument> arguments);

// The first of this type, or null.
const Argument* FindArgument(std::span<const Argument> arguments, ArgumentType type);
const Argument* FindArgument(std::span<const Argument> arguments, std::string_view name);

}  // namespace klt::viewer
