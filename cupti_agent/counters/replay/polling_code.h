#pragma once

#include <cstdint>
#include <string_view>

namespace klt::agent {

// Whether machine code can see what others write while it runs. That takes a volatile or atomic
// read, or a fence, and code without any cannot wait for other work. `architecture` is 90 for
// sm_90; the answer is true for one whose instructions are not known.
bool CanPoll(std::string_view instructions, uint32_t architecture);

}  // namespace klt::agent
