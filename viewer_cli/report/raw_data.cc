#include "viewer_cli/report/raw_data.h"

#include <cmath>
#include <map>

#include "viewer_cli/analysis/comparison/comparison_tables.h"
#include "viewer_cli/analysis/counters/raw_values.h"

namespace klt::viewer::report {

RawWriter::RawWriter(const Subject& subject)
    : subject_(subject),
      view_(*ViewOfMetrics(subject.trace, {}, /*scales=*/false)),
      reader_(subject.trace) {
  if (subject.baseline != nullptr) old_reader_.emplace(subject.baseline->trace);
}

Json RawWriter::DataOf(const Counters& launch, const Counters* before) {
  std::map<std::string, double> olds;
  if (before != nullptr && old_reader_) {
    for (const RawValue& old : RawValuesOf(subject_.baseline->trace, *before, *old_reader_))
      olds[old.name] = old.value;
  }
  std::vector<RawValue> values = RawValuesOf(subject_.trace, launch, reader_);
  std::erase_if(values, [&](const RawValue& raw) { return !view_.contains(raw.name); });
  return Json::Each(values, [&](const RawValue& raw) {
    const double old = olds.try_emplace(raw.name, NAN).first->second;
    const comparison::CounterChange change{.unit = raw.unit, .before = old, .after = raw.value};
    const bool has_both = std::isfinite(old) && std::isfinite(raw.value);
    return Json::Object({{"metric", raw.name},
                         {"unit", raw.unit},
                         {"value", raw.value},
                         {"before", old},
                         {"change", has_both ? CounterChangeText(change) : Json()},
                         {"changeSize", !has_both          ? Json()
                                        : raw.unit == "%"  ? Json(raw.value - old)
                                        : old == raw.value ? Json(0)
                                                           : Json(change.percent())}});
  });
}

}  // namespace klt::viewer::report
