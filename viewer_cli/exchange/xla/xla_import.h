// The trace-event JSON of XLA's profiler, which jax.profiler writes as NAME.trace.json.gz.
#pragma once

#include <cstdint>
#include <string>

#include "viewer_cli/io/json_reader.h"

namespace klt::viewer {

// XLA leaves out the latest events of a trace that has more.
inline constexpr uint64_t kMostXlaEvents = 1'000'000;

// Its events have no category. `process_name` is that of the event's pid, if the file gave one.
bool IsXlaEvent(const json::Json& event, const std::string& process_name);

// The event as PyTorch's profiler would have written it. One that a trace has no place for gets no
// category.
json::Json AsPytorchEvent(const json::Json& event, const std::string& process_name);

}  // namespace klt::viewer
