// The values of one profiled launch by metric name: counted, derived, or missing for a reason.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace klt::viewer {

// Arithmetic keeps the last of these that an operand has.
enum class Presence : uint8_t {
  kPresent,
  kUndefined,     // A ratio of nothing, such as the hit rate of no loads.
  kNotCollected,  // A larger set would have it.
  kUnavailable,   // The GPU, or the trace, cannot give it.
};

struct Amount {
  double value = 0;
  Presence presence = Presence::kPresent;

  bool is_present() const { return presence == Presence::kPresent; }
  bool is_positive() const { return is_present() && value > 0; }
  std::optional<double> optional() const {
    return is_present() ? std::optional(value) : std::nullopt;
  }
};

inline constexpr Amount kUnavailable{.presence = Presence::kUnavailable};

Amount operator+(Amount a, Amount b);
Amount operator*(Amount a, Amount b);
Amount operator*(Amount a, double factor);
Amount operator/(Amount a, Amount b);

struct NamedAmount {
  std::string metric{};
  std::string unit{};
  Amount amount{};
};

// In a name, "@elapsed" and "@active" stand for ".avg.pct_of_peak_sustained_elapsed" and "_active".
class LaunchValues {
 public:
  void Set(std::string_view name, std::string_view unit, Amount amount);
  // After the counted values are set: marks what their set asked for in vain, and lets a set's
  // first spelling of a metric find the one that this chip has.
  void ResolveSets();

  NamedAmount Find(std::string_view name) const;
  Amount operator[](std::string_view name) const;
  // A name differs from its value's metric where this chip has another spelling.
  const auto& by_name() const { return values_; }

 private:
  std::map<std::string, NamedAmount, std::less<>> values_;
};

}  // namespace klt::viewer
