// A part of a loaded job must answer as the same part does when it is read from its files.
#include "viewer_cli/trace/trace_parts.h"

#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "viewer_cli/analysis/counters/counter_tables.h"
#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/sampling/sampled_counters.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/analysis/timeline/event_list.h"
#include "viewer_cli/render/diagnosis_formats.h"
#include "viewer_cli/render/tables.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

// Sorted, since rows that tie may come in any order.
std::multiset<std::string> AnswersOf(viewer::Trace trace) {
  const viewer::Model model = *viewer::SelectWithSampledCounters(viewer::Model(std::move(trace)));
  std::stringstream out;
  for (const viewer::Report& report : viewer::Reports()) WriteCsv(report.Run(model, {}), out);
  for (const viewer::Table& table : viewer::CounterSummary(model)) WriteCsv(table, out);
  WriteCsv(viewer::EventTable(model), out);
  viewer::WriteDiagnosisJson(*viewer::diagnosis::Diagnose(model), out);
  std::multiset<std::string> lines;
  for (std::string line; std::getline(out, line);) lines.insert(line);
  return lines;
}

class PartOfAJob : public ::testing::TestWithParam<const char*> {};

TEST_P(PartOfAJob, AnswersAsItsFilesDo) {
  // The ranks come first, so that all indices of the other recording differ from its own.
  const std::string folder = KERNELIGHT_SOURCE_DIR "/tests/recordings/";
  const auto job = std::get<viewer::JobFiles>(*viewer::LoadTraceOrIndexJob(
      {folder + "ranks/groups/rank0.klt", folder + "ranks/groups/rank1.klt", folder + GetParam()},
      {}));
  const viewer::Trace whole = job.LoadAll({});
  const viewer::TraceParts parts(whole);
  ASSERT_GT(job.parts().size(), 2);
  for (const viewer::JobFiles::Part& part : job.parts()) {
    const std::multiset<std::string> loaded = AnswersOf(job.Load(part, {}));
    std::vector<std::string> differing;
    std::ranges::set_symmetric_difference(loaded, AnswersOf(parts.Of(job.RecordingsFor(part))),
                                          std::back_inserter(differing));
    EXPECT_THAT(differing, ::testing::IsEmpty());
  }
}

INSTANTIATE_TEST_SUITE_P(Recordings, PartOfAJob,
                         ::testing::Values("graph_sampled.klt", "matmul_full.klt",
                                           "pair_sampled.klt", "torch_blocks.klt",
                                           "v1/allocations.klt", "v1/call_stacks.klt",
                                           "v1/graph_scopes.klt", "v1/graph_with_stacks.klt",
                                           "v1/other_work.klt", "v1/steps.klt"));

}  // namespace
}  // namespace klt::test
