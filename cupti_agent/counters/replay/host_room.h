#pragma once

#include <cstdint>
#include <string>

namespace klt::agent {

// How much more memory this process can take now before the machine, or any control group that
// holds it, runs out. Other processes' use counts. `root` stands in for "/" in tests.
uint64_t AvailableHostBytes(const std::string& root = "");

}  // namespace klt::agent
