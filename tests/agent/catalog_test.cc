// The metric sets against the toolkit's real CUPTI, whose host API needs no GPU.
#include <gmock/gmock.h>

#include "common/options/metric_sets.h"
#include "cupti_host/counter_plan.h"
#include "cupti_host/metric_selection.h"
#include "tests/agent/real_cupti.h"

namespace klt {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

TEST(MetricCatalog, SchedulesEverySetOnEveryChip) {
  const std::vector<std::string> chips = MetricCatalog::Chips(RealCupti());
  EXPECT_THAT(chips, testing::IsSupersetOf({"TU102", "GA100", "AD102", "GH100", "GB202"}));
  for (const std::string& chip : chips) {
    // CUPTI 13.0 still lists Jetson Xavier's chip, a Volta, which CUDA 13 no longer supports: its
    // cuptiProfilerHostInitialize gives CUPTI_ERROR_NOT_SUPPORTED, whatever the metrics.
    if (chip == "GV11B") continue;
    for (const MetricSet& set : MetricSets()) {
      SCOPED_TRACE(set.name + " on " + chip);
      MetricCatalog catalog(RealCupti(), chip);
      const MetricSelection selection = SelectMetrics(catalog, {.set = set.name});
      for (const Notice& problem : selection.problems) ADD_FAILURE() << problem.message;
      EXPECT_GT(CountPasses(catalog, selection.metrics), 0);
    }
  }
}

TEST(MetricCatalog, SpendsAPassOnWarmingTheCachesOnlyWhereTheyAreCold) {
  const auto passes = [](const char* chip, FirstPasses first) {
    MetricCatalog catalog(RealCupti(), chip);
    const CounterPlan plan(catalog, SelectMetrics(catalog, {.set = "basic"}).metrics);
    std::vector<const char*> names = plan.names();
    return catalog.Configure(names, first).passes;
  };
  EXPECT_EQ(passes("GA100", FirstPasses::kCold), passes("GA100", FirstPasses::kAsOthers) + 1);
  // There the pass is full of exact counts.
  EXPECT_EQ(passes("GH100", FirstPasses::kCold), passes("GH100", FirstPasses::kAsOthers));
}

TEST(MetricCatalog, GivesPlainUnitsAndEachMetricOnce) {
  const MetricCatalog catalog(RealCupti(), "GH100");
  const MetricSelection selection =
      SelectMetrics(catalog, {.metrics = {"sm__cycles_elapsed.avg.per_second",
                                          "gpu__time_duration.sum", "dram__bytes.sum.per_second",
                                          "lts__t_sectors.sum", "lts__t_sector_hit_rate.pct"}});
  EXPECT_THAT(selection.metrics, ElementsAre(FieldsAre("gpu__time_duration.sum", "ns"),
                                             FieldsAre("sm__cycles_elapsed.avg.per_second", "hz"),
                                             FieldsAre("dram__bytes.sum.per_second", "byte/s"),
                                             FieldsAre("lts__t_sectors.sum", "sector"),
                                             FieldsAre("lts__t_sector_hit_rate.pct", "%")));
}

std::vector<std::string> SelectedOn(const std::string& chip, const CounterOptions& options) {
  const MetricSelection selection = SelectMetrics(MetricCatalog(RealCupti(), chip), options);
  for (const Notice& problem : selection.problems) ADD_FAILURE() << problem.message;
  const std::vector<const char*> names = NamePointers(selection.metrics);
  return {names.begin(), names.end()};
}

std::vector<std::string> SelectedOnHopper(const CounterOptions& options) {
  return SelectedOn("GH100", options);
}

TEST(MetricCatalog, TakesTheArithmeticThatOnlySomeChipsHave) {
  EXPECT_THAT(SelectedOn("GB100", {.set = "basic"}),
              testing::IsSupersetOf({"smsp__sass_thread_inst_executed_op_fadd2_pred_on.sum",
                                     "smsp__sass_thread_inst_executed_op_fmul2_pred_on.sum",
                                     "smsp__sass_thread_inst_executed_op_ffma2_pred_on.sum"}));
  for (const auto& [chip, type] : {std::pair("GB100", "fp4_dst_fp32"),
                                   {"GB202", "fp4_dst_fp32"},
                                   {"GA100", "fp16_dst_fp32_sparsity_on"},
                                   {"TU104", "fp16_bf16_tf32_dst_fp32"}}) {
    EXPECT_THAT(SelectedOn(chip, {.sections = {"roofline"}}),
                testing::Contains(std::string("sm__ops_path_tensor_src_") + type + ".sum"));
  }
}

TEST(MetricCatalog, BasicCountsEachTensorTypeOfEveryChipWithItsPeak) {
  for (const std::string& chip : MetricCatalog::Chips(RealCupti())) {
    if (chip == "GV11B") continue;
    const std::vector<std::string> known = MetricCatalog(RealCupti(), chip).BaseNames();
    const std::vector<std::string> basic = SelectedOn(chip, {.set = "basic"});
    for (const char* type : {"fp4_dst", "fp8", "int8", "fp16", "bf16", "tf32", "fp64"}) {
      const auto has = [&](const std::vector<std::string>& names, const char* ending) {
        return std::ranges::any_of(names, [&](const std::string& name) {
          return name.starts_with("sm__ops_path_tensor") && name.ends_with(ending) &&
                 name.find(std::string("_") + type) != name.npos;
        });
      };
      EXPECT_EQ(has(basic, ".sum"), has(known, "")) << chip << " " << type;
      EXPECT_EQ(has(basic, ".peak_sustained"), has(known, "")) << chip << " " << type;
    }
  }
}

TEST(MetricCatalog, DetailedHoldsBasic) {
  EXPECT_THAT(SelectedOnHopper({.set = "detailed"}),
              testing::IsSupersetOf(SelectedOnHopper({.set = "basic"})));
}

TEST(MetricCatalog, ExpandsBareBaseNames) {
  EXPECT_THAT(
      SelectedOnHopper({.metrics = {"dram__bytes_read", "lts__t_sector_hit_rate"}}),
      ElementsAre("gpu__time_duration.sum", "dram__bytes_read.avg", "dram__bytes_read.max",
                  "dram__bytes_read.min", "dram__bytes_read.sum", "lts__t_sector_hit_rate.max_rate",
                  "lts__t_sector_hit_rate.pct", "lts__t_sector_hit_rate.ratio"));
  EXPECT_THAT(SelectedOnHopper({.metrics = {"dram__throughput"}}),
              testing::Contains("dram__throughput.avg.pct_of_peak_sustained_elapsed"));
}

TEST(MetricCatalog, SuggestsTheNearestCompleteName) {
  const MetricCatalog catalog(RealCupti(), "GH100");
  const MetricSelection selection = SelectMetrics(
      catalog, {.metrics = {"dram__bytes_red", "dram__bytes_read.summ", "sm__thruput"}});
  EXPECT_THAT(
      selection.problems,
      ElementsAre(FieldsAre("unknown_metric", HasSubstr("mean dram__bytes_read.sum?")),
                  FieldsAre("unknown_metric", HasSubstr("mean dram__bytes_read.sum?")),
                  FieldsAre("unknown_metric", HasSubstr("mean sm__throughput.avg.pct_of"))));
  // With the duration alone, some CUPTI versions would measure nothing.
  EXPECT_THAT(selection.metrics, ElementsAre(FieldsAre("gpu__time_duration.sum", "ns"),
                                             FieldsAre("sm__cycles_elapsed.max", "cycle")));
}

}  // namespace
}  // namespace klt
