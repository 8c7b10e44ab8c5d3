// Rates of arithmetic on chips that no recording is from. All values here are synthetic.
#include <map>

#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

using Counts = std::map<std::string, double>;

std::string Instructions(const std::string& opcode) {
  return "smsp__sass_thread_inst_executed_op_" + opcode + "_pred_on.sum";
}

std::string Tensor(const std::string& rest) { return "sm__ops_path_tensor_src_" + rest; }

class Arithmetic : public Cli {
 protected:
  // A launch of 1 µs at 1 GHz, with 1,000 FP32 operations in plain instructions.
  void WriteSynthetic(Counts counts) const {
    counts.insert({{"gpu__time_duration.sum", 1000},
                   {"sm__cycles_elapsed.avg.per_second", 1e9},
                   {"sm__sass_thread_inst_executed_op_ffma_pred_on.sum.peak_sustained", 128},
                   {Instructions("fadd"), 100},
                   {Instructions("fmul"), 300},
                   {Instructions("ffma"), 300}});
    box_.Write("synthetic.klt", Synthetic([&](ChunkBuilder& builder) {
                 const KernelEvent kernel = Launch("gemm", At(0, 1000), 1);
                 builder.Add(kernel);
                 CountersEvent counters{.correlation = 1, .kernel_name = "gemm"};
                 for (const auto& [name, value] : counts) {
                   counters.metrics.push_back({name, ""});
                   counters.values.push_back(value);
                 }
                 builder.Add(counters);
               }));
  }

  Json Figure(const std::string& metric) const {
    for (const Json& row : Rows("details synthetic.klt --section roofline", "metrics")) {
      if (row["metric"] == "kernelight__" + metric) return row;
    }
    return {};
  }

  double Value(const std::string& metric) const { return Figure(metric).at("value"); }
};

TEST_F(Arithmetic, CountsBothValuesOfPairedFp32Instructions) {
  WriteSynthetic(
      {{Instructions("fadd2"), 500}, {Instructions("fmul2"), 1500}, {Instructions("ffma2"), 7000}});
  constexpr double kOperations = 1000 + 2 * 500 + 2 * 1500 + 4 * 7000;
  EXPECT_DOUBLE_EQ(Rows("counters synthetic.klt", "kernels")[0]["fp32_gigaflops"],
                   kOperations / 1000);
  EXPECT_DOUBLE_EQ(Value("fp32_ops.per_second"), kOperations * 1e6);
  EXPECT_DOUBLE_EQ(Value("fp32_ops.peak_per_second"), 256e9);
}

TEST_F(Arithmetic, OfOtherChipsLacksNothingWithoutThem) {
  WriteSynthetic({});
  EXPECT_DOUBLE_EQ(Value("fp32_ops.per_second"), 1e9);
}

TEST_F(Arithmetic, HasARooflineForFp4) {
  WriteSynthetic({{Tensor("fp4_dst_fp32.sum"), 3e6},
                  {Tensor("fp4_dst_fp32.sum.peak_sustained"), 4000},
                  {"dram__bytes.sum.per_second", 1e9}});
  EXPECT_DOUBLE_EQ(Value("tensor_fp4_dst_fp32_ops.pct"), 75);
  EXPECT_EQ(Figure("dram_intensity")["group"], "Tensor FP4 against DRAM");
  EXPECT_DOUBLE_EQ(Value("dram_intensity"), 3000);
}

TEST_F(Arithmetic, HoldsTensorWorkAgainstThePeakForItsShareOfSparseOperations) {
  // With half of them sparse, 600,000 operations take 300 cycles and the others 150.
  for (const auto& [sparse, percent] : {std::pair(0.0, 60), {6e5, 45}, {1.2e6, 30}}) {
    WriteSynthetic({{Tensor("bf16_dst_fp32.sum"), 1.2e6},
                    {Tensor("bf16_dst_fp32.sum.peak_sustained"), 4000},
                    {Tensor("bf16_dst_fp32_sparsity_on.sum"), sparse},
                    {Tensor("bf16_dst_fp32_sparsity_off.sum.peak_sustained"), 2000}});
    EXPECT_NEAR(Value("tensor_bf16_dst_fp32_ops.pct"), percent, 1e-9);
    EXPECT_THAT(Out("details synthetic.klt --section roofline"), Not(HasSubstr("may hold only")));
  }
}

}  // namespace
}  // namespace klt::test
