// Reading counters that were taken without kernel replay: over steps, for groups, and by sampling.
#include <cmath>

#include "proto/notices.h"
#include "tests/cli/fixture.h"

namespace klt::test {
namespace {

constexpr auto kCompute = "sm__throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kMemory = "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed";
constexpr auto kDram = "dram__throughput.avg.pct_of_peak_sustained_elapsed";

Interval Us(int64_t start, int64_t end) { return At(start * kUs, end * kUs); }

void AddLaunch(ChunkBuilder& builder, std::string_view name, Interval time, uint64_t correlation) {
  builder.Add(
      CallEvent{100, {time.start_ns - 900, time.start_ns - 800}, correlation, "cudaLaunchKernel"});
  builder.Add(Launch(name, time, correlation));
}

CountersEvent Counted(const std::string& name, uint64_t correlation, CounterMethod method,
                      std::vector<double> values) {
  return {.correlation = correlation,
          .launch = correlation,
          .kernel_name = name,
          .method = method,
          .passes = 2,
          .cache = CacheState::kWarm,
          .metrics = {{"gpu__time_duration.sum", "ns"},
                      {"smsp__inst_executed.sum", "inst"},
                      {kCompute, "%"},
                      {kMemory, "%"}},
          .values = std::move(values),
          .ran_apart = true};
}

// Steps 0 and 3 are traced, and 1 and 2 are passes. Without them the GPU is always busy.
void AddSteps(ChunkBuilder& builder) {
  for (const int64_t start : {10, 200'010}) {
    const uint64_t first = start;
    AddLaunch(builder, "mixed", Us(start, start + 100), first);
    AddLaunch(builder, "mixed", Us(start + 100, start + 1000), first + 1);
    AddLaunch(builder, "unsteady", Us(start + 1000, start + 1200), first + 2);
    AddLaunch(builder, "unfinished", Us(start + 1200, start + 1300), first + 3);
    builder.Add(RangeEvent{100, Us(start - 2, start + 1300), "step"});
  }
  for (const Interval pass : {Us(1320, 100'000), Us(100'500, 200'000)}) {
    const auto correlation = static_cast<uint64_t>(pass.start_ns);
    const Interval inside{pass.start_ns + 100, pass.end_ns - 100};
    builder.Add(SpanEvent{SpanKind::kCounterPasses, 100, pass});
    builder.Add(RangeEvent{100, {pass.start_ns - 500, pass.end_ns + 500}, "step"});
    builder.Add(CallEvent{100, inside, correlation, "cudaMemcpy"});
    builder.Add(TransferEvent{{{0, 1, 7}, inside, correlation}, {64, TransferKind::kHostToDevice}});
  }
  builder.Add(CallEvent{100, Us(100'100, 100'200), 99, "cudaDeviceSynchronize"});
  builder.Add(RangeEvent{100, Us(1, 201'400), "training"});
  builder.description().CountLoss(loss::kLaunchesInPasses, 8);
  builder.Add(Counted("mixed", 10, CounterMethod::kSteps, {100e3, 1000, 10, 5}));
  builder.Add(Counted("mixed", 11, CounterMethod::kSteps, {900e3, 3000, 90, 5}));
  CountersEvent unsteady = Counted("unsteady", 12, CounterMethod::kSteps, {200e3, 500, 70, 5});
  unsteady.work_spread = 0.25F;
  builder.Add(unsteady);
  CountersEvent unfinished = Counted("unfinished", 13, CounterMethod::kSteps, {1e5, 9, NAN, NAN});
  unfinished.missing_passes = 3;
  builder.Add(unfinished);
}

void AddGroup(ChunkBuilder& builder) {
  AddLaunch(builder, "before", Us(10, 20), 1);
  AddLaunch(builder, "producer", Us(110, 310), 2);
  AddLaunch(builder, "consumer", Us(210, 410), 3);
  AddLaunch(builder, "producer", Us(510, 560), 4);
  builder.Add(RangeEvent{100, Us(100, 600), "pair"});
  CountersEvent group = Counted("[range pair]", 2, CounterMethod::kRepetitions, {5e5, 777, 9, 8});
  group.group_end_correlation = 4;
  builder.Add(group);
}

// A GPU that is sampled every 100 µs, and whose kernels work at even rates.
class SampledGpu {
 public:
  explicit SampledGpu(ChunkBuilder& builder) : builder_(builder) {}

  KernelEvent Work(std::string_view name, Interval time, double instructions_per_us, double dram) {
    for (int64_t ns = time.start_ns - kStart; ns < time.end_ns - kStart; ns += kUs) {
      const size_t sample = ns / (100 * kUs);
      values_.resize(std::max(values_.size(), 2 * (sample + 2)));
      values_[2 * sample] += static_cast<float>(instructions_per_us);
      values_[2 * sample + 1] += static_cast<float>(dram / 100);
    }
    builder_.Add(CallEvent{100, {time.start_ns - 900, time.start_ns - 800}, ++calls_, "cuLaunch"});
    return Launch(name, time, calls_);
  }
  void Run(std::string_view name, Interval time, double instructions_per_us, double dram = 0) {
    builder_.Add(Work(name, time, instructions_per_us, dram));
  }

  // One message for each sample, the last first. Every other one is `late_ns` late.
  void Finish(size_t lost_sample = SIZE_MAX, int64_t late_ns = 0) {
    for (size_t i = values_.size() / 2; i-- > 0;) {
      if (i == lost_sample) continue;
      builder_.Add(
          DeviceSamples{0,
                        100 * kUs,
                        {{{"sm__inst_executed_realtime.sum", "inst"}, {kDram, "%"}},
                         kStart + static_cast<int64_t>(i) * 100 * kUs + (i % 2 == 1 ? late_ns : 0),
                         {100 * kUs},
                         {values_[2 * i], values_[2 * i + 1]}}});
    }
  }

 private:
  ChunkBuilder& builder_;
  std::vector<float> values_;
  uint64_t calls_ = 0;
};

void AddSampled(ChunkBuilder& builder) {
  SampledGpu gpu(builder);
  gpu.Run("alone", Us(120, 125), 1000, 40);
  gpu.Run("copy", Us(250, 1250), 10, 90);
  gpu.Run("between", Us(1250, 1270), 500);
  gpu.Run("compute", Us(1270, 2270), 2000);
  builder.Add(RangeEvent{100, Us(240, 1300), "layer"});
  gpu.Run("ping", Us(2510, 2910), 30);
  KernelEvent pong = gpu.Work("pong", Us(2530, 2930), 70, 0);
  pong.work.stream.id = 8;
  builder.Add(pong);
  for (const int64_t start : {3110, 3130}) {
    KernelEvent node = gpu.Work("node", Us(start, start + 10), 100, 0);
    node.work.correlation = 900;
    node.work.graph_node = uint64_t{2} << 32 | start;
    builder.Add(node);
  }
  gpu.Run("lost", Us(3350, 3650), 1);
  gpu.Finish(/*lost_sample=*/34);
}

class WholeApplication : public Cli {
 protected:
  WholeApplication() {
    box_.Write("steps.klt", Synthetic(AddSteps));
    box_.Write("group.klt", Synthetic(AddGroup));
    box_.Write("sampled.klt", Synthetic(AddSampled));
  }

  // By the value under `key`.
  Json Keyed(const std::string& arguments, const std::string& table, const char* key) const {
    Json rows = Json::object();
    for (const Json& row : Rows(arguments, table)) rows[row.at(key).get<std::string>()] = row;
    return rows;
  }
  Json Kernels(const std::string& rest) const {
    return Keyed("counters " + rest, "kernels", "kernel");
  }
  Json Groups(const std::string& rest) const {
    return Keyed("counters " + rest, "groups", "group");
  }
};

TEST_F(WholeApplication, WeighsTheLaunchesOfAStepByTheirTime) {
  const Json mixed = Kernels("steps.klt")["mixed"];
  EXPECT_NEAR(mixed["compute_percent"], 82, 1e-9);
  EXPECT_EQ(mixed["instructions"], 2000);
  EXPECT_EQ(mixed["method"], "steps");
  EXPECT_EQ(mixed["mark"], nullptr);
  const Outcome typical = Run("details steps.klt -k mixed --section launch");
  EXPECT_THAT(typical.out, AllOf(HasSubstr("Launch 11 "), Not(HasSubstr("Launch 10 "))));
  EXPECT_THAT(typical.err, HasSubstr("--all adds 1 other"));
  EXPECT_THAT(Out("details steps.klt -k mixed --all"), HasSubstr("Launch 10 "));
}

TEST_F(WholeApplication, DetailsOfManyKernelsShowTheCostliest) {
  box_.Write("many.klt", Synthetic([](ChunkBuilder& builder) {
               for (int64_t i = 1; i <= 9; ++i) {
                 const std::string name = "kernel" + std::to_string(i);
                 builder.Add(Launch(name, At(1000 * i, 1010 * i), i));
                 builder.Add(CountersEvent{.correlation = uint64_t(i),
                                           .kernel_name = name,
                                           .method = CounterMethod::kSteps,
                                           .metrics = {{"gpu__time_duration.sum", "ns"}},
                                           .values = {10},
                                           .ran_apart = true});
               }
             }));
  const Outcome few = Run("details many.klt");
  EXPECT_THAT(few.out,
              AllOf(StartsWith("kernel9"), HasSubstr("kernel7"), Not(HasSubstr("kernel6"))));
  EXPECT_THAT(few.err, HasSubstr("3 costliest of 9 kernels"));
  EXPECT_THAT(Out("details many.klt --all"), HasSubstr("kernel1"));
}

TEST_F(WholeApplication, MarksPartialCountersAndWorkThatVaries) {
  const Json kernels = Kernels("steps.klt");
  EXPECT_EQ(kernels["unsteady"]["mark"], "varies");
  EXPECT_EQ(kernels["unsteady"]["work_spread"], 0.25);
  EXPECT_EQ(kernels["unfinished"]["mark"], "partial");
  EXPECT_EQ(kernels["unfinished"]["compute_percent"], nullptr);
  EXPECT_THAT(Out("counters steps.klt"), AllOf(HasSubstr("varies:"), HasSubstr("partial:")));
  EXPECT_THAT(Out("raw steps.klt --format csv"),
              AllOf(HasSubstr("13,unfinished,profiler__missing_passes,pass,3,100,\n"),
                    HasSubstr("12,unsteady,profiler__work_spread,%,25,100,\n")));
  EXPECT_THAT(Out("details steps.klt -k unfinished"), HasSubstr("Partial: 3 passes"));
}

TEST_F(WholeApplication, LeavesPassesOutOfTheProgramsTime) {
  const Json ranges = Keyed("stats steps.klt -r nvtx_sum", "nvtx_sum", "name");
  EXPECT_EQ(ranges["step"]["count"], 2);
  EXPECT_EQ(ranges["step"]["total_ns"], 2 * 1302 * kUs);
  EXPECT_EQ(ranges["training"]["total_ns"], (201'399 - (200'000 - 1320)) * kUs);
  EXPECT_EQ(ranges["training"]["cut"], 1);
  EXPECT_EQ(Rows("stats steps.klt -r cuda_api_sum", "cuda_api_sum").size(), 1);
  EXPECT_EQ(Rows("stats steps.klt -r cuda_gpu_trace --time 2ms:150ms", "cuda_gpu_trace").size(), 0);
  const Outcome diagnosis = Run("diagnose steps.klt --format json");
  EXPECT_EQ(diagnosis.err, "");
  EXPECT_LT(Json::parse(diagnosis.out).at("wall_ns"), 2700 * kUs);
  EXPECT_THAT(Out("timeline steps.klt"), HasSubstr("199 ms of the profiler's own time"));
  EXPECT_THAT(Out("timeline steps.klt --no-fold"), HasSubstr("counter passes"));
}

TEST_F(WholeApplication, ShowsAGroupWithItsKernelsAndNoShape) {
  EXPECT_EQ(Kernels("group.klt").size(), 0);
  const Json group = Groups("group.klt")["[range pair]"];
  EXPECT_EQ(group["instructions"], 777);
  EXPECT_EQ(group["kernels"], 3);
  EXPECT_EQ(group["gpu_time_ns"], 350 * kUs);
  EXPECT_EQ(group["replay_duration_ns"], 500 * kUs);
  EXPECT_EQ(Keyed("counters group.klt", "group_kernels", "member")["producer"]["launches"], 2);
  EXPECT_THAT(Out("details group.klt"),
              AllOf(HasSubstr("consumer"), Not(HasSubstr("Occupancy")), Not(HasSubstr("grid "))));
  EXPECT_EQ(Groups("group.klt --nvtx pair").size(), 1);
  ExpectRefusal("counters group.klt --time 0s:450us", 1, "no launch with counters");
  ExpectRefusal("counters group.klt -k producer", 1, "by its own name");
}

TEST_F(WholeApplication, GivesSamplesToTheKernelsThatCanBeToldApart) {
  const Json kernels = Kernels("sampled.klt");
  EXPECT_EQ(kernels["alone"]["instructions"], 5000);
  EXPECT_NEAR(kernels["alone"]["dram_percent"], 40, 1e-3);
  EXPECT_NEAR(kernels["copy"]["instructions"], 10e3, 100);
  EXPECT_NEAR(kernels["copy"]["dram_percent"], 90, 0.1);
  EXPECT_EQ(kernels["copy"]["verdict"], "memory (DRAM)");
  EXPECT_NEAR(kernels["compute"]["instructions"], 2e6, 2e3);
  EXPECT_NEAR(kernels["compute"]["dram_percent"], 0, 0.1);
  EXPECT_EQ(kernels["compute"]["verdict"], nullptr);
  for (const auto& [name, mark] :
       {std::pair("between", "too short"), {"ping", "overlapping"}, {"lost", "unsampled"}}) {
    EXPECT_EQ(kernels[name]["mark"], mark);
    EXPECT_EQ(kernels[name]["instructions"], nullptr) << name;
  }
  // Two launches share their sample, but only with each other.
  EXPECT_EQ(kernels["node"]["instructions"], 1000);
  EXPECT_NEAR(Rows("counters sampled.klt", "sampling")[0]["counted_percent"], 2025 / 31.45, 1e-6);
  EXPECT_THAT(Out("raw sampled.klt --format csv"),
              HasSubstr("0,alone,smsp__inst_executed.sum,inst,5000,100,\n"));
}

TEST_F(WholeApplication, GivesSamplesToRangesGraphsAndOverlaps) {
  const Json groups = Groups("sampled.klt");
  EXPECT_EQ(groups.size(), 3);
  EXPECT_EQ(groups["[range layer]"]["instructions"], 10e3 + 10e3 + 2e6);
  EXPECT_EQ(groups["[overlap ping + pong]"]["instructions"], 400 * (30 + 70));
  EXPECT_EQ(groups["[overlap ping + pong]"]["gpu_time_ns"], 420 * kUs);
  EXPECT_EQ(groups["[CUDA graph 2]"]["instructions"], 2000);
}

TEST_F(WholeApplication, EstimatesShortKernelsOnlyIfTheSamplesTellThemApart) {
  // A step of 100 µs puts the same mix into every sample.
  for (const int64_t step_us : {137, 100}) {
    box_.Write("loop.klt", Synthetic([&](ChunkBuilder& builder) {
                 SampledGpu gpu(builder);
                 for (int64_t start = 10; start < 120 * step_us; start += step_us) {
                   gpu.Run("copy", Us(start, start + 20), 10, 80);
                   gpu.Run("compute", Us(start + 20, start + 50), 900, 10);
                 }
                 gpu.Finish();
               }));
    const Json kernels = Kernels("loop.klt");
    if (step_us == 100) {
      EXPECT_EQ(kernels["copy"]["mark"], "too short");
      continue;
    }
    EXPECT_EQ(kernels["copy"]["mark"], "estimated");
    EXPECT_NEAR(kernels["copy"]["dram_percent"], 80, 0.5);
    EXPECT_EQ(kernels["copy"]["instructions"], nullptr);
  }
}

TEST_F(WholeApplication, LeavesBlankAnEstimateThatCannotBeTrue) {
  constexpr auto kActive = "sm__cycles_active.avg.pct_of_peak_sustained_elapsed";
  constexpr auto kIssue = "sm__inst_executed_realtime.avg.pct_of_peak_sustained_elapsed";
  // By kernel: its shares of SMs active, issue and DRAM, as the samples have them.
  const std::map<std::string, std::array<float, 3>> shares = {
      {"idle", {0, 0, 10}}, {"overfull", {90, 40, 130}}, {"restless", {5, 60, 10}}};
  box_.Write("loop.klt", Synthetic([&](ChunkBuilder& builder) {
               constexpr int64_t kSteps = 200;
               constexpr int64_t kStepUs = 173;
               Samples samples{{{kActive, "%"}, {kIssue, "%"}, {kDram, "%"}}, kStart};
               samples.durations_ns.assign(kSteps * kStepUs / 100 + 1, 100 * kUs);
               samples.values.resize(3 * samples.durations_ns.size());
               for (int64_t step = 0; step < kSteps; ++step) {
                 int64_t us = step * kStepUs + 1;
                 for (const auto& [name, values] : shares) {
                   AddLaunch(builder, name, Us(us, us + 25), us);
                   for (const int64_t end_us = us + 25; us < end_us; ++us) {
                     for (size_t i = 0; i < 3; ++i)
                       samples.values[us / 100 * 3 + i] += values[i] / 100;
                   }
                 }
               }
               builder.Add(DeviceSamples{0, 100 * kUs, samples});
             }));
  const Json kernels = Kernels("loop.klt");
  for (const auto& [name, values] : shares) ASSERT_EQ(kernels[name]["mark"], "estimated") << name;
  EXPECT_EQ(kernels["idle"]["sm_active_percent"], nullptr);
  EXPECT_NEAR(kernels["idle"]["dram_percent"], 10, 1);
  EXPECT_NEAR(kernels["overfull"]["sm_active_percent"], 90, 1);
  EXPECT_EQ(kernels["overfull"]["dram_percent"], nullptr);
  EXPECT_EQ(kernels["restless"]["sm_active_percent"], nullptr);
  EXPECT_EQ(kernels["restless"]["issue_percent"], nullptr);
}

TEST_F(WholeApplication, NumbersSampledKernelsAndGroupsApart) {
  box_.Write("graph.klt", Synthetic([](ChunkBuilder& builder) {
               SampledGpu gpu(builder);
               gpu.Run("plain", Us(100, 900), 10);
               for (int64_t node = 1; node <= 3; ++node) {
                 KernelEvent event = gpu.Work(std::array{"a", "b", "c"}[node - 1],
                                              Us(1000 * node, 1000 * node + 800), 10, 0);
                 event.work.correlation = 2;
                 event.work.graph_node = (uint64_t{1} << 32) + node;
                 builder.Add(event);
               }
               gpu.Finish();
             }));
  EXPECT_EQ(Out("raw graph.klt --metrics gpu__time_duration --format csv | cut -d, -f1,2"),
            "Launch,Kernel\n0,plain\n1,a\n2,b\n3,c\n4,[CUDA graph 1]\n");
}

TEST_F(WholeApplication, GivesATinyKernelItsInstructionsButNotTheIdleTraffic) {
  box_.Write("tiny.klt", Synthetic([](ChunkBuilder& builder) {
               SampledGpu gpu(builder);
               gpu.Run("tiny", Us(150, 152), 100, 3);
               gpu.Finish();
             }));
  EXPECT_EQ(Kernels("tiny.klt")["tiny"]["instructions"], 200);
  EXPECT_EQ(Kernels("tiny.klt")["tiny"]["dram_percent"], nullptr);
}

TEST_F(WholeApplication, TakesTracingsOwnInstructionsOutWhereTheyAreKnown) {
  box_.Write("hopper.klt", Synthetic([](ChunkBuilder& builder) {
               builder.description().SetDevice({.attributes = {{75, 9}}});
               AddSampled(builder);
             }));
  EXPECT_EQ(Kernels("hopper.klt")["alone"]["instructions"], 5000 - 4 * 8);
}

TEST_F(WholeApplication, KnowsOfNeighboursThatAFilterDrops) {
  EXPECT_EQ(Kernels("sampled.klt -k between")["between"]["mark"], "too short");
  EXPECT_EQ(Kernels("sampled.klt --time 1260us:1261us")["between"]["mark"], "too short");
  EXPECT_EQ(Kernels("sampled.klt --nvtx layer")["copy"], Kernels("sampled.klt")["copy"]);
  EXPECT_EQ(Groups("sampled.klt -k ping").size(), 1);
}

TEST_F(WholeApplication, KnowsOfAnotherProcessOnTheSameGpu) {
  for (const char* gpu : {"0", "1"}) {
    const auto fill = [&](ChunkBuilder& builder) {
      builder.description().SetProcess({.pid = 101,
                                        .clock_domain = 100,
                                        .environment = {std::string("CUDA_VISIBLE_DEVICES=") + gpu},
                                        .start_ns = kStart});
      builder.Add(Launch("other", Us(150, 190), 1));
    };
    box_.Write("other.klt", Synthetic(fill, 101));
    EXPECT_EQ(Kernels("sampled.klt other.klt --pid 100")["alone"]["mark"],
              *gpu == '0' ? Json("too short") : Json());
  }
}

TEST_F(WholeApplication, DrawsAndJudgesSamples) {
  EXPECT_EQ(Rows("info sampled.klt", "processes")[0]["counter_samples"], 37);
  EXPECT_THAT(Out("timeline sampled.klt"), AllOf(HasSubstr("  DRAM  "), HasSubstr("▇▇▇▇")));
  EXPECT_THAT(Out("details sampled.klt -k copy"),
              AllOf(HasSubstr("Bound by DRAM"), HasSubstr("PM sampling ─"), HasSubstr("▇▇▇▇")));
  EXPECT_THAT(Out("diagnose sampled.klt"), HasSubstr("At the limit of DRAM: 90%"));
}

TEST_F(WholeApplication, ComparesSampledKernelsAndCountedGroups) {
  box_.Write("after.klt", Synthetic([](ChunkBuilder& builder) {
               SampledGpu gpu(builder);
               gpu.Run("copy", Us(250, 1250), 10.5, 45);
               gpu.Run("copy", Us(1450, 2450), 10.5, 45);
               gpu.Finish();
             }));
  const Json moved = Rows("diff sampled.klt after.klt", "counters");
  ASSERT_EQ(moved.size(), 1) << moved;
  EXPECT_EQ(moved[0]["metric"], kDram);
  EXPECT_TRUE(Keyed("diff group.klt group.klt", "kernels", "kernel").contains("[range pair]"));
}

TEST_F(WholeApplication, LeavesOutALaunchWhoseSampleHoldsWorkThatTheTraceLacks) {
  box_.Write(
      "shared.klt", Synthetic([](ChunkBuilder& builder) {
        AddLaunch(builder, "short", Us(40, 50), 1);
        AddLaunch(builder, "short", Us(340, 350), 2);
        // The SMs are active for 10 µs around the first, and for 60 around the second.
        builder.Add(DeviceSamples{0,
                                  100 * kUs,
                                  {{{"sm__cycles_active.avg.pct_of_peak_sustained_elapsed", "%"},
                                    {"sm__inst_executed_realtime.sum", "inst"}},
                                   kStart,
                                   {100 * kUs, 200 * kUs, 100 * kUs},
                                   {10, 500, 0, 0, 60, 9000}}});
      }));
  const Json row = Kernels("shared.klt")["short"];
  EXPECT_EQ(row["sampled_launches"], 1);
  EXPECT_EQ(row["instructions"], 500);
}

TEST_F(WholeApplication, ShowsNoShareAboveThePeak) {
  box_.Write("peak.klt", Synthetic([](ChunkBuilder& builder) {
               SampledGpu gpu(builder);
               gpu.Run("full", Us(250, 1250), 10, 104);
               gpu.Run("overfull", Us(1550, 2550), 10, 150);
               gpu.Finish();
             }));
  const Json kernels = Kernels("peak.klt");
  EXPECT_EQ(kernels["full"]["dram_percent"], 100);
  EXPECT_EQ(kernels["overfull"]["dram_percent"], nullptr);
}

TEST_F(WholeApplication, LosesNoSampleWhereTheirClockIsSetAnew) {
  box_.Write("seams.klt", Synthetic([](ChunkBuilder& builder) {
               SampledGpu gpu(builder);
               gpu.Run("copy", Us(250, 1250), 10, 90);
               gpu.Finish(SIZE_MAX, /*late_ns=*/250);
             }));
  EXPECT_EQ(Run("counters seams.klt").err, "");
  EXPECT_EQ(Kernels("seams.klt")["copy"]["instructions"], 10'000);
}

TEST_F(WholeApplication, SkipsSamplesThatAreMalformed) {
  box_.Write("bad.klt", Synthetic([](ChunkBuilder& builder) {
               AddSampled(builder);
               const std::vector<MetricInfo> own = {{"sm__inst_executed_realtime.sum", "inst"},
                                                    {kDram, "%"}};
               builder.Add(DeviceSamples{0, 1, {own, kStart + 150 * kUs, {10}, {9, 9}}});
               builder.Add(DeviceSamples{0, 1, {own, kStart, {10, 10}, {9}}});
               builder.Add(DeviceSamples{0, 1, {own, kStart, {INT64_MAX / 2}, {9, 9}}});
               builder.Add(DeviceSamples{0, 1, {{{"other", ""}}, 2 * kStart, {10}, {9}}});
             }));
  EXPECT_THAT(Run("counters bad.klt").err, HasSubstr("4 malformed"));
  EXPECT_EQ(Kernels("bad.klt"), Kernels("sampled.klt"));
}

TEST_F(WholeApplication, RecordedSamplesAgreeWithReplay) {
  box_.Run("cp \"$SOURCE\"/tests/recordings/{matmul_sampled,pair_sampled}.klt .");
  const Json replayed = Kernels("matmul.klt");
  const Json sampled = Kernels("matmul_sampled.klt");
  double all = 0;
  for (const char* name : {"matmul_naive", "matmul_tiled"}) {
    const double exact = replayed[name]["instructions"];
    EXPECT_NEAR(sampled[name]["instructions"], exact, 0.002 * exact) << name;
    EXPECT_NEAR(sampled[name]["occupancy_percent"], replayed[name]["occupancy_percent"], 1) << name;
    all += 6 * exact;
  }
  EXPECT_NEAR(Groups("matmul_sampled.klt")["[range Kernel Execution]"]["instructions"], all, 1000);
  EXPECT_EQ(Kernels("pair_sampled.klt")["meet"]["mark"], "overlapping");
  EXPECT_EQ(Groups("pair_sampled.klt")["[overlap meet]"]["sampled_launches"], 14);
}

TEST_F(WholeApplication, ReadsRecordedStepsAndRanges) {
  box_.Run("cp \"$SOURCE\"/tests/recordings/{steps,pair_range}.klt .");
  EXPECT_EQ(Kernels("steps.klt")["iterate_longer"]["mark"], "varies");
  EXPECT_EQ(Groups("pair_range.klt")["[range pair]"]["kernels"], 2);
  const Json pair = Keyed("stats pair_range.klt -r nvtx_sum", "nvtx_sum", "name")["pair"];
  EXPECT_EQ(pair["cut"], 0);
  EXPECT_LT(pair["max_ns"], 2'000'000);
}

TEST_F(WholeApplication, SurvivesBothExports) {
  for (const std::string name : {"steps.klt", "group.klt", "sampled.klt"}) {
    for (const std::string file : {"x.sqlite", "x.json"}) {
      Out("export -f " + name + " -o " + file);
      Out("import -f " + file + " -o back.klt");
      EXPECT_EQ(Out("counters back.klt --format csv"), Out("counters " + name + " --format csv"))
          << name << " by " << file;
    }
    Out("report -f " + name + " -o x.html");
  }
  EXPECT_THAT(box_.Read("x.json"), HasSubstr("sm__inst_executed_realtime.sum.per_second (inst/s)"));
}

}  // namespace
}  // namespace klt::test
