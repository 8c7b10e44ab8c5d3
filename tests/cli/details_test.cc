#include <cmath>
#include <sstream>

#include "proto/metric_sets.h"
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

TEST_F(Details, OpensWithTheVerdictOfCountersAndTheContext) {
  EXPECT_THAT(
      Out("details d.klt -k matmul_tiled"),
      AllOf(StartsWith("matmul_tiled\nBound by memory (L1)"), HasSubstr("The data fitted in L2"),
            HasSubstr("NVTX: Matrix Multiplication > Kernel Execution"), HasSubstr("!108.7%"),
            HasSubstr("! marks a ratio"), HasSubstr("Local loads: none"), HasSubstr("●D"),
            HasSubstr("NVLink: Kernelight cannot collect this yet.")));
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
    EXPECT_NE(row["status"], "not_collected") << row;
    EXPECT_NE(row["meaning"], "") << row;
  }
  EXPECT_THAT(
      Out("details d.klt --section warp --explain"),
      HasSubstr(
          "    smsp__average_warps_issue_stalled_barrier_per_issue_active.ratio\n    Waits for"));
}

TEST_F(Details, NamesTheFlagForWhatABasicTraceLacks) {
  EXPECT_THAT(Out("details matmul.klt -k matmul_naive"),
              AllOf(HasSubstr("Warp states: Not collected. Record with --set detailed."),
                    HasSubstr("67,108,864 global loads"), HasSubstr("●D")));
  const Json row = ByMetric("matmul.klt")["sm__cycles_active.avg"];
  EXPECT_EQ(row["status"], "not_collected");
  EXPECT_TRUE(row["value"].is_null());
}

TEST_F(Details, SelectsSectionsAndFitsTheTerminal) {
  EXPECT_THAT(Out("details d.klt --section roofline,WarpStateStats --format csv"),
              AllOf(HasSubstr(",SpeedOfLight_RooflineChart,"), HasSubstr(",WarpStateStats,"),
                    Not(HasSubstr(",SpeedOfLight,"))));
  ExpectRefusal("details d.klt --section cache", 2, "The sections are SpeedOfLight, ");
  setup_ = "export COLUMNS=80";
  std::istringstream lines(Out("details d.klt"));
  for (std::string line; std::getline(lines, line);) {
    EXPECT_LE(
        std::count_if(line.begin(), line.end(), [](char byte) { return (byte & 0xc0) != 0x80; }),
        80)
        << line;
  }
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
