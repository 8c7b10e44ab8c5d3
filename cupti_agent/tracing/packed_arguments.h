// A range's arguments as one string of bytes, in which they wait for the writer's thread.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/events.h"

namespace klt::agent {

void AppendPacked(const Argument& argument, std::string& packed);

// The result points into `packed`.
std::vector<Argument> Unpack(std::string_view packed);

// Adds the arguments that a range got as it ended. They replace earlier ones of the same name.
void MergePacked(std::string_view later, std::string& packed);

}  // namespace klt::agent
