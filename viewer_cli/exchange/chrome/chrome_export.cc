#include "viewer_cli/exchange/chrome/chrome_export.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "viewer_cli/analysis/metrics/device_attributes.h"
#include "viewer_cli/analysis/sampling/coarse_samples.h"
#include "viewer_cli/exchange/chrome/chrome_context.h"
#include "viewer_cli/io/replace_file.h"
#include "viewer_cli/model/wording.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer {
namespace {

// Of each track of a GPU's samples: Perfetto slows down on millions. The records have them all.
constexpr size_t kMostPoints = 100'000;

std::string TrackName(const MetricInfo& metric) {
  return absl::StrCat(metric.name, metric.unit.empty() ? "" : " (" + metric.unit + ")");
}

void WritePoint(const ChromeContext& context, const std::string& name, uint32_t pid,
                int64_t time_ns, auto value) {
  context.BeginEvent("C", "counter", name, {pid}, time_ns);
  context.json.Key("args").BeginObject().Add("value", value).End().End();
}

// The samples are of another run of the kernel, so they are laid over its launch and end with it.
void WriteSamples(const ChromeContext& context, const Samples& samples, uint32_t pid,
                  Interval launch) {
  for (size_t metric = 0; metric < samples.metrics.size(); ++metric) {
    const std::string track = TrackName(samples.metrics[metric]);
    std::optional<int64_t> shown_until_ns;
    int64_t end_ns = samples.start_ns;
    for (size_t i = 0; i < samples.durations_ns.size() && end_ns < launch.duration_ns(); ++i) {
      const int64_t start_ns = std::max<int64_t>(end_ns, 0);
      end_ns += samples.durations_ns[i];
      const float value = samples.values[i * samples.metrics.size() + metric];
      if (end_ns <= 0 || !std::isfinite(value)) continue;
      WritePoint(context, track, pid, launch.start_ns + start_ns, value);
      shown_until_ns = std::min(end_ns, launch.duration_ns());
    }
    // A track holds its last value for ever, and has no way to say "not measured".
    if (shown_until_ns) WritePoint(context, track, pid, launch.start_ns + *shown_until_ns, 0);
  }
}

void WriteSampleTracks(const ChromeContext& context, ChromeTracks& tracks) {
  context.trace.ForEachProfiled(
      context.trace.work, [&](const GpuWork& item, const Counters& launch) {
        if (!HasOwnSamples(item, launch)) return;
        WriteSamples(context, launch.samples, tracks.PidOf(launch.process, launch.device),
                     context.axis.Time(item));
      });
}

void WriteDeviceTracks(const ChromeContext& context, const SampleSeries& series, uint32_t pid) {
  const sampling::CoarseSamples coarse =
      sampling::Coarsen(context.trace, series, {INT64_MIN, INT64_MAX}, kMostPoints);
  for (size_t metric = 0; metric < coarse.metrics.size(); ++metric) {
    const std::string track = TrackName(coarse.metrics[metric]);
    for (size_t i = 0; i < coarse.times.size(); ++i) {
      const Interval time = context.axis.Time(series.process, coarse.times[i]);
      const float value = coarse.values[i * coarse.metrics.size() + metric];
      WritePoint(context, track, pid, time.start_ns, std::isfinite(value) ? value : 0);
      if (i + 1 == coarse.times.size() || coarse.times[i + 1].start_ns != coarse.times[i].end_ns) {
        WritePoint(context, track, pid, time.end_ns, 0);
      }
    }
  }
}

void WriteMemoryTracks(const ChromeContext& context, ChromeTracks& tracks) {
  absl::flat_hash_map<std::pair<uint32_t, uint64_t>, const Allocation*> live;
  absl::flat_hash_map<std::tuple<uint32_t, uint32_t, MemoryKind>, uint64_t> used_bytes;
  for (const Allocation& event : context.trace.allocations) {
    const auto change = [&](const Allocation& block, bool is_release) {
      uint64_t& bytes = used_bytes[{block.process, block.device, block.kind}];
      bytes = is_release ? bytes - block.bytes : bytes + block.bytes;
      WritePoint(context,
                 absl::StrCat("Allocated ", std::string(MemoryName(block.kind)), " memory (byte)"),
                 tracks.PidOf(block.process, block.device),
                 context.axis.Time(event.process, event.time_ns), bytes);
    };
    // An address that is handed out again was released, even if no window saw that.
    if (const auto earlier = live.extract({event.process, event.address})) {
      change(*earlier.mapped(), /*is_release=*/true);
    }
    if (event.is_release) continue;
    live[{event.process, event.address}] = &event;
    change(event, /*is_release=*/false);
  }
}

// What the tools for PyTorch's traces look for. They take a file for one process.
void WriteHeader(const Trace& trace, JsonWriter& json) {
  json.Add("schemaVersion", 1).Add("displayTimeUnit", "ns");
  json.Add("baseTimeNanoseconds", trace.origin_unix_ns);
  std::set<uint32_t> users;
  for (const GpuWork& item : trace.work) users.insert(trace.streams[item.stream].process);
  if (users.size() != 1) return;
  const Process& process = trace.processes[*users.begin()];
  if (process.rank) json.Key("distributedInfo").BeginObject().Add("rank", *process.rank).End();
  json.Key("deviceProperties").BeginArray();
  for (const auto& [index, device] : process.devices) {
    json.BeginObject().Add("id", index).Add("name", device.name);
    json.Add("totalGlobalMem", device.memory_bytes);
    for (const auto& [key, attribute] : {std::pair("computeMajor", Attribute::kComputeMajor),
                                         {"computeMinor", Attribute::kComputeMinor},
                                         {"numSms", Attribute::kSmCount}}) {
      if (const auto value = AttributeOf(device, attribute)) json.Add(key, *value);
    }
    json.End();
  }
  json.End();
}

}  // namespace

absl::Status ExportChrome(const Model& trace, const std::string& path, bool gzips) {
  const auto write = [&](std::ostream& out) {
    const ExportAxis axis(trace);
    JsonWriter json(out, JsonWriter::Layout::kDense);
    const ChromeContext context{trace, axis, json};
    WriteHeader(trace, json.BeginObject());
    ChromeTracks tracks(trace, json.Key("traceEvents").BeginArray());
    WriteSlices(context, tracks);
    WriteSampleTracks(context, tracks);
    for (const SampleSeries& series : trace.samples) {
      WriteDeviceTracks(context, series, tracks.PidOf(series.process, series.device));
    }
    WriteMemoryTracks(context, tracks);
    json.End().Key("kernelight").BeginArray();
    WriteRecords(context);
    WriteUntimedWork(context);
    json.End().End();
  };
  return StreamToFile(path, write, gzips);
}

}  // namespace klt::viewer
