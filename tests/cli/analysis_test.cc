// The arithmetic behind the reports, on synthetic traces whose answers can be worked out by eye.
#include <cmath>

#include "common/base/kernel_filter.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/counters/verdict.h"
#include "viewer_cli/render/short_name.h"

namespace klt::test {
namespace {

using Analysis = Cli;

CountersEvent CountersOf(uint64_t correlation, std::vector<double> values) {
  return {.correlation = correlation,
          .kernel_name = "k",
          .passes = 2,
          .metrics = {{"gpu__time_duration.sum", "ns"},
                      {"lts__t_sector_hit_rate.pct", "%"},
                      {"smsp__inst_executed.sum", "inst"}},
          .values = std::move(values)};
}

TEST_F(Analysis, UntimedLaunchesAreCountedButHaveNoDuration) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               for (const Interval time : {At(0, 10), At(20, 40), At(50, 80), At(100, 200),
                                           Interval{}, Interval{kStart, 0}, At(9, 5)}) {
                 builder.Add(Launch("k", time, 1));
               }
             }));
  const Outcome stats = Run("stats synthetic.klt -r cuda_gpu_kern_sum --format csv");
  EXPECT_THAT(stats.out, HasSubstr("\n100.0,160,7,40.0,25.0,10,100,40.8,k\n"));
  EXPECT_THAT(stats.err, HasSubstr("left out of durations: 3"));
  EXPECT_THAT(Out("timeline synthetic.klt"), StartsWith("Timeline of 200 ns"));
}

TEST_F(Analysis, CsvRoundsHalvesAsNsightSystemsDoes) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               for (int i = 0; i < 20; ++i) {
                 builder.Add(Launch("exact", At(0, i < 5 ? 1926 : 1925), 1));
                 builder.Add(Launch("below", At(0, i < 17 ? 1926 : 1925), 1));
               }
             }));
  // The means are 1925.25, and the double just below 1925.85.
  EXPECT_THAT(Out("stats synthetic.klt -r cuda_gpu_kern_sum --format csv"),
              AllOf(HasSubstr(",38505,20,1925.3,"), HasSubstr(",38517,20,1925.8,")));
}

TEST_F(Analysis, ProfilerTimeLeavesTheThreadsThatItHeld) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(RangeEvent{.thread = 1, .time = At(0, 2000), .name = "launching"});
               builder.Add(CallEvent{1, At(90, 1110), 1, "cudaLaunchKernel"});
               builder.Add(SpanEvent{SpanKind::kWaitBeforeReplay, 1, At(100, 200), 1});
               builder.Add(SpanEvent{SpanKind::kProfilerSetup, 1, At(200, 500), 1});
               builder.Add(SpanEvent{SpanKind::kKernelReplay, 1, At(500, 1100), 1});
               builder.Add(Launch("k", {}, 1));
               builder.Add(CountersOf(1, {50, 1, 1}));
               builder.Add(RangeEvent{.thread = 2, .time = At(600, 1500), .name = "held"});
               builder.Add(RangeEvent{.thread = 3, .time = At(600, 700), .name = "not held"});
             }));
  std::map<std::string, int> totals;
  for (const char* report : {"nvtx_sum", "cuda_api_sum", "cuda_gpu_kern_sum"}) {
    for (const Json& row : Rows("stats synthetic.klt", report))
      totals[row["name"]] = row["total_ns"];
  }
  // A range keeps the wait for earlier work (100) and the kernel's one run (50); a launch does not.
  EXPECT_EQ(totals, (std::map<std::string, int>{{"launching", 2000 - 850},
                                                {"held", 900 - 450},
                                                {"not held", 100},
                                                {"cudaLaunchKernel", 20},
                                                {"k", 50}}));
}

TEST_F(Analysis, ReplaysThatQueueAreEachTakenOutOfTheirCall) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(CallEvent{1, At(90, 510), 1, "cudaLaunchKernel"});
               builder.Add(SpanEvent{SpanKind::kKernelReplay, 1, At(100, 500), 1});
               builder.Add(CallEvent{2, At(190, 910), 2, "cudaLaunchKernel"});
               builder.Add(SpanEvent{SpanKind::kWaitBeforeReplay, 2, At(200, 520), 2});
               builder.Add(SpanEvent{SpanKind::kKernelReplay, 2, At(520, 900), 2});
             }));
  EXPECT_EQ(Rows("stats synthetic.klt", "cuda_api_sum").at(0)["total_ns"], 20 + 10);
}

TEST_F(Analysis, AWaitBeforeAnUploadLeavesOnlyItsOwnThread) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(CallEvent{1, At(90, 510), 1, "cudaGraphLaunch"});
               builder.Add(SpanEvent{SpanKind::kWaitBeforeUpload, 1, At(100, 500)});
               builder.Add(CallEvent{2, At(0, 900), 2, "cudaStreamSynchronize"});
             }));
  const Json rows = Rows("stats synthetic.klt", "cuda_api_sum");
  EXPECT_EQ(rows.at(0)["total_ns"], 900);
  EXPECT_EQ(rows.at(1)["total_ns"], 20);
}

TEST_F(Analysis, MissingIsNotZeroAndAbove100IsMarked) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(CountersOf(1, {50, 107, std::nan("")}));
             }));
  const Json kernel = Rows("counters synthetic.klt", "kernels").at(0);
  EXPECT_EQ(kernel["l2_hit_percent"], 107);
  EXPECT_TRUE(kernel["instructions"].is_null());
  EXPECT_TRUE(kernel["verdict"].is_null());
  EXPECT_EQ(kernel["time_source"], "replayed");
  EXPECT_THAT(Out("counters synthetic.klt"), AllOf(HasSubstr("!107.0%"), HasSubstr("! marks")));
  EXPECT_THAT(Out("raw synthetic.klt --format csv"),
              HasSubstr("smsp__inst_executed.sum,inst,,100,\n"));
}

TEST_F(Analysis, CodeVariantsAreDistinctKernels) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(Launch("k", {}, 1));
               builder.Add(Launch("k", {}, 2));
               builder.Add(Launch("k", At(0, 900), 3));
               builder.Add(CountersOf(1, {50, 1, 1}));
               builder.Add(CountersOf(2, {800, 1, 2}));
               builder.AddCodeVariant(2, 1);
               builder.AddCodeVariant(3, 1);
             }));
  const Json kernels = Rows("counters synthetic.klt", "kernels");
  ASSERT_EQ(kernels.size(), 2);
  EXPECT_EQ(kernels[0]["instructions"], 2);
  EXPECT_EQ(kernels[0]["time_ns"], 900);
  EXPECT_EQ(kernels[1]["time_ns"], 50);
}

TEST_F(Analysis, ARangeSelectsTheWorkSubmittedInIt) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               for (int step = 0; step < 3; ++step) {
                 const int64_t at = 100 * step;
                 builder.Add(RangeEvent{.thread = 1, .time = At(at, at + 50), .name = "step"});
                 builder.Add(CallEvent{2, At(at + 10, at + 20), step + 1U, "cuLaunchKernel"});
                 builder.Add(Launch("k", At(at + 1000, at + 1001 + step), step + 1));
               }
             }));
  EXPECT_EQ(Rows("stats synthetic.klt --nvtx step", "cuda_gpu_kern_sum").at(0)["count"], 3);
  EXPECT_EQ(Rows("stats synthetic.klt --nvtx step/1", "cuda_gpu_kern_sum").at(0)["total_ns"], 2);
  ExpectRefusal("counters synthetic.klt", 1, "--set basic");
}

TEST_F(Analysis, OnlyTheLastChunksOpenRangesCount) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.AddOpenRange({.thread = 1, .time = At(-500, 100), .name = "outer"});
               builder.Flush();
               builder.AddOpenRange({.thread = 1, .time = At(-500, 300), .name = "outer"});
             }));
  const Json range = Rows("stats synthetic.klt", "nvtx_sum").at(0);
  EXPECT_EQ(range["count"], 1);
  EXPECT_EQ(range["total_ns"], 300);
  EXPECT_EQ(range["cut"], 1);
}

TEST_F(Analysis, HostsAreAlignedByUnixTime) {
  const auto fill = [](ChunkBuilder& builder) { builder.Add(Launch("k", At(10, 20), 1)); };
  box_.Write("synthetic.klt", Synthetic(fill, 1, 7000) + Synthetic(fill, 2, 2000));
  const Json events = Rows("timeline synthetic.klt", "events");
  EXPECT_EQ(events.at(0)["pid"], 2);
  EXPECT_EQ(events.at(0)["start_ns"], 10);
  EXPECT_EQ(events.at(1)["start_ns"], 5010);
}

TEST(Verdict, NamesTheLimit) {
  using viewer::Verdict;
  EXPECT_EQ(Verdict({.compute = 95, .memory = 10}), "compute");
  EXPECT_EQ(Verdict({.compute = 90, .memory = 50, .tensor = 89}), "tensor");
  EXPECT_EQ(Verdict({.compute = 30, .memory = 83, .l1 = 15, .l2 = 79, .dram = 83}),
            "memory (DRAM)");
  EXPECT_EQ(Verdict({.compute = 30, .memory = 80, .l1 = 40, .l2 = 80, .dram = 5}), "memory (L2)");
  EXPECT_EQ(Verdict({.compute = 20, .memory = 20, .blocks_per_sm = 0.5}), "too small");
  EXPECT_EQ(Verdict({.compute = 20,
                     .memory = 20,
                     .duration_ns = 1e6,
                     .blocks_per_sm = 2,
                     .share_of_thread_slots = 0.2}),
            "latency");
  EXPECT_EQ(Verdict({.compute = 95}), std::nullopt);
}

TEST(ShortKernelName, KeepsWhatTellsKernelsApart) {
  using viewer::ShortKernelName;
  const std::string add =
      "_ZN2at6native29vectorized_elementwise_kernelILi4ENS0_15CUDAFunctor_"
      "addIfEESt5arrayIPcLm3EEEEviT0_T1_";
  EXPECT_THAT(ShortKernelName(add, 200),
              StartsWith("at::native::vectorized_elementwise_kernel<4, at::"));
  EXPECT_EQ(ShortKernelName(add, 80),
            "vectorized_elementwise_kernel<4, CUDAFunctor_add<float>, array<char*, 3ul>>");
  EXPECT_EQ(ShortKernelName(add, 50), "vectorized_elementwise_kernel<4, CUDAFunctor_add<…");
  const std::string copy =
      "void at::native::elementwise_kernel<128, 4, at::native::gpu_kernel_impl_nocast<at::native::"
      "direct_copy_kernel_cuda(at::TensorIteratorBase&)::{lambda()#3}>(int)::{lambda(int)#1}>(int)";
  EXPECT_EQ(ShortKernelName(copy, 60), "elementwise_kernel<…direct_copy_kernel_cuda…>");
  for (size_t width = 2; width < 200; ++width) {
    for (const std::string& symbol : {add, copy}) {
      EXPECT_TRUE(KernelFilter(ShortKernelName(symbol, width)).Matches(symbol)) << width;
    }
  }
  EXPECT_EQ(ShortKernelName("void ns::f<float, (SomeEnum)0>(int)", 16), "f<float, 0>");
  EXPECT_EQ(ShortKernelName("sm80_xmma_gemm_f32f32_tilesize64x64x8_split_k", 24),
            "sm80_xmma_gemm_…_split_k");
}

}  // namespace
}  // namespace klt::test
