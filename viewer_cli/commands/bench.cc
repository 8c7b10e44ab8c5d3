// The analysis behind kernelight.bench and kernelight.compare, which make its recordings.
#include <absl/strings/numbers.h>
#include <unistd.h>

#include <iostream>
#include <memory>

#include "proto/conventions.h"
#include "viewer_cli/commands/reading.h"
#include "viewer_cli/render/bench_formats.h"
#include "viewer_cli/trace/load.h"

namespace klt::viewer {
namespace {

struct BenchArguments : Reading {
  std::vector<std::string> counted;
  std::string threshold;
  bool is_warm = false;
};

absl::StatusOr<bench::Timing> TimingOf(const BenchArguments& options, const Model& trace,
                                       size_t side) {
  absl::StatusOr<bench::Timing> timing =
      bench::TimeCalls(trace, side == 0 ? bench_names::kFirst : bench_names::kSecond);
  if (!timing.ok() || side >= options.counted.size()) return timing;
  absl::StatusOr<Trace> counted = LoadTrace({options.counted[side]}, {});
  if (!counted.ok()) return counted.status();
  const absl::Status status = AddCounters(Model(*std::move(counted)), *timing);
  return status.ok() ? timing : status;
}

Outcome Run(const BenchArguments& options) {
  const absl::StatusOr<Model> trace = options.Load();
  if (!trace.ok()) return trace.status();
  const BenchPage page{!options.is_warm, Terminal::Of(STDOUT_FILENO)};
  const absl::StatusOr<bench::Timing> first = TimingOf(options, *trace, 0);
  if (!first.ok()) return first.status();
  double threshold = 0;
  if (!absl::SimpleAtod(options.threshold, &threshold)) {
    WriteTiming(*first, page, std::cout);
    return 0;
  }
  const absl::StatusOr<bench::Timing> second = TimingOf(options, *trace, 1);
  if (!second.ok()) return second.status();
  const absl::StatusOr<bench::Change> change = ChangeOf(*first, *second, threshold);
  if (!change.ok()) return change.status();
  WriteChange(*change, *first, *second, page, std::cout);
  return 0;
}

}  // namespace

Command BenchCommand() {
  const auto options = std::make_shared<BenchArguments>();
  return {.name = "__bench",
          .flags = {options->FilesFlag(),
                    {"--compare", "SHARE", "There are two functions, and a change is at least this",
                     &options->threshold},
                    {"--counted", "FILE", "The counters of each function", &options->counted},
                    {"--warm", "", "The caches were not emptied", &options->is_warm}},
          .run = [options] { return Run(*options); }};
}

}  // namespace klt::viewer
