// A launch's metrics, as `raw` lists them.
#pragma once

#include <optional>

#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/sections/profiled_launch.h"
#include "viewer_cli/report/json.h"
#include "viewer_cli/report/report.h"

namespace klt::viewer::report {

class RawWriter {
 public:
  explicit RawWriter(const Subject& subject);

  // `before` is the baseline's launch, or null.
  Json DataOf(const Counters& launch, const Counters* before);

 private:
  const Subject& subject_;
  const MetricView view_;
  LaunchReader reader_;
  std::optional<LaunchReader> old_reader_;
};

}  // namespace klt::viewer::report
