#include <cmath>
#include <random>

#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/comparison/gate.h"

namespace klt::test {
namespace {

namespace comparison = viewer::comparison;
using ::testing::Contains;
using ::testing::IsEmpty;

// A made-up kernel and its launches.
struct Runs {
  std::string name{};
  std::vector<int64_t> durations_ns{};
  uint32_t blocks = 4;
  uint32_t threads = 32;
  uint32_t registers = 32;
  std::vector<double> counters{};  // If any, each launch is replayed: the SM clock, and loads.
  CacheState cache = CacheState::kWarm;
  std::vector<uint32_t> sm_mhz{};
};

std::vector<int64_t> Steady(int64_t ns, size_t launches = 6) {
  std::vector<int64_t> durations;
  durations.reserve(launches);
  for (size_t i = 0; i < launches; ++i) durations.push_back(ns + static_cast<int64_t>(i % 3) * 32);
  return durations;
}

class Diff : public Cli {
 protected:
  void Write(const std::string& file, const std::vector<Runs>& kernels,
             const std::string& gpu = "synthetic GPU") const {
    box_.Write(file, Synthetic([&](ChunkBuilder& builder) {
                 builder.description().SetDevice({.name = gpu});
                 int64_t now_ns = 0;
                 uint64_t correlation = 0;
                 for (const Runs& runs : kernels) {
                   for (const int64_t ns : runs.durations_ns) {
                     Add(runs, At(now_ns, now_ns + ns), ++correlation, builder);
                     now_ns += ns + 100;
                   }
                 }
               }));
  }

  static void Add(const Runs& runs, Interval time, uint64_t correlation, ChunkBuilder& builder) {
    KernelEvent launch = Launch(runs.name, runs.counters.empty() ? time : Interval{}, correlation);
    launch.shape = {.grid = {runs.blocks, 1, 1},
                    .block = {runs.threads, 1, 1},
                    .registers_per_thread = runs.registers};
    builder.Add(launch);
    if (runs.counters.empty()) return;
    builder.Add(SpanEvent{SpanKind::kKernelReplay, 1, time, correlation});
    builder.Add(CountersEvent{
        .correlation = correlation,
        .kernel_name = runs.name,
        .cache = runs.cache,
        .metrics = {{"gpu__time_duration.sum", "ns"},
                    {"sm__cycles_elapsed.avg.per_second", "hz"},
                    {"smsp__inst_executed_op_global_ld.sum", "inst"}},
        .values = {static_cast<double>(time.duration_ns()), runs.counters[0], runs.counters[1]},
        .clocks = {.sm_mhz = runs.sm_mhz}});
  }

  Json Compare(const std::vector<Runs>& before, const std::vector<Runs>& after,
               const std::string& flags = "") const {
    Write("a.klt", before);
    Write("b.klt", after);
    return Json::parse(Out("diff a.klt b.klt --format json " + flags));
  }

  void ExpectGate(int status, const std::string& words, const std::string& flags = "") const {
    const Outcome outcome = Run("diff a.klt b.klt --fail-above 5% --format csv " + flags);
    EXPECT_EQ(outcome.status, status) << outcome.err;
    EXPECT_THAT(outcome.err, HasSubstr(words));
  }

  static std::vector<std::string> Column(const Json& rows, const char* key) {
    std::vector<std::string> values;
    for (const Json& row : rows) values.push_back(row[key]);
    return values;
  }
};

TEST_F(Diff, TiledMatmulAgainstNaive) {
  const std::string request = "diff matmul.klt --baseline matmul_naive";
  const Json time = Rows(request, "kernels").at(0);
  EXPECT_EQ(time["before_samples"], 5);  // Without the replayed launch.
  EXPECT_LT(time["change_low_percent"], time["change_percent"]);
  EXPECT_LT(time["change_high_percent"], -30);
  const Json shared_loads = Rows(request, "counters").at(0);
  EXPECT_EQ(shared_loads["change"], "new");
  EXPECT_TRUE(shared_loads["change_percent"].is_null());
  EXPECT_EQ(Run(request + " --fail-above 5%").status, 0);
  EXPECT_EQ(Run("diff matmul.klt --baseline matmul_tiled --fail-above 5%").status, 3);
  EXPECT_THAT(Rows("diff matmul.klt matmul.klt", "counters"), IsEmpty());
  const std::string by_hand = "diff matmul.klt matmul.klt --match matmul_naive=matmul_tiled";
  EXPECT_THAT(Column(Rows(by_hand, "kernels"), "verdict"),
              ::testing::ElementsAre("faster", "within noise", "within noise"));
  EXPECT_THAT(Rows(by_hand, "unmatched"), IsEmpty());
}

TEST_F(Diff, OneLaunchIsNoSpeedUp) {
  const Json row = Compare({{"k", {200'100}}}, {{"k", {100'100}}})["kernels"].at(0);
  EXPECT_EQ(row["verdict"], "few launches");
  EXPECT_TRUE(row["speedup"].is_null());
  EXPECT_THAT(Out("diff a.klt b.klt"), Not(HasSubstr("fast")));
  ExpectGate(3, "No kernel can be judged");
}

TEST_F(Diff, LeavesOutWarmUp) {
  const Runs cold{"k", {900'000, 110'100, 110'132, 110'100}};
  EXPECT_EQ(Compare({cold}, {{"k", Steady(121'100)}})["kernels"][0]["verdict"], "slower");
  EXPECT_EQ(Rows("diff a.klt b.klt --warmup 0", "kernels")[0]["verdict"], "within noise");
}

TEST_F(Diff, OneTickOfTheTimerIsNoChange) {
  const auto verdict = [&](int64_t before_ns, int64_t after_ns) {
    return Compare({{"k", std::vector(500, before_ns)}},
                   {{"k", std::vector(500, after_ns)}})["kernels"][0]["verdict"];
  };
  EXPECT_EQ(verdict(608, 640), "within noise");
  EXPECT_EQ(verdict(4096, 5120), "within noise");
  EXPECT_EQ(verdict(4000, 5000), "within noise");
  EXPECT_EQ(verdict(1088, 1184), "slower");
}

TEST_F(Diff, ReplaysAreJudgedOnlyAgainstReplays) {
  const Runs fast{.name = "k", .durations_ns = Steady(50'100), .counters = {2e9, 100}};
  const Runs slow{.name = "k", .durations_ns = Steady(60'100), .counters = {1.6e9, NAN}};
  const Json replays = Compare({fast}, {slow});
  EXPECT_EQ(replays["kernels"][0]["verdict"], "slower");
  EXPECT_EQ(replays["kernels"][0]["time_source"], "replayed");
  EXPECT_THAT(replays["counters"], IsEmpty());  // A missing count did not fall to 0.
  EXPECT_THAT(Column(replays["warnings"], "message"),
              Contains("The SM clock was 2,000 MHz before, and 1,600 MHz after."));
  const Json mixed = Compare({{"k", Steady(40'100)}}, {slow});
  EXPECT_EQ(mixed["kernels"][0]["verdict"], "few launches");
  EXPECT_THAT(Column(mixed["warnings"], "code"), Contains("counters"));
}

TEST_F(Diff, WarnsOfColdCachesAndOfTheDriversClocks) {
  // Too short for its counters to tell the clock.
  const Runs warm{
      .name = "k", .durations_ns = Steady(5'100), .counters = {2e9, 100}, .sm_mhz = {1980, 1980}};
  const auto warnings = [&](CacheState cache, const std::vector<uint32_t>& sm_mhz) {
    Runs other = warm;
    other.cache = cache;
    other.sm_mhz = sm_mhz;
    return Column(Compare({warm}, {other})["warnings"], "message");
  };
  using ::testing::ElementsAre;
  EXPECT_THAT(warnings(CacheState::kWarm, {1980, 1965}), IsEmpty());
  EXPECT_THAT(warnings(CacheState::kCold, {}),
              ElementsAre("The caches differ under replay: warm before, cold after."));
  EXPECT_THAT(warnings(CacheState::kWarm, {1410, 1410}),
              ElementsAre("The SM clock was 1,980 MHz before, and 1,410 MHz after."));
  EXPECT_THAT(warnings(CacheState::kWarm, {1980, 1410}),
              Contains(HasSubstr("k@4 ran between 1,410 and 1,980 MHz after")));
}

TEST_F(Diff, MatchesByNameAndShape) {
  const Json result = Compare({{"_Z1kPf", Steady(10'100), 4},
                               {"_Z1kPf", Steady(90'100), 40},
                               {"_Z1kPf", Steady(500), 7},
                               {"reshaped", Steady(30'100), 8, 64},
                               {"old_name", Steady(20'100)}},
                              {{"k(float *)", Steady(90'100), 40, 32, 48},
                               {"k(float *)", Steady(10'100), 4},
                               {"k(float *)", Steady(7'100), 9},
                               {"reshaped", Steady(30'100), 4, 128},
                               {"new_name", Steady(40'100)}});
  EXPECT_EQ(Column(result["kernels"], "verdict"), std::vector<std::string>(3, "within noise"));
  EXPECT_EQ(result["unmatched"].size(), 4);
  EXPECT_THAT(Column(result["counters"], "metric"), Contains("launch__registers_per_thread"));
  EXPECT_THAT(result["warnings"], IsEmpty());
  ExpectGate(3, "New kernels, such as new_name@4");
  ExpectGate(3, "new_name@4 +99.3%", "--match old_name=new_name");
  ExpectGate(0, "passed", "-k k@40");
}

TEST_F(Diff, WarnsOfUnequalConditions) {
  Write("a.klt", {{"k", Steady(10'100), 4}});
  Write("b.klt", {{"k", Steady(20'100, 9), 8}}, "another synthetic GPU");
  EXPECT_THAT(Column(Rows("diff a.klt b.klt", "warnings"), "code"),
              ::testing::ElementsAre("gpu", "launches", "problem_size"));
  std::vector<int64_t> uneven = Steady(10'100, 60);
  for (size_t i = 0; i < uneven.size(); i += 4) uneven[i] *= 3;
  EXPECT_THAT(Column(Compare({{"k", Steady(10'100, 60)}}, {{"k", uneven}})["warnings"], "code"),
              Contains("uneven"));
}

TEST_F(Diff, TheGateFailsWithNothingToJudge) {
  Compare({{"k", Steady(10'100)}}, {});
  ExpectGate(3, "The second trace has no kernels");
  ExpectGate(3, "has no kernels", "-k absent");
  ExpectGate(3, "has no kernel 'k'", "--match k=k");
  EXPECT_EQ(Compare({{"k", Steady(10'100)}}, {{"j", Steady(5'100)}})["kernels"].size(), 1);
  ExpectGate(3, "No kernel is in both");
  Compare({{"k", Steady(900'100)}, {"j", Steady(1'100)}}, {{"j", Steady(1'100)}});
  ExpectGate(3, "of the first trace's kernel time has no match");
}

TEST_F(Diff, TheGatePassesBelowItsLimitAndOnWaitsForPeers) {
  Compare({{"k", Steady(100'100)}, {"ncclDevKernel_AllReduce", Steady(10'100)}},
          {{"k", Steady(104'100)}, {"ncclDevKernel_AllReduce", Steady(90'100)}});
  ExpectGate(0, "not judged: ncclDevKernel_AllReduce");
  EXPECT_EQ(Run("diff a.klt b.klt --fail-above 3%").status, 3);
  EXPECT_EQ(Run("diff a.klt b.klt --fail-above 3% --noise 4%").status, 0);
}

TEST_F(Diff, FindingsComeAndGo) {
  setup_ = "cd $SOURCE/tests/recordings/stalls";
  for (const auto& [files, status] :
       {std::pair("pageable_copy.klt pageable_copy_fixed.klt", "gone"),
        std::pair("pageable_copy_fixed.klt pageable_copy.klt", "new"),
        std::pair("pageable_copy.klt pageable_copy.klt", "stays")}) {
    std::vector<std::string> statuses;
    for (const Json& row : Rows(std::string("diff ") + files, "findings")) {
      if (row["rule"] == "pageable_copy") statuses.push_back(row["status"]);
    }
    EXPECT_THAT(statuses, ::testing::ElementsAre(status));
  }
}

// A run of a made-up model whose kernels take 2 µs to 2 ms. Each kernel is off by 0.7% for the
// whole run and each launch by another 1%; the first launch and one in a hundred take far longer.
comparison::Capture NoisyRun(uint32_t kernels, int launches, std::optional<uint32_t> slowed,
                             std::mt19937& random) {
  const auto uniform = [&] { return (static_cast<double>(random()) + 0.5) / 4294967296.0; };
  const auto normal = [&] {  // The standard's own distributions differ between libraries.
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * M_PI * uniform());
  };
  viewer::Trace trace{.processes = {{.complete = true}}, .streams = {{}}};
  viewer::Packed<viewer::GpuWork> work;
  for (uint32_t kernel = 0; kernel < kernels; ++kernel) {
    trace.texts.push_back("k" + std::to_string(kernel));
    trace.kernels.push_back({.name = kernel});
    const double usual_ns =
        2000 * std::pow(10, kernel % 4) * (1 + 0.007 * normal()) * (slowed == kernel ? 1.1 : 1);
    for (int launch = 0; launch < launches; ++launch) {
      const bool is_disturbed = launch == 0 || (launches > 10 && uniform() < 0.01);
      const double ns = usual_ns * (1 + 0.01 * normal()) * (is_disturbed ? 3 : 1);
      work.push_back(
          {.time = {0, std::llround(ns / 32) * 32}, .detail = kernel, .is_kernel = true});
    }
  }
  trace.work = viewer::EventList(std::move(work));
  return comparison::CaptureOf(viewer::Model(std::move(trace)), std::nullopt);
}

TEST(DiffSample, OfManyLaunchesHasTheQuantilesOfTheirOrder) {
  std::vector<double> durations_ns = {1e12, 1.5};
  for (int i = 0; i < 1023; ++i) durations_ns.push_back(900 + i * 7919 % 70'001);
  const viewer::comparison::Sample sample(durations_ns);
  std::sort(durations_ns.begin(), durations_ns.end());
  for (size_t i = 0; i < durations_ns.size(); ++i) {
    ASSERT_EQ(sample.Quantile(static_cast<double>(i) / 1024), durations_ns[i]) << i;
  }
}

TEST(DiffCounters, ThoseTooSmallToShowInTheTimeHaveNotMoved) {
  const auto run = [](double scale) {
    return comparison::KernelRuns{.counters = {{"smsp__inst_executed.sum", {"inst", 1e7}},
                                               {"rare_stall.ratio", {"inst", 3.5e-5 * scale}},
                                               {"long_stall.ratio", {"inst", 3.5 * scale}},
                                               {"rare_conflicts.sum", {"", 100 * scale}},
                                               {"many_conflicts.sum", {"", 1e6 * scale}}}};
  };
  std::vector<std::string> moved;
  for (const comparison::CounterChange& change : CounterChanges(run(1), run(2))) {
    if (change.has_moved) moved.push_back(change.metric);
  }
  EXPECT_THAT(moved, ::testing::UnorderedElementsAre("long_stall.ratio", "many_conflicts.sum"));
}

TEST(DiffGate, NeverFailsOnEqualRunsAndAlwaysOnTenPercent) {
  std::mt19937 random(1);
  for (const auto& [kernels, launches] : {std::pair(1U, 6), {2, 1000}, {400, 10}, {400, 50}}) {
    for (uint32_t pair = 0; pair < 20; ++pair) {
      const comparison::Capture before = NoisyRun(kernels, launches, {}, random);
      for (const std::optional<uint32_t> slowed : {std::optional<uint32_t>(), {pair % kernels}}) {
        const comparison::Capture after = NoisyRun(kernels, launches, slowed, random);
        const comparison::Comparison result = Compare(
            before, after, *MatchCaptures(before, after, "", {}), comparison::kDefaultRunNoise);
        EXPECT_EQ(GateOf(result, 5).failures.size(), slowed ? 1 : 0)
            << kernels << " kernels, " << launches << " launches, pair " << pair;
      }
    }
  }
}

}  // namespace
}  // namespace klt::test
