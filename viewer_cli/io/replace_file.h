#pragma once

#include <absl/status/status.h>

#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace klt::viewer {

// Fails if `output` is one of `inputs`, or exists and may not be replaced.
absl::Status CheckOutput(const std::vector<std::string>& inputs, const std::string& output,
                         bool may_replace);

// Lets `write` fill a draft beside `path`, and puts that in place only if it is whole. `write`
// returns what went wrong; empty if nothing did.
absl::Status ReplaceFile(const std::string& path,
                         const std::function<std::string(const std::string& draft)>& write);

// The same for what is written in order.
absl::Status StreamToFile(const std::string& path, const std::function<void(std::ostream&)>& write,
                          bool gzips = false);

}  // namespace klt::viewer
