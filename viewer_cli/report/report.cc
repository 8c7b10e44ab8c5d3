#include "viewer_cli/report/report.h"

#include "common/base/text.h"
#include "proto/version.h"
#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/sections/conditions.h"
#include "viewer_cli/analysis/session/session_info.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/report/code_data.h"
#include "viewer_cli/report/html_file.h"
#include "viewer_cli/report/kernel_data.h"
#include "viewer_cli/report/ranks_data.h"
#include "viewer_cli/report/steps_data.h"
#include "viewer_cli/report/summary_data.h"
#include "viewer_cli/report/table_data.h"
#include "viewer_cli/report/timeline_data.h"

namespace klt::viewer::report {
namespace {

std::vector<std::string> Warnings(const Trace& trace) {
  std::vector<std::string> warnings = Shortcomings(trace);
  for (const Notice& notice : RelevantNotices(trace)) {
    warnings.push_back("While recording: " + notice.message);
  }
  for (const std::string& warning : ClockWarnings(trace)) warnings.push_back(warning);
  for (std::string& warning : warnings) {
    if (warning.starts_with("the ")) warning[0] = 'T';  // Others may start with a file's name.
  }
  return warnings;
}

// Those of `stats`, under their plain titles, and after the kernels those of `counters`.
std::vector<Table> Statistics(const Subject& subject) {
  const Model& trace = subject.trace;
  const std::vector<const Report*> reports = DefaultReports(trace, /*for_terminal=*/true);
  std::vector<Table> tables(reports.size());
  ParallelFor(reports.size(), [&](size_t i) {
    // The page opens a tree whole. Folded collectives share a row only with their like.
    tables[i] = reports[i]->Run(trace, {.folds_rows = reports[i]->name == "nccl_sum",
                                        .shows_source = subject.shows_source,
                                        .most_ranges = kMostRows / 2});
    tables[i].title = reports[i]->title;
  });
  tables.front().title = "Time";
  std::vector<Table> counters = CounterSummary(trace);
  std::erase_if(counters, [](const Table& table) { return table.rows.empty(); });
  tables.insert(tables.begin() + 1, counters.begin(), counters.end());
  return tables;
}

std::vector<Table> Session(const Subject& subject) {
  std::vector<Table> tables = SessionInfo(subject.trace, subject.filter);
  for (Table& table : tables) {
    for (Row& row : table.rows) {
      std::ranges::replace(row, Cell(std::string()),
                           table.name == "devices" ? Cell("not recorded") : Cell());
    }
    // A comment needs the whole width.
    if (table.name == "comments") table.is_list_of_records = true;
    std::erase_if(table.notes,
                  [](const std::string& note) { return note.starts_with("--attributes"); });
  }
  Table attributes = DeviceAttributes(subject.trace, subject.filter);
  if (!attributes.rows.empty()) tables.push_back(std::move(attributes));
  return tables;
}

// All but the timeline.
void AddPages(const Subject& subject, const KernelIndex& kernels, const ranks::Lateness* lateness,
              HtmlFile& file, std::vector<std::string>& omissions) {
  const Model& trace = subject.trace;
  const auto table_data = [&](const Table& table) { return TableData(table, kernels); };
  const std::optional<SelectedLoop> loop = ShownLoop(subject);
  Flames flames = FlamesOf(trace, subject.shows_source);
  const Json kernel_list = AddKernels(subject, kernels, flames, file, omissions);
  const Json code_lines = AddCode(subject, std::move(flames), kernels, file);
  if (lateness != nullptr) file.AddPart("ranks", RanksData(trace, *lateness, loop, kernels).text());
  file.AddPart("session", Json::Each(Session(subject), table_data).text());
  const Json report = Json::Object(
      {{"name", subject.name},
       {"producer", kProducer},
       {"filterFlags", subject.filter_flags},
       {"heading", HeadingData(subject)},
       {"warnings", Warnings(trace)},
       {"omissions", omissions},
       {"comments", CommentsData(trace, "")},
       {"diagnosis", DiagnosisData(subject, kernels)},
       {"comparison",
        subject.baseline != nullptr ? ComparisonData(*subject.baseline, kernels) : Json()},
       {"statistics", Json::Each(Statistics(subject), table_data)},
       {"kernels", kernel_list},
       {"steps", loop ? StepsData(trace, *loop) : Json()},
       {"limits", LimitsData(subject, kernels)},
       {"codeLines", code_lines},
       {"hasRanks", lateness != nullptr}});
  file.AddPart("report", report.text());
}

}  // namespace

Page BuildPage(const Subject& subject) {
  std::optional<KernelIndex> kernels;
  std::unique_ptr<const ranks::Lateness> lateness;
  InParallel({[&] { kernels.emplace(subject.trace); },
              [&] {
                if (ranks::PlacesOf(subject.trace).size() > 1)
                  lateness = std::make_unique<ranks::Lateness>(subject.trace);
              }});
  HtmlFile file;
  Page page;
  std::vector<std::string> of_timeline;
  InParallel({[&] { AddTimeline(subject, *kernels, lateness.get(), file, of_timeline); },
              [&] { AddPages(subject, *kernels, lateness.get(), file, page.omissions); }});
  page.omissions.insert(page.omissions.end(), of_timeline.begin(), of_timeline.end());
  page.html = std::move(file).Finish();
  return page;
}

}  // namespace klt::viewer::report
