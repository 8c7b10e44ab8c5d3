#include <cmath>
#include <sstream>

#include "common/options/metric_sets.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/sections/derived_values.h"
#include "viewer_cli/analysis/sections/section.h"
#include "viewer_cli/analysis/sections/summary.h"

namespace klt::test {
namespace {

using viewer::LaunchValues;
using viewer::Presence;

class Details : public Cli {
 protected:
  Details() { box_.Run("cp \"$SOURCE\"/tests/recordings/matmul_detailed.klt d.klt"); }

  Json ByMetric(const std::string& arguments) const {
    Json rows;
    for (const Json& row : Rows("details " + arguments, "metrics"))
      rows[row["metric"].get<std::string>()] = row;
    return rows;
  }
};

TEST_F(Details, HasTheVerdictOfCounters) {
  for (const std::string file : {"d.klt", "matmul.klt", "vector_add.klt"}) {
    EXPECT_EQ(Rows("details " + file, "launches").at(0)["verdict"],
              Rows("counters " + file, "kernels").at(0)["verdict"]);
  }
}

TEST_F(Details, DerivesWhatTheSourceImplies) {
  // 1,024 x 1,024 threads, each with 64 tiles of 16 multiply-adds and two loads.
  Json rows = ByMetric("d.klt -k matmul_tiled");
  const auto value = [&](const char* metric) { return rows.at(metric).at("value").get<double>(); };
  EXPECT_EQ(value("launch__thread_count"), 1 << 20);
  EXPECT_EQ(value("launch__shared_mem_per_block_static"), 2 * 16 * 16 * 4);
  EXPECT_EQ(value("sass__inst_executed_global_loads"), (1 << 20) / 32 * 64 * 2);
  EXPECT_EQ(value("l1tex__average_t_sectors_per_request_pipe_lsu_mem_global_op_ld.ratio"), 4);
  EXPECT_NEAR(value("kernelight__fp32_ops.per_second") * value("gpu__time_duration.sum") / 1e9,
              1U << 31, 1);
  EXPECT_NEAR(value("kernelight__dram_bytes.peak_per_second"), 3.35e12, 0.01e12);
  EXPECT_EQ(rows["l1tex__t_sector_pipe_lsu_mem_local_op_ld_hit_rate.pct"]["status"], "undefined");
  EXPECT_EQ(rows["lts__t_sector_hit_rate.pct"]["status"], "above_100");
}

TEST_F(Details, HasEveryValueAndItsMeaningWithTheDetailedSet) {
  for (const Json& row : Rows("details d.klt --explain", "metrics")) {
    const bool needs_more = row["section"] == "Nvlink" || row["section"] == "SourceCounters";
    EXPECT_TRUE(needs_more || row["status"] != "not_collected") << row;
    EXPECT_NE(row["meaning"], "") << row;
  }
}

TEST_F(Details, GivesNoValueForWhatABasicTraceLacks) {
  const Json row = ByMetric("matmul.klt")["sm__cycles_active.avg"];
  EXPECT_EQ(row["status"], "not_collected");
  EXPECT_TRUE(row["value"].is_null());
}

TEST_F(Details, FitsTheTerminal) {
  setup_ = "export COLUMNS=80";
  std::istringstream lines(Out("details d.klt"));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_LE(
        std::count_if(line.begin(), line.end(), [](char byte) { return (byte & 0xc0) != 0x80; }),
        80)
        << line;
  }
}

// Two made-up launches on a GPU with `topology`; `change` alters the second.
std::string Profiled(const std::function<void(CountersEvent&)>& change,
                     const Topology& topology = {}) {
  return Synthetic([&](ChunkBuilder& builder) {
    builder.description().SetDevice({.attributes = {{38, 50'000'000}}, .topology = topology});
    CountersEvent event{
        .correlation = 1,
        .kernel_name = "first",
        .passes = 2,
        .cache = CacheState::kWarm,
        .metrics = {{"dram__bytes_read.sum", "byte"}, {"dram__bytes_write.sum", "byte"}},
        .values = {8e6, 0},
        .clocks = {{1980, 1965}, {2619, 2619}}};
    builder.Add(event);
    event.correlation = 2;
    event.kernel_name = "second";
    change(event);
    builder.Add(event);
  });
}

TEST_F(Details, StatesTheCachesTrulyEverywhere) {
  box_.Write("synthetic.klt", Profiled([](CountersEvent& e) { e.cache = CacheState::kCold; }));
  setup_ = "export COLUMNS=300";
  for (const std::string command : {"details", "raw", "counters"}) {
    EXPECT_THAT(Out(command + " synthetic.klt -k first"), HasSubstr("caches not flushed"));
    EXPECT_THAT(Out(command + " synthetic.klt -k second"),
                AllOf(HasSubstr("caches flushed before each"), Not(HasSubstr("not flushed"))));
  }
  EXPECT_THAT(Out("details synthetic.klt -k second"), HasSubstr("8.00 MB, which fits in L2"));
  EXPECT_THAT(Out("counters synthetic.klt"),
              HasSubstr("before each; or replayed in 2 passes, caches not"));
  EXPECT_EQ(Rows("counters synthetic.klt", "kernels").at(1)["cache"], "cold");
}

TEST_F(Details, SaysWhenCountersAreOfLaterLaunches) {
  setup_ = "export COLUMNS=300";
  for (const uint32_t passes : {0, 2}) {
    box_.Write("synthetic.klt", Profiled([&](CountersEvent& event) {
                 event.method = CounterMethod::kLaterLaunches;
                 event.passes = passes;
               }));
    for (const std::string command : {"details", "raw", "counters"}) {
      EXPECT_THAT(Out(command + " synthetic.klt -k second"),
                  AllOf(HasSubstr(passes == 0 ? "too few times" : "over 2 later launches"),
                        Not(HasSubstr("replayed in"))));
    }
  }
}

TEST_F(Details, WarnsOfClocksThatMoved) {
  box_.Write("steady.klt", Profiled([](CountersEvent&) {}));
  box_.Write("during.klt", Profiled([](CountersEvent& e) { e.clocks.sm_mhz = {1980, 1410}; }));
  box_.Write("between.klt", Profiled([](CountersEvent& e) { e.clocks.memory_mhz = {1593, 1593}; }));
  for (const std::string command : {"details", "counters"}) {
    EXPECT_EQ(Run(command + " steady.klt").err, "");
    EXPECT_THAT(Run(command + " during.klt").err,
                HasSubstr("SM clock of GPU 0 moved between 1,410 and 1,980 MHz, during 1 "));
    EXPECT_THAT(Run(command + " between.klt").err,
                AllOf(HasSubstr("memory clock"), HasSubstr("from one profiled launch to another")));
  }
  EXPECT_THAT(Out("details during.klt"), HasSubstr("moved from 1,980 to 1,410 MHz"));
}

TEST_F(Details, DrawsSamplesOverTimeAndAddsUpNvlinkTraffic) {
  const auto sampled = [](size_t count) {
    return [count](CountersEvent& event) {
      event.samples = {.metrics = {{"sm__cycles_active.avg.pct", "%"},
                                   {"nvlrx__bytes.sum", "byte"},
                                   {"nvltx__bytes.sum", "byte"}},
                       .durations_ns = {3000, 1000, 1000, 1000},
                       .values = {100, 64, 0, 0, 32, 0, 0, 0, 0, 0, 0, 0}};
      event.samples.durations_ns.resize(count);
      event.samples.values.resize(3 * count);
    };
  };
  box_.Write("long.klt",
             Profiled(sampled(4), {.link_peers = {{{0, "NVSwitch"}, {3, "NVSwitch"}}}}));
  Json rows = ByMetric("long.klt -k second");
  EXPECT_DOUBLE_EQ(rows["pmsampling:sm__cycles_active.avg.pct"]["value"].get<double>(), 50);
  EXPECT_EQ(rows["nvlrx__bytes.sum"]["value"], 96);
  EXPECT_EQ(Rows("details long.klt", "samples").at(1)["start_ns"], 3000);
  EXPECT_EQ(Rows("details long.klt", "nvlinks").at(0)["links"], "0 3");
  EXPECT_THAT(Out("details long.klt -k second --section pm"),
              AllOf(HasSubstr("│████"), HasSubstr("    │\n"), HasSubstr("NVLink in"),
                    Not(HasSubstr("NVLink out"))));
  EXPECT_THAT(Out("details long.klt -k first"),
              HasSubstr("PM sampling: Not collected. Record with --section PmSampling."));
  box_.Write("short.klt", Profiled(sampled(2)));
  EXPECT_THAT(Out("details short.klt -k second"), HasSubstr("too short to be followed over time"));
}

TEST_F(Details, SaysWhereTheGpuSits) {
  const auto shown = [&](const Topology& topology) {
    box_.Write("synthetic.klt", Profiled([](CountersEvent&) {}, topology));
    return Out("details synthetic.klt --section Nvlink_Tables,numa");
  };
  EXPECT_THAT(
      shown({"0000:3b:00.0", 1, "16-31,48-63", "0-63", std::map<uint32_t, std::string>()}),
      AllOf(HasSubstr("no active link"), HasSubstr("16-31,48-63"), HasSubstr("--membind=1")));
  EXPECT_THAT(shown({"0000:3b:00.0", 1, "16-31,48-63", "17,50-52"}),
              AllOf(HasSubstr("did not say which links"), Not(HasSubstr("numactl"))));
}

// Made-up values of a chip that has only the metrics that every chip has, in their last spelling.
LaunchValues LeanChip(std::initializer_list<std::pair<const char*, double>> given) {
  LaunchValues values;
  for (const MetricChoice& choice : FindMetricSet("detailed")->metrics) {
    if (!choice.optional) values.Set(choice.spellings.back(), "", {0});
  }
  values.Set("launch__grid_size", "", {1000});
  values.Set("launch__sm_count", "", {100});
  for (const auto& [name, value] : given) values.Set(name, "", {value});
  values.ResolveSets();
  return values;
}

TEST(LaunchValues, TellsWhatAChipLacksFromZero) {
  const LaunchValues values =
      LeanChip({{"dram__bytes_op_read.sum", 7}, {"sm__cycles_active.avg", NAN}});
  EXPECT_EQ(values.Find("dram__bytes_read.sum").metric, "dram__bytes_op_read.sum");
  EXPECT_EQ(values["sm__cycles_active.avg"].presence, Presence::kUnavailable);
  EXPECT_EQ((values["dram__bytes_read.sum"] + values["dram__bytes_write.sum"]).presence,
            Presence::kUnavailable);
  EXPECT_FALSE(Summarise(values).fitted_in_l2);
}

TEST(LaunchValues, GiveNoBranchEfficiencyWithoutBranchTargets) {
  for (const double divergent : {0, 5}) {
    LaunchValues values =
        LeanChip({{"smsp__sass_branch_targets_threads_divergent.sum", divergent}});
    DeriveValues({}, {}, nullptr, values);
    EXPECT_EQ(values["smsp__sass_average_branch_targets_threads_uniform.pct"].is_present(),
              divergent > 0);
  }
}

TEST(LaunchSummary, NamesThePipeOrTheStall) {
  EXPECT_EQ(Summarise(LeanChip({{"sm__throughput@elapsed", 90},
                                {"sm__pipe_fp64_cycles_active@elapsed", 90}}))
                .cause,
            "FP64 pipe");
  EXPECT_FALSE(
      Summarise(LeanChip({{"sm__throughput@elapsed", 90}, {"sm__issue_active@elapsed", 40}}))
          .cause);
  EXPECT_THAT(
      Summarise(
          LeanChip({{"smsp__average_warp_latency_per_inst_issued.ratio", 10},
                    {"smsp__average_warps_issue_stalled_not_selected_per_issue_active.ratio", 5},
                    {"smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio", 4}}))
          .text,
      AllOf(StartsWith("Bound by latency"), HasSubstr("Barrier, 40%")));
}

TEST(LaunchSummary, SaysWhetherTheDataFittedInL2) {
  for (const auto& [bytes, fit] : {std::pair(4e6, "yes"), {20e6, "partly"}, {800e6, "no"}}) {
    EXPECT_EQ(Summarise(LeanChip({{"dram__bytes_read.sum", 0},
                                  {"dram__bytes_write.sum", bytes},
                                  {"lts__t_sector_hit_rate.pct", 95},
                                  {"device__attribute_l2_cache_size", 50e6}}))
                  .fitted_in_l2,
              fit);
  }
}

TEST(Roofline, HoldsDenseTensorWorkOnHopperAgainstTheDensePeak) {
  const viewer::Section section = RooflineSection(
      LeanChip({{"device__attribute_compute_capability_major", 9},
                {"gpu__time_duration.sum", 1e9},
                {"sm__cycles_elapsed.avg.per_second", 10},
                {"sm__ops_path_tensor_src_bf16_dst_fp32.sum", 450},
                {"sm__ops_path_tensor_src_bf16_dst_fp32.sum.peak_sustained", 100}}));
  EXPECT_EQ(section.groups.at(1).title, "Dense tensor BF16");
  EXPECT_DOUBLE_EQ(section.groups.at(1).figures.at(2).amount.value, 90);
}

}  // namespace
}  // namespace klt::test
