// What the parts of the trace-event export share.
#pragma once

#include <cstdint>
#include <string_view>

#include "viewer_cli/exchange/chrome/chrome_tracks.h"
#include "viewer_cli/exchange/export_axis.h"
#include "viewer_cli/io/json_writer.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer {

struct ChromeContext {
  const Model& trace;
  const ExportAxis& axis;
  JsonWriter& json;

  // Leaves the event's object open.
  JsonWriter& BeginEvent(std::string_view phase, std::string_view category, std::string_view name,
                         ChromeTrack track, int64_t time_ns) const {
    json.BeginObject().Add("ph", phase).Add("cat", category).Add("name", name);
    return json.Add("pid", track.pid).Add("tid", track.tid).Key("ts").Microseconds(time_ns);
  }
  // Leaves them open too.
  JsonWriter& BeginArguments(uint32_t process) const {
    return json.Key("args").BeginObject().AddUnlessZero("recording", process);
  }
  // An element of the array "kernelight", left open.
  JsonWriter& BeginRecord(std::string_view kind, uint32_t process = 0) const {
    return json.BeginObject().Add("record", kind).AddUnlessZero("recording", process);
  }
};

// Into the array "traceEvents".
void WriteSlices(const ChromeContext& context, ChromeTracks& tracks);

// Into the array "kernelight": what the format has no event for, and `import` needs.
void WriteUntimedWork(const ChromeContext& context);
void WriteRecords(const ChromeContext& context);

}  // namespace klt::viewer
