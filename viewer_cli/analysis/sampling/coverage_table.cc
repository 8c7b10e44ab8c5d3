#include "viewer_cli/analysis/sampling/coverage_table.h"

#include <map>

#include "viewer_cli/analysis/sampling/coverage.h"
#include "viewer_cli/trace/counted_work.h"

namespace klt::viewer::sampling {
namespace {

struct Totals {
  Coverage launches{};
  double measured_ns = 0;  // All launches of the kernels that have typical figures.
  double estimated_ns = 0;
  Cell interval_ns{};
  uint64_t samples = 0;
};

Column Field(const char* title, const char* key, Kind kind) { return {title, key, key, kind}; }

}  // namespace

Table CoverageTable(const Trace& trace) {
  std::map<std::pair<uint32_t, uint32_t>, Totals> gpus;
  for (const Counters& pooled : trace.counters) {
    if (!IsSampled(pooled) || pooled.is_group()) continue;
    const Coverage own = CoverageOf(pooled);
    Totals& totals = gpus[{pooled.process, pooled.device}];
    totals.launches.counted.Add(own.counted);
    totals.launches.too_short.Add(own.too_short);
    totals.launches.overlapping.Add(own.overlapping);
    totals.launches.unsampled.Add(own.unsampled);
    if (own.status() == "measured") totals.measured_ns += own.all().ns;
    if (own.is_estimate) totals.estimated_ns += own.all().ns;
  }
  for (const SampleSeries& series : trace.samples) {
    const auto found = gpus.find({series.process, series.device});
    if (found == gpus.end()) continue;
    found->second.interval_ns = series.interval_ns;
    found->second.samples = series.times.size();
  }
  Table table{
      .name = "sampling",
      .title = "Shares of the kernels' time",
      .columns = {Field(gpus.size() > 1 ? "PID" : "", "pid", Kind::kId),
                  Field(gpus.size() > 1 ? "GPU" : "", "device", Kind::kId),
                  Field("Interval", "interval_ns", Kind::kDuration),
                  Field("", "samples", Kind::kNumber), Field("", "kernel_time_ns", Kind::kDuration),
                  Field("Measured", "measured_percent", Kind::kPercent),
                  Field("Estimated", "estimated_percent", Kind::kPercent),
                  Field("Counted", "counted_percent", Kind::kPercent),
                  Field("Too short", "too_short_percent", Kind::kPercent),
                  Field("Overlapping", "overlapping_percent", Kind::kPercent),
                  Field("Unsampled", "unsampled_percent", Kind::kPercent)},
      .notes = {"Measured and Estimated are whole kernels that have such figures. The other four "
                "divide all the time launch by launch. Long kernels get figures more often, and do "
                "not speak for the rest."}};
  for (const auto& [gpu, totals] : gpus) {
    const Coverage& launches = totals.launches;
    const double all_ns = launches.all().ns;
    const auto percent = [&](double ns) { return all_ns > 0 ? Cell(100 * ns / all_ns) : Cell(); };
    table.rows.push_back({Count(trace.processes[gpu.first].info.pid), Count(gpu.second),
                          totals.interval_ns, Count(totals.samples), all_ns,
                          percent(totals.measured_ns), percent(totals.estimated_ns),
                          percent(launches.counted.ns), percent(launches.too_short.ns),
                          percent(launches.overlapping.ns), percent(launches.unsampled.ns)});
  }
  return table;
}

}  // namespace klt::viewer::sampling
