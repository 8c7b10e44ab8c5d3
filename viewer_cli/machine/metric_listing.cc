#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/text.h"
#include "cupti_host/counter_access.h"
#include "cupti_host/counter_plan.h"
#include "cupti_host/driver_library.h"
#include "cupti_host/metric_selection.h"
#include "proto/notices.h"
#include "viewer_cli/machine/machine.h"

namespace klt::viewer {
namespace {

std::string ChipOfFirstGpu() {
  try {
    const DriverLibrary& driver = DriverLibrary::Load();
    driver.Initialize();
    return ChipName(CuptiLibrary::Load(driver.version()), 0);
  } catch (const Failure& failure) {
    if (std::string_view(failure.code()) != notice::kNoDriver) throw;
    throw Failure(failure.code(),
                  "there is no GPU here to take the chip from. Name one, as in --chip GH100; "
                  "--list-chips shows them all.");
  }
}

bool Mentions(const MetricDescription& metric, const std::vector<std::string>& words) {
  const std::string text = absl::AsciiStrToLower(metric.name + " " + metric.description);
  return std::all_of(words.begin(), words.end(), [&](const std::string& word) {
    return absl::StrContains(text, absl::AsciiStrToLower(word));
  });
}

absl::StatusOr<Table> Search(MetricCatalog& catalog, const MetricQuery& query) {
  Table table{.name = "metrics",
              .title = "Metrics of " + catalog.chip(),
              .columns = {{"Metric", "metric", "metric"},
                          {"", "unit", "unit"},
                          {"", "description", "description"},
                          {"Description", "", ""}}};
  std::vector<std::string> names;
  std::vector<std::string> words = query.words;
  const auto exact = words.size() == 1 ? catalog.Find(words[0]) : std::nullopt;
  if (!query.set.empty()) {
    const MetricSelection selection = SelectMetrics(catalog, {.set = query.set});
    for (const MetricInfo& metric : selection.metrics) names.push_back(metric.name);
    table.notes.push_back(absl::StrCat("--set ", query.set, " takes ",
                                       CountPasses(catalog, selection.metrics),
                                       " passes on this chip."));
  } else if (exact) {
    for (const std::string& suffix : catalog.Suffixes(*exact))
      names.push_back(exact->name + suffix);
    if (names.empty()) names = {exact->name};
    words.clear();
  } else {
    names = catalog.BaseNames();
    table.notes.emplace_back(
        "--metrics takes these with a suffix such as .sum; `kernelight metrics NAME` lists them.");
  }
  for (const std::string& name : names) {
    const std::optional<MetricDescription> metric = catalog.Find(name);
    if (metric && Mentions(*metric, words)) {
      const std::string unit = metric->unit.empty() ? "" : " [" + metric->unit + "]";
      table.rows.push_back(
          {metric->name, metric->unit, metric->description, metric->description + unit});
    }
  }
  if (!table.rows.empty()) return table;
  const std::string wanted = Join(words, " ");
  return absl::NotFoundError(absl::StrCat("no metric of ", catalog.chip(), " mentions '", wanted,
                                          "'. The nearest name is ", Nearest(wanted, names), "."));
}

}  // namespace

absl::StatusOr<Table> ListMetrics(const MetricQuery& query) {
  try {
    const std::string chip =
        query.chip.empty() ? ChipOfFirstGpu() : absl::AsciiStrToUpper(query.chip);
    MetricCatalog catalog(CuptiLibrary::Load(0), chip);
    return Search(catalog, query);
  } catch (const Failure& failure) {
    return absl::UnavailableError(failure.what());
  }
}

absl::StatusOr<Table> ListChips() {
  try {
    Table table{.name = "chips", .columns = {{"Chip", "chip", "chip"}}};
    for (const std::string& chip : MetricCatalog::Chips(CuptiLibrary::Load(0))) {
      table.rows.push_back({chip});
    }
    return table;
  } catch (const Failure& failure) {
    return absl::UnavailableError(failure.what());
  }
}

}  // namespace klt::viewer
