#include "viewer_cli/analysis/occupancy/occupancy.h"

#include <cmath>

#include "common/base/text.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

class Occupancy : public Cli {
 protected:
  void SetUp() override {
    const Outcome outcome = Run("occupancy --cc 9.0 --block 32 --registers 16");
    if (outcome.err.find("built without the CUDA toolkit") == std::string::npos) return;
    EXPECT_EQ(outcome.status, 1);
    GTEST_SKIP() << outcome.err;
  }

  Json Of(const std::string& arguments) const {
    return Rows("occupancy " + arguments, "kernels").at(0);
  }
};

TEST_F(Occupancy, AdaIsFullWithSixBlocksOf256Threads) {
  const Json row = Of("--cc 8.9 --block 256 --registers 16 --shared 0");
  EXPECT_EQ(row["occupancy_percent"], 100);
  EXPECT_EQ(row["block_limit_registers"], 16);
  EXPECT_EQ(row["block_limit_warps"], 6);
  EXPECT_EQ(row["block_limit_blocks"], 24);
  EXPECT_EQ(row["best_block_size"], 256);
  EXPECT_TRUE(row["waves_per_sm"].is_null());
  EXPECT_EQ(row, Of("--cc sm_89 --block 256 --registers 16"));
}

TEST_F(Occupancy, EachResourceCanBeTheLimit) {
  const auto expect = [&](const std::string& launch, const char* limiter, int blocks) {
    const Json row = Of("--cc 9.0 " + launch);
    EXPECT_EQ(row["limited_by"], limiter) << launch;
    EXPECT_EQ(row["blocks_per_sm"], blocks) << launch;
  };
  expect("--block 768 --registers 16", "warps", 2);
  expect("--block 256 --registers 65", "registers", 3);
  expect("--block 32 --registers 16", "block slots", 32);
  expect("--block 128 --registers 16 --barriers 16", "barriers", 4);
  // The driver's kibibyte in each block tips these over.
  expect("--block 128 --registers 16 --shared 113K", "shared memory", 2);
  expect("--block 128 --registers 16 --shared 114K", "shared memory", 1);
  expect("--block 128 --registers 16 --shared 228K", "shared memory", 0);
  expect("--block 128 --registers 16 --shared 15K --shared-config 32K", "shared memory", 2);
  // A carve-out that only just holds the blocks is the driver's choice, and no limit.
  expect("--block 256 --registers 16 --shared-config 8K", "warps", 8);
}

TEST_F(Occupancy, ReadsKernelsAndTheGpuFromATrace) {
  const Json tiled = Of("matmul.klt -k matmul_tiled");
  EXPECT_EQ(tiled["block_limit_shared_memory"], 21);
  EXPECT_EQ(tiled["shared_config_source"], "launch");
  EXPECT_NEAR(tiled["waves_per_sm"], 4096.0 / (132 * 8), 1e-9);
  EXPECT_NEAR(tiled["achieved_percent"], 90.9, 0.1);

  const Json changed = Of("matmul.klt -k matmul_tiled --registers 64");
  EXPECT_EQ(changed["occupancy_percent"], 50);
  EXPECT_TRUE(changed["achieved_percent"].is_null());
}

TEST_F(Occupancy, DistrustsTheCarveOutOfAReplayedLaunch) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.description().SetDevice({.attributes = {{75, 9}, {76, 0}}});
               KernelEvent launch = Launch("once", {}, 1);
               launch.shape.registers_per_thread = 16;
               launch.shape.shared_config_bytes = 8192;
               builder.Add(launch);
               builder.Add(SpanEvent{SpanKind::kKernelReplay, 1, At(0, 9000), 1});
               builder.Add(CountersEvent{.correlation = 1,
                                         .kernel_name = "once",
                                         .metrics = {{"gpu__time_duration.sum", "ns"}},
                                         .values = {5000}});
             }));
  const Json row = Of("synthetic.klt");
  EXPECT_EQ(row["blocks_per_sm"], 32);
  EXPECT_EQ(row["shared_config_source"], "largest");
}

TEST_F(Occupancy, EqualsNsightCompute) {
  const std::filesystem::path path = KERNELIGHT_SOURCE_DIR "/../shared/data/ncu/h100_reference.csv";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is not here";
  const std::string reference = ReadFile(path);
  const auto trace = viewer::LoadTrace({(box_ / "matmul.klt").string()}, {});
  const DeviceInfo& h100 = trace->processes.at(0).devices.at(0);
  for (size_t kernel = 0; kernel < 3; ++kernel) {
    const auto theirs = [&](const std::string& metric) {
      const size_t start = reference.find("\n" + metric + ",") + 1;
      const std::string line = reference.substr(start, reference.find('\n', start) - start);
      const std::vector<std::string_view> cells = SplitList(line, ",");
      return std::stod(std::string(cells.at(cells.size() - 3 + kernel)));
    };
    const auto launch = [&](const std::string& name) {
      return static_cast<uint32_t>(theirs("launch__" + name));
    };
    const auto ours =
        viewer::CalculateOccupancy({.grid = {launch("grid_size"), 1, 1},
                                    .block = {launch("block_size"), 1, 1},
                                    .registers_per_thread = launch("registers_per_thread"),
                                    .static_shared_bytes = launch("shared_mem_per_block_static"),
                                    .shared_config_bytes = launch("shared_mem_config_size")},
                                   h100);
    ASSERT_TRUE(ours.ok());
    EXPECT_EQ(ours->by_warps, launch("occupancy_limit_warps"));
    EXPECT_EQ(ours->by_blocks, launch("occupancy_limit_blocks"));
    EXPECT_EQ(ours->by_registers, launch("occupancy_limit_registers"));
    EXPECT_EQ(ours->by_shared_memory, launch("occupancy_limit_shared_mem"));
    EXPECT_EQ(ours->by_barriers, launch("occupancy_limit_barriers"));
    EXPECT_EQ(ours->allocated_registers_per_thread, launch("registers_per_thread_allocated"));
    EXPECT_EQ(ours->allocated_shared_bytes, launch("shared_mem_per_block_allocated"));
    EXPECT_EQ(ours->driver_shared_bytes, launch("shared_mem_per_block_driver"));
    EXPECT_EQ(ours->warps_per_sm, theirs("sm__maximum_warps_avg_per_active_cycle"));
    EXPECT_EQ(ours->percent, theirs("sm__maximum_warps_per_active_cycle_pct"));
    EXPECT_NEAR(ours->waves.value_or(0), theirs("launch__waves_per_multiprocessor"), 0.005);
  }
}

}  // namespace
}  // namespace klt::test
