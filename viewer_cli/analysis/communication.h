#pragma once

#include <string>

namespace klt::viewer {

// Whether the kernel exchanges data with other GPUs, so that its time includes waiting for them.
bool IsCommunication(const std::string& symbol);

}  // namespace klt::viewer
