#include "viewer_cli/analysis/source/code_words.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "common/base/text.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer {
namespace {

constexpr size_t kStallsNamed = 3;
constexpr double kLeastStallPercent = 5;
// With fewer, a line's share is uncertain by more than 3 points.
constexpr uint64_t kEnoughSamples = 1000;

std::multimap<uint64_t, std::string, std::greater<>> StallsBySamples(const CodeProfile& profile,
                                                                     const CodeCost& cost) {
  std::multimap<uint64_t, std::string, std::greater<>> stalls;
  for (size_t i = 0; i < cost.stalls.size(); ++i) {
    if (cost.stalls[i] > 0) stalls.emplace(cost.stalls[i], profile.stall_reasons[i]);
  }
  return stalls;
}

std::string SamplingNote(const CodeProfile& profile) {
  const uint64_t samples = profile.total[Tally::kSamples];
  if (!profile.Has(Tally::kSamples)) return "Stalls were not sampled.";
  if (samples == 0) return "The kernel was too short for any stall sample.";
  std::string note = "Stalls are sampled";
  if (profile.sample_period_cycles != 0) {
    note += ", on each SM once in " + CountOf(profile.sample_period_cycles, "cycle", "cycles");
  }
  note += ". A warp waits for a load where it uses the result, and for a barrier just after it.";
  if (samples < kEnoughSamples) {
    note += " With only " + CountOf(samples, "sample", "samples") + ", the shares are rough.";
  }
  return note;
}

}  // namespace

std::optional<double> ShareOf(const CodeProfile& profile, const CodeCost& cost, Tally tally) {
  if (!profile.Has(tally) || profile.total[tally] == 0) return std::nullopt;
  return 100.0 * static_cast<double>(cost[tally]) / static_cast<double>(profile.total[tally]);
}

std::string StallWords(std::string_view reason) {
  static const std::map<std::string_view, const char*> kSpecial = {
      {"selected", "issuing"},
      {"lg_throttle", "LG throttle"},
      {"mio_throttle", "MIO throttle"},
      {"tex_throttle", "texture throttle"},
      {"imc_miss", "constant miss"},
      {"membar", "memory barrier"},
      {"gmma", "warpgroup MMA"},
      {"no_instructions", "no instruction"},
      {"misc", "other"}};
  if (const auto special = kSpecial.find(reason); special != kSpecial.end()) return special->second;
  std::string words(reason);
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

std::optional<std::string> MainStall(const CodeProfile& profile, const CodeCost& cost) {
  for (const auto& [samples, reason] : StallsBySamples(profile, cost)) {
    if (reason != "selected") return reason;
  }
  return std::nullopt;
}

std::string StallsText(const CodeProfile& profile, const CodeCost& cost) {
  std::vector<std::string> parts;
  for (const auto& [samples, reason] : StallsBySamples(profile, cost)) {
    const double percent =
        100.0 * static_cast<double>(samples) / static_cast<double>(cost[Tally::kSamples]);
    if (parts.size() == kStallsNamed || percent < kLeastStallPercent) break;
    parts.push_back(StallWords(reason) + " " + NumberText(std::round(percent)) + "%");
  }
  return Join(parts, ", ");
}

std::string PlaceText(const CodeProfile& profile, CodeLine place) {
  const std::string& path = profile.files[place.file].path;
  size_t slash = path.rfind('/');
  const auto shares_tail = [&](const CodeFile& other) {
    return other.path != path && other.path.ends_with(std::string_view(path).substr(slash));
  };
  while (slash != std::string::npos && slash > 0 &&
         std::any_of(profile.files.begin(), profile.files.end(), shares_tail)) {
    slash = path.rfind('/', slash - 1);
  }
  return path.substr(slash + 1) + ":" + std::to_string(place.line);
}

std::string MethodNote(const CodeProfile& profile) {
  return SamplingNote(profile) + (profile.Has(Tally::kInstructions)
                                      ? " Counts are exact, from a run of instrumented code."
                                      : " Instructions were not counted.");
}

}  // namespace klt::viewer
