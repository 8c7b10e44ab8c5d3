#include "viewer_cli/analysis/sections/launch_values.h"

#include <algorithm>
#include <cmath>

#include "common/options/metric_sets.h"

namespace klt::viewer {
namespace {

std::string FullName(std::string_view name) {
  const size_t mark = name.find('@');
  std::string full(name.substr(0, mark));
  if (mark == std::string_view::npos) return full;
  return full.append(".avg.pct_of_peak_sustained_").append(name.substr(mark + 1));
}

Amount Combined(double value, Amount a, Amount b) {
  const Presence own = std::isfinite(value) ? Presence::kPresent : Presence::kUndefined;
  const Presence presence = std::max({own, a.presence, b.presence});
  return {presence == Presence::kPresent ? value : 0, presence};
}

}  // namespace

Amount operator+(Amount a, Amount b) { return Combined(a.value + b.value, a, b); }
Amount operator*(Amount a, Amount b) { return Combined(a.value * b.value, a, b); }
Amount operator*(Amount a, double factor) { return a * Amount{factor}; }
Amount operator/(Amount a, Amount b) {
  return Combined(b.value > 0 ? a.value / b.value : NAN, a, b);
}

void LaunchValues::Set(std::string_view name, std::string_view unit, Amount amount) {
  const std::string full = FullName(name);
  values_[full] = {full, std::string(unit), std::isfinite(amount.value) ? amount : kUnavailable};
}

void LaunchValues::ResolveSets() {
  const auto taken = [&](const MetricChoice& choice) -> const NamedAmount* {
    for (const std::string& name : choice.spellings) {
      if (const auto found = values_.find(name); found != values_.end()) return &found->second;
    }
    return nullptr;
  };
  for (const MetricSet& set : MetricSets()) {
    const bool was_asked_for =
        std::all_of(set.metrics.begin(), set.metrics.end(),
                    [&](const MetricChoice& choice) { return choice.optional || taken(choice); });
    for (const MetricChoice& choice : set.metrics) {
      if (choice.spellings.size() == 1 && !was_asked_for) continue;
      if (const NamedAmount* value = taken(choice)) {
        values_.try_emplace(choice.spellings.front(), *value);
      } else if (was_asked_for && !choice.is_rare) {
        Set(choice.spellings.front(), "", kUnavailable);
      }
    }
  }
}

Amount LaunchValues::operator[](std::string_view name) const {
  const auto found =
      name.find('@') == name.npos ? values_.find(name) : values_.find(FullName(name));
  return found != values_.end() ? found->second.amount
                                : Amount{.presence = Presence::kNotCollected};
}

NamedAmount LaunchValues::Find(std::string_view name) const {
  const std::string full = FullName(name);
  const auto found = values_.find(full);
  return found != values_.end() ? found->second
                                : NamedAmount{full, "", {.presence = Presence::kNotCollected}};
}

}  // namespace klt::viewer
