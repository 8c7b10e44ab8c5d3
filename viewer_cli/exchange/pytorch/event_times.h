// When the events of a Chrome trace began, and how long they took.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "viewer_cli/io/json_reader.h"

namespace klt::viewer {

std::optional<int64_t> NanosecondsOf(const json::Json& microseconds);

struct JoinedSpan {
  json::Json event;
  std::optional<int64_t> duration_ns{};  // Missing if its begin or its end is.
  bool is_adjacent = false;              // Its end directly follows its begin.
};

// PyTorch writes whole spans, but a tool that rewrites its file may part their two ends. `edges`
// are the begins and ends of one thread, in the order of the file.
std::vector<JoinedSpan> JoinSpans(std::vector<json::Json> edges);

}  // namespace klt::viewer
