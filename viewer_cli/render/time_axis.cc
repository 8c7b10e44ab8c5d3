#include "viewer_cli/render/time_axis.h"

#include <absl/strings/str_format.h>

#include <algorithm>
#include <cmath>

namespace klt::viewer {
namespace {

constexpr double kCellsPerTick = 12;

// The smallest of 1, 2, 5, 10, 20... that is at least `least`.
int64_t RoundStep(double least) {
  for (int64_t power = 1;; power *= 10) {
    for (const int64_t factor : {1, 2, 5}) {
      if (static_cast<double>(factor * power) >= least) return factor * power;
    }
  }
}

}  // namespace

TimeAxis::TimeAxis(const Timeline& timeline, size_t cells)
    : timeline_(timeline),
      cells_(cells),
      ns_per_cell_(static_cast<double>(Folded(timeline.window.end_ns) - timeline.window.start_ns) /
                   static_cast<double>(cells)) {}

double TimeAxis::PositionOf(int64_t time_ns) const {
  const double position =
      static_cast<double>(Folded(time_ns) - timeline_.window.start_ns) / ns_per_cell_;
  return std::clamp(position, 0.0, static_cast<double>(cells_));
}

size_t TimeAxis::CellOf(int64_t time_ns) const {
  return std::min(static_cast<size_t>(PositionOf(time_ns)), cells_ - 1);
}

int64_t TimeAxis::Unfolded(int64_t folded_ns) const {
  int64_t time_ns = folded_ns;
  for (const Interval fold : timeline_.folds.intervals()) {
    if (fold.start_ns >= time_ns) break;
    time_ns += fold.duration_ns();
  }
  return time_ns;
}

std::vector<TimeAxis::Tick> TimeAxis::Ticks() const {
  const int64_t step = RoundStep(kCellsPerTick * ns_per_cell_);
  const Interval window = timeline_.window;
  const auto [unit_ns, unit] = window.end_ns >= 10'000'000'000 ? std::pair(1e9, "s")
                               : window.end_ns >= 1'000'000    ? std::pair(1e6, "ms")
                                                               : std::pair(1e3, "µs");
  // After a fold the times are no longer round, and need one more digit to be of use.
  const int extra_digit = timeline_.folds.intervals().empty() ? 0 : 1;
  const int decimals =
      std::max(0, static_cast<int>(std::ceil(std::log10(unit_ns / static_cast<double>(step)))) +
                      extra_digit);
  std::vector<Tick> ticks;
  const int64_t first = window.start_ns + (step - window.start_ns % step) % step;
  for (int64_t folded = first; folded < Folded(window.end_ns); folded += step) {
    const int64_t time_ns = Unfolded(folded);
    ticks.push_back(
        {CellOf(time_ns),
         absl::StrFormat("%.*f %s", decimals, static_cast<double>(time_ns) / unit_ns, unit)});
  }
  return ticks;
}

}  // namespace klt::viewer
