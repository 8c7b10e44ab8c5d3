#include "common/options/flag_values.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cmath>
#include <csignal>
#include <utility>

#include "common/base/failure.h"
#include "common/base/text.h"

namespace klt::flag_value {

void Reject(const std::string& message) { throw Failure(notice::kBadOptions, message); }

uint64_t Count(const std::string& value, uint64_t least) {
  const std::optional<uint64_t> count = ParseCount(value);
  if (!count || *count < least) {
    Reject("'" + value + "' is not a whole number of at least " + std::to_string(least) + ".");
  }
  return *count;
}

int64_t DurationNs(const std::string& value) {
  constexpr double kLongestNs = 1e18;  // 31 years; adding it to a clock cannot overflow.
  constexpr auto kUnits = std::to_array<std::pair<std::string_view, double>>(
      {{"", 1e9}, {"s", 1e9}, {"ms", 1e6}, {"us", 1e3}, {"m", 60e9}, {"min", 60e9}, {"h", 3600e9}});
  double number = 0;
  const char* end = value.data() + value.size();
  const auto [rest, error] = std::from_chars(value.data(), end, number);
  for (const auto& [unit, ns] : kUnits) {
    if (error == std::errc() && Trim({rest, end}) == unit && number >= 0 &&
        number * ns <= kLongestNs) {
      return std::llround(number * ns);
    }
  }
  Reject("'" + value + "' is not a time. Give seconds, or a unit: 30, 0.5, 200ms, 2min.");
}

size_t Choice(std::string_view value, std::initializer_list<std::string_view> choices) {
  const auto* found = std::find(choices.begin(), choices.end(), value);
  if (found == choices.end()) {
    Reject("'" + std::string(value) +
           "' is not one of: " + Join({choices.begin(), choices.end()}, ", ") + ".");
  }
  return found - choices.begin();
}

int Signal(const std::string& value) {
  if (const auto number = ParseCount(value); number && *number < NSIG) {
    return static_cast<int>(*number);
  }
  std::string name = value;
  for (char& letter : name) letter = static_cast<char>(std::tolower(letter & 0xFF));
  constexpr std::array kSignals = {0, SIGINT, SIGTERM, SIGKILL};
  return kSignals[Choice(name, {"none", "sigint", "sigterm", "sigkill"})];
}

void SetTrigger(WindowOptions& options, Trigger trigger) {
  if (options.trigger != Trigger::kClock && options.trigger != trigger) {
    Reject("only one thing can start the capture. Give one --capture-range, or --dormant.");
  }
  options.trigger = trigger;
}

}  // namespace klt::flag_value
