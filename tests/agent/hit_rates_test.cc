// How hit rates are counted. The passes are those that the toolkit's real CUPTI schedules.
#include <nvperf_host.h>

#include <cmath>
#include <set>

#include "cupti_host/counter_plan.h"
#include "cupti_host/metric_selection.h"
#include "proto/versions.h"
#include "tests/agent/agent_fixture.h"
#include "tests/agent/real_cupti.h"

namespace klt::test {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsNan;

constexpr const char* kL1Rate = "l1tex__t_sector_hit_rate.pct";
constexpr const char* kL2Rate = "lts__t_sector_hit_rate.pct";
// The first passes of a kernel replay, in which data that fits in L2 is not there yet.
constexpr int kColdPasses = 2;

// The hardware counters of each pass.
using Schedule = std::vector<std::set<std::string>>;

// CUPTI only counts the passes. The library behind it also tells what is in them.
std::set<std::string> CountersOfPass(const CounterConfig& config, size_t pass) {
  const auto list = reinterpret_cast<decltype(&NVPW_Config_GetRawCounters)>(
      dlsym(RealCupti().OpenSibling("libnvperf_host.so"), "NVPW_Config_GetRawCounters"));
  std::vector<const char*> names(4096);
  NVPW_Config_GetRawCounters_Params params{};
  params.structSize = NVPW_Config_GetRawCounters_Params_STRUCT_SIZE;
  params.pConfig = config.image.data();
  params.configSize = config.image.size();
  params.passIndex = pass;
  params.ppRawCounterNames = names.data();
  params.numRawCounters = names.size();
  EXPECT_EQ(list(&params), NVPA_STATUS_SUCCESS);
  names.resize(params.numRawCounters);
  std::set<std::string> counters(names.begin(), names.end());
  counters.erase("0x0000000000000000");  // It is in the first pass of every schedule.
  return counters;
}

Schedule ScheduleOf(const std::string& chip, const std::vector<MetricInfo>& metrics) {
  MetricCatalog catalog(RealCupti(), chip);
  const CounterPlan plan(catalog, metrics);
  std::vector<const char*> names = plan.names();
  const CounterConfig config = catalog.Configure(names);
  Schedule schedule;
  for (size_t pass = 0; pass < config.passes; ++pass) {
    schedule.push_back(CountersOfPass(config, pass));
  }
  return schedule;
}

Schedule ScheduleOf(const std::string& chip, const CounterOptions& options) {
  return ScheduleOf(chip, SelectMetrics(MetricCatalog(RealCupti(), chip), options).metrics);
}

bool HasOnePassFor(const std::string& rate, const std::string& chip, const Schedule& schedule) {
  const Schedule alone = ScheduleOf(chip, std::vector<MetricInfo>{{rate, "%"}});
  EXPECT_TRUE(alone.size() > 1 || alone.at(0).size() > 1) << "a rate has two counters or more";
  return alone.size() == 1 && std::any_of(schedule.begin(), schedule.end(), [&](const auto& pass) {
           return std::includes(pass.begin(), pass.end(), alone[0].begin(), alone[0].end());
         });
}

bool CountsL2HitsBesideMisses(const std::string& chip) {
  return !chip.starts_with("TU") && chip != "GA100";
}

struct Chip {
  const char* name;
  size_t basic_passes;
  size_t detailed_passes;
};

// One of each design, with the passes that the sets take in CUPTI 13.0 without any hit rate.
constexpr auto kChips = std::to_array<Chip>({{"TU102", 9, 20},
                                             {"GA100", 10, 21},
                                             {"GA102", 11, 23},
                                             {"AD102", 11, 23},
                                             {"GH100", 11, 25},
                                             {"GB100", 12, 23},
                                             {"GB110", 13, 24},
                                             {"GB10B", 13, 24},
                                             {"GB202", 13, 26}});

TEST(HitRates, OfTheSetsComeFromOneWarmPassAndCostNone) {
  for (const Chip& chip : kChips) {
    SCOPED_TRACE(chip.name);
    const Schedule basic = ScheduleOf(chip.name, {.set = "basic"});
    const Schedule detailed = ScheduleOf(chip.name, {.set = "detailed"});
    if (CuptiVersionText(RealCupti().version()) == "13.0") {
      EXPECT_LE(basic.size(), chip.basic_passes);
      EXPECT_LE(detailed.size(), chip.detailed_passes);
    }
    for (const Schedule* schedule : {&basic, &detailed}) {
      const Schedule warm(schedule->begin() + kColdPasses, schedule->end());
      EXPECT_TRUE(HasOnePassFor(kL1Rate, chip.name, *schedule));
      EXPECT_EQ(HasOnePassFor(kL2Rate, chip.name, warm), CountsL2HitsBesideMisses(chip.name));
    }
    for (const std::string access :
         {"global_op_ld", "global_op_st", "local_op_ld", "local_op_st"}) {
      const std::string rate = "l1tex__t_sector_pipe_lsu_mem_" + access + "_hit_rate.pct";
      EXPECT_TRUE(HasOnePassFor(rate, chip.name, detailed)) << rate;
    }
  }
}

constexpr const char* kOfPeak = ".avg.pct_of_peak_sustained_elapsed";

TEST(SmThroughput, OfHopperLacksOnlyThePartsThatCannotBeTheHighest) {
  const auto counters_of = [](const std::vector<std::string>& bases) {
    std::vector<MetricInfo> metrics;
    metrics.reserve(bases.size());
    for (const std::string& base : bases) metrics.push_back({base + kOfPeak, "%"});
    std::set<std::string> all;
    for (const auto& pass : ScheduleOf("GH100", metrics)) all.insert(pass.begin(), pass.end());
    return all;
  };
  // Beside the FP64 pipe, it is CUPTI's own.
  const std::set<std::string> whole =
      counters_of({"sm__throughput", "sm__pipe_fp64_cycles_active"});
  std::set<std::string> ours = counters_of({"sm__throughput"});
  EXPECT_LT(ours.size(), whole.size());
  ours.merge(
      counters_of({"sm__inst_executed_pipe_ipa", "sm__pipe_fp64_cycles_active",
                   "sm__pipe_tensor_op_dmma_cycles_active",
                   "sm__pipe_tensor_type_hmma_hgmma_qgmma_imma_igmma_bmma_bgmma_cycles_active"}));
  EXPECT_EQ(ours, whole);
}

TEST(SmThroughput, OfHopperIsItsHighestPartAndNeedsThemAll) {
  const MetricCatalog catalog(RealCupti(), "GH100");
  const CounterPlan plan(catalog, {{std::string("sm__throughput") + kOfPeak, "%"}});
  for (size_t part = 0; part < plan.names().size(); ++part) {
    std::vector<double> counted(plan.names().size(), 10);
    counted[part] = 70;
    EXPECT_THAT(plan.ValuesFrom(counted), ElementsAre(70));
    counted[part] = NAN;
    EXPECT_THAT(plan.ValuesFrom(counted), ElementsAre(IsNan()));
  }
}

TEST(HitRates, ThatAreAskedForLastStillComeFromOnePassOnEveryChip) {
  const auto after_others = [](const char* rate) {
    return CounterOptions{.metrics = {"lts__throughput", "l1tex__throughput",
                                      "lts__t_sectors_op_read_lookup_hit.sum", rate}};
  };
  for (const std::string& chip : MetricCatalog::Chips(RealCupti())) {
    if (chip.starts_with("GV")) continue;  // CUDA 13 does not run on Volta.
    SCOPED_TRACE(chip);
    for (const char* rate : {kL1Rate, "lts__t_request_hit_rate.pct"}) {
      EXPECT_TRUE(HasOnePassFor(rate, chip, ScheduleOf(chip, after_others(rate)))) << rate;
    }
    EXPECT_EQ(HasOnePassFor(kL2Rate, chip, ScheduleOf(chip, after_others(kL2Rate))),
              CountsL2HitsBesideMisses(chip));
  }
}

TEST(HitRates, OfL2AreNeverLeftToCuptiOnAnyChip) {
  for (const std::string& chip : MetricCatalog::Chips(RealCupti())) {
    if (chip == "GV11B") continue;  // CUPTI lists it, and has no metrics for it.
    MetricCatalog catalog(RealCupti(), chip);
    std::vector<MetricInfo> rates;
    for (const std::string& base : catalog.BaseNames()) {
      if (base.find("lts__") != std::string::npos && base.ends_with("_hit_rate")) {
        rates.push_back({base + ".pct", "%"});
      }
    }
    ASSERT_GE(rates.size(), 8) << chip;
    const CounterPlan plan(catalog, rates);
    std::vector<const char*> names = plan.names();
    for (const std::string_view name : names) {
      EXPECT_TRUE(name.find("_lookup_") != name.npos || name.find("_realtime") != name.npos)
          << chip << " " << name;
    }
    EXPECT_GT(catalog.Configure(names).passes, 0) << chip;
  }
}

TEST(HitRates, AreTheShareOfHitsInHitsAndMisses) {
  const CounterPlan plan(MetricCatalog(RealCupti(), "GA100"),
                         {{"lts__t_sectors_op_read_lookup_miss.sum", "sector"},
                          {"lts__t_sector_op_read_hit_rate.pct", "%"},
                          {"lts__t_sector_op_read_hit_rate.ratio", ""}});
  ASSERT_THAT(plan.names(), ElementsAre(testing::EndsWith("read_lookup_miss.sum"),
                                        testing::EndsWith("read_lookup_hit.sum")));
  EXPECT_THAT(plan.ValuesFrom(std::vector{100.0, 700.0}),
              ElementsAre(100, DoubleEq(87.5), DoubleEq(0.875)));
  EXPECT_THAT(plan.ValuesFrom(std::vector{0.0, 0.0}), ElementsAre(0, 0, 0));
  EXPECT_THAT(plan.ValuesFrom(std::vector<double>{NAN, 0.0}),
              ElementsAre(IsNan(), IsNan(), IsNan()));
}

using RecordedHitRates = AgentTest;

// The fake's own rates of L2 are 110%, and half of its lookups hit.
TEST_F(RecordedHitRates, KeepTheirNamesInEveryMode) {
  for (const std::string chip : {"GH100", "GA100", "AD102"}) {
    for (const std::string mode : {"", "--step s", "--replay-mode range --nvtx-include s/"}) {
      SCOPED_TRACE(chip + " " + mode);
      const Recording recording =
          Record("--metrics lts__t_sector_hit_rate.pct,lts__t_sector_op_write_hit_rate.pct " + mode,
                 "init repeat:12 [ push:s launch:a,us=3 pop ]", "FAKE_CUPTI_CHIP=" + chip);
      ASSERT_EQ(recording.counters.size(), 1);
      const CountersEvent& counters = recording.counters[0];
      ASSERT_EQ(counters.metrics.size(), 3);
      EXPECT_EQ(counters.metrics[1].name, kL2Rate);
      EXPECT_THAT(counters.values, ElementsAre(3000, 50, 50));
    }
  }
}

}  // namespace
}  // namespace klt::test
