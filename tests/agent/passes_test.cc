// Counters from the program's own steps and repetitions, and by sampling.
#include <cmath>
#include <numeric>

#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr const char* kInstructions = "smsp__inst_executed.sum";
// Passes of the set basic on the fake's chip. A check follows them.
constexpr int kPasses = 11;

double ValueOf(const CountersEvent& counters, const std::string& metric) {
  for (size_t i = 0; i < counters.metrics.size(); ++i) {
    if (counters.metrics[i].name == metric) return counters.values.at(i);
  }
  ADD_FAILURE() << "no " << metric;
  return 0;
}

// Each entry's name and instructions. The fake gives -1 if passes of different kernels were joined.
std::vector<std::pair<std::string, double>> Counts(const Recording& recording) {
  std::vector<std::pair<std::string, double>> counts;
  counts.reserve(recording.counters.size());
  for (const CountersEvent& each : recording.counters) {
    counts.emplace_back(each.kernel_name, ValueOf(each, kInstructions));
  }
  return counts;
}

auto AreComplete() { return Each(Field(&CountersEvent::missing_passes, 0)); }

class Passes : public AgentTest {
 protected:
  // Whatever goes wrong, the program runs to its end.
  Recording Attempt(const std::string& options, const std::string& steps,
                    const std::string& environment = "") {
    EXPECT_EQ(Run(Preloaded("-f " + options, steps, environment)).status, 0);
    return Load();
  }
};

using Steps = Passes;

TEST_F(Steps, GiveEachLaunchOfATracedStepItsCountersAndRunNothingTwice) {
  const Outcome outcome = Run(Preloaded(
      "--step s --quiet=false",
      "init repeat:20 [ push:s launch:a threads:1 [ launch:b,grid=2 ] memset:4 launch:a pop "
      "launch:outside ] sync runs"));
  EXPECT_EQ(outcome.out, "runs 80\n");
  EXPECT_THAT(outcome.err, HasSubstr("the step has 3 launches. Counters need 12 more steps"));
  const Recording recording = Load();
  EXPECT_THAT(recording.notices, IsEmpty());
  ASSERT_THAT(Counts(recording), ElementsAre(Pair("a", 32), Pair("b", 64), Pair("a", 32)));
  for (const CountersEvent& counters : recording.counters) {
    EXPECT_EQ(counters.method, CounterMethod::kSteps);
    EXPECT_EQ(counters.passes, kPasses);
    EXPECT_EQ(counters.work_spread, 0);
    const auto traced = std::find_if(
        recording.kernels.begin(), recording.kernels.end(),
        [&](const KernelEvent& kernel) { return kernel.work.correlation == counters.correlation; });
    ASSERT_NE(traced, recording.kernels.end());
    EXPECT_EQ(traced->name, counters.kernel_name);
    EXPECT_TRUE(IsTimed(traced->work.time));
  }
  EXPECT_THAT(recording.losses, ElementsAre(Pair("launches_in_passes", 3 * (kPasses + 1))));
  EXPECT_THAT(recording.kernels, SizeIs(80 - 3 * (kPasses + 1)));
  // On a GPU, some records of these would never be completed, and pass for a hang.
  EXPECT_THAT(recording.transfers, SizeIs(20 - (kPasses + 1)));
  EXPECT_THAT(recording.spans,
              Contains(Field(&SpanEvent::kind, SpanKind::kCounterPasses)).Times(kPasses + 1));
}

TEST_F(Steps, AreFoundWithoutAName) {
  // The layers are a loop too, which ends before it has all of its passes.
  const Recording recording = Record(
      "--replay-mode step",
      "launch:setup repeat:20 [ launch:in repeat:12 [ launch:l1 launch:l2,grid=3 ] launch:out ]");
  EXPECT_THAT(recording.counters, AreComplete());
  EXPECT_THAT(Counts(recording), AllOf(Contains(Pair("in", 32)).Times(1), Contains(Pair("out", 32)),
                                       Contains(Pair("l2", 96)).Times(testing::Ge(12)),
                                       Each(Pair(testing::Ne("setup"), testing::Gt(0)))));
}

TEST_F(Steps, AreFoundWhereNoLaunchIsUnique) {
  const Recording recording =
      Record("--replay-mode step",
             "repeat:22 [ repeat:5 [ launch:a launch:b ] repeat:5 [ launch:b launch:a ] ]");
  EXPECT_THAT(recording.counters, AllOf(SizeIs(20), AreComplete()));
}

TEST_F(Steps, CanBeMarkedThroughTheCApi) {
  const Outcome outcome =
      Run("fake_program_linked 'record:-q -o t.klt --replay-mode step' "
          "repeat:15 [ step [ launch:a ] launch:outside ] stop");
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(Counts(Load()), ElementsAre(Pair("a", 32)));
  EXPECT_THAT(NamesOf(Load().ranges), AllOf(SizeIs(15), Each("step")));
}

TEST_F(Steps, ThatDifferArePassedOver) {
  const std::string usual = " push:s launch:a launch:b pop ";
  const Recording recording = Record(
      "--step s", "init repeat:5 [" + usual + "] repeat:2 [ push:s launch:a launch:b,grid=9 pop" +
                      usual + "push:s launch:a pop ] repeat:7 [" + usual + "]");
  EXPECT_THAT(Counts(recording), ElementsAre(Pair("a", 32), Pair("b", 32)));
  EXPECT_THAT(recording.counters, AreComplete());
}

TEST_F(Steps, OfEverNewShapesDoNotSlowTheProgramForGood) {
  std::string loop = "init";
  for (int grid = 1; grid <= 6; ++grid) {
    loop += " repeat:15 [ push:s launch:a,grid=" + std::to_string(grid) + " pop ]";
  }
  EXPECT_THAT(Counts(Record("--step s", loop)),
              ElementsAre(Pair("a", 32), Pair("a", 64), Pair("a", 96), Pair("a", 128)));
}

TEST_F(Steps, WhoseWorkVariesAreMarked) {
  const Recording recording =
      Record("--step s",
             "init repeat:14 [ push:s launch:a launch:b pop ] push:s launch:a "
             "launch:b,instructions=4 pop");
  EXPECT_THAT(recording.counters, ElementsAre(Field(&CountersEvent::work_spread, 0),
                                              Field(&CountersEvent::work_spread, 0.75)));
}

TEST_F(Steps, AreTakenInWindowsThatFitInMemory) {
  const Outcome outcome =
      Run(Preloaded("--step s --quiet=false",
                    "init repeat:39 [ push:s launch:a launch:b,grid=2 launch:c,grid=3 "
                    "launch:d,grid=4 launch:e,grid=5 pop ]",
                    "FAKE_CUPTI_RANGE_BYTES=800000000"));
  EXPECT_THAT(outcome.err, HasSubstr("36 more steps: 11 passes and a check, for each of 3 parts"));
  EXPECT_THAT(Counts(Load()), ElementsAre(Pair("a", 32), Pair("b", 64), Pair("c", 96),
                                          Pair("d", 128), Pair("e", 160)));
}

TEST_F(Steps, LeaveOutGraphsAndCollectivesAndSaySo) {
  const Recording recording =
      Attempt("--step s",
              "capture [ launch:node ] instantiate repeat:15 [ push:s launch:a graph "
              "launch:b,grid=2 launch:ncclDevKernel_AllReduce launch:c,grid=3 pop ]");
  EXPECT_THAT(Counts(recording), ElementsAre(Pair("a", 32), Pair("b", 64), Pair("c", 96)));
  EXPECT_THAT(recording.counters, AreComplete());
  EXPECT_THAT(NamesOf(recording.kernels),
              AllOf(Contains("node").Times(15), Contains("ncclDevKernel_AllReduce").Times(15)));
  EXPECT_THAT(recording.notices,
              ElementsAre(Pair("kernels_left_out", HasSubstr("--sample-counters"))));
}

TEST_F(Steps, HonourTheChoiceOfKernels) {
  const std::string loop =
      "init repeat:15 [ push:s launch:a launch:b launch:c launch:b,grid=2 pop ]";
  EXPECT_THAT(Counts(Record("--step s -k b", loop)), ElementsAre(Pair("b", 32), Pair("b", 64)));
  EXPECT_THAT(Counts(Record("--step s -c 1", loop)), ElementsAre(Pair("a", 32)));
  EXPECT_THAT(Attempt("--step s -k z", loop).notices,
              ElementsAre(Pair("no_kernel_matched", HasSubstr("a, b, c"))));
}

TEST_F(Steps, SurviveACaptureAndAResetInAPass) {
  const std::string usual = " push:s launch:a launch:b pop ";
  const Recording recording =
      Record("--step s", "init repeat:5 [" + usual +
                             "] push:s launch:a capture:9 [ launch:n,stream=9 ] launch:b pop "
                             "push:s launch:a reset launch:b pop repeat:10 [" +
                             usual + "]");
  EXPECT_THAT(Counts(recording), ElementsAre(Pair("a", 32), Pair("b", 32)));
  EXPECT_THAT(recording.counters, AreComplete());
}

TEST_F(Steps, TooFewKeepWhatIsSoundAndMarkItPartial) {
  const Recording recording =
      Attempt("--step s", "init repeat:7 [ push:s launch:a launch:b pop ] push:s launch:a");
  EXPECT_THAT(recording.notices, ElementsAre(Pair("passes_missing", HasSubstr("8 times too few"))));
  ASSERT_THAT(recording.counters, SizeIs(2));
  const CountersEvent& counters = recording.counters.front();
  EXPECT_EQ(counters.passes, 4);
  EXPECT_EQ(counters.missing_passes, kPasses - 4);
  EXPECT_EQ(ValueOf(counters, kInstructions), 32);
  EXPECT_TRUE(std::isnan(ValueOf(counters, "sm__throughput.avg.pct_of_peak_sustained_elapsed")));
}

TEST_F(Passes, SayWhyTheyGaveNothing) {
  const std::string loop = "init repeat:20 [ push:s launch:a pop ]";
  const std::vector<std::array<std::string, 5>> cases = {
      {"--step t", loop, "", "no_repetition", "no NVTX range named 't'"},
      {"--step s", "init push:s launch:a pop push:s launch:b pop", "", "no_repetition", "came 2"},
      {"--replay-mode step", "launch:a launch:b launch:a", "", "no_repetition", "the 3 launches"},
      {"--range s", "init push:s launch:a pop", "", "no_repetition", "app-range"},
      {"--range t", loop, "", "no_kernel_matched", "no NVTX range named 't'"},
      {"--replay-mode range", loop, "", "no_kernel_matched", "no CUDA graph"},
      {"--replay-mode application", loop, "", "counters_failed", "only `kernelight record`"},
      {"--step s", loop, "FAKE_CUPTI_FAIL=cuptiRangeProfilerEnable:26", "counters_busy", "DCGM"},
      {"--sample-counters", loop, "FAKE_CUPTI_FAIL=cuptiPmSamplingEnable:26", "counters_busy",
       "DCGM"},
      {"--sample-counters", "malloc", "", "no_kernel_matched", "no kernel"},
  };
  for (const auto& [options, steps, environment, code, words] : cases) {
    const Recording recording = Attempt(options, steps, environment);
    EXPECT_THAT(recording.notices, ElementsAre(Pair(code, HasSubstr(words)))) << options;
    EXPECT_THAT(recording.counters, IsEmpty()) << options;
    EXPECT_THAT(recording.losses, IsEmpty()) << options;
  }
}

TEST_F(Passes, ThatCuptiLeavesEmptyAreExplainedAndGivenUp) {
  for (const char* options : {"--step s", "--every-launch"}) {
    const Outcome outcome =
        Run(Preloaded(std::string("-f ") + options, "init repeat:20 [ push:s launch:a pop ] exit:3",
                      "FAKE_CUPTI_NO_RANGES=1"));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.err, HasSubstr("without measuring them")) << options;
    EXPECT_THAT(Load().losses, Contains(Pair("failed_replays", 3))) << options;
    EXPECT_THAT(Load().counters, IsEmpty()) << options;
  }
}

// CUPTI 12.8 and 13.2, on the driver of CUDA 13.0.
TEST_F(Passes, AreTakenInSessionsByTheCuptiOfAnotherRelease) {
  const std::string steps = "repeat:7 [ push:s launch:a launch:b,grid=2 pop ] ";
  // This one is left in the middle of a pass, and must leave no mark.
  const std::string unlike = "push:s launch:a launch:c pop ";
  for (const std::string version : {"26", "130200"}) {
    for (const char* options : {"--step s", "--set basic", "--replay-mode launches"}) {
      SCOPED_TRACE(version + " " + options);
      const Recording recording = Attempt(options + std::string(" -k 'regex:a|b'"),
                                          "init " + steps + unlike + steps + steps,
                                          "FAKE_CUPTI_LOG=calls FAKE_CUPTI_VERSION=" + version);
      EXPECT_THAT(recording.notices, IsEmpty());
      EXPECT_THAT(Counts(recording), ElementsAre(Pair("a", 32), Pair("b", 64)));
      EXPECT_THAT(recording.counters, AreComplete());
      EXPECT_THAT(Run("cat calls; rm calls").out,
                  AllOf(HasSubstr("BeginSession"), testing::Not(HasSubstr("RangeProfilerStart"))));
    }
  }
}

using Groups = Passes;

TEST_F(Groups, OfOneNameAreToldApartByTheirKernels) {
  const Recording recording = Record("--replay-mode range --nvtx-include s/",
                                     "init repeat:15 [ push:s launch:a launch:b,stream=9 pop "
                                     "push:s launch:a launch:c,grid=4 pop ]");
  ASSERT_THAT(Counts(recording),
              UnorderedElementsAre(Pair("[range s]", 64), Pair("[range s #2]", 160)));
  for (const CountersEvent& counters : recording.counters) {
    EXPECT_EQ(counters.method, CounterMethod::kRepetitions);
    EXPECT_EQ(counters.missing_passes, 0);
    EXPECT_THAT(counters.metrics,
                Each(Field(&MetricInfo::name, testing::Not(HasSubstr("smsp__sass")))));
    EXPECT_EQ(std::count_if(recording.kernels.begin(), recording.kernels.end(),
                            [&](const KernelEvent& kernel) {
                              return kernel.work.correlation >= counters.correlation &&
                                     kernel.work.correlation <= counters.group_end_correlation;
                            }),
              2);
  }
}

TEST_F(Groups, ThatDifferLeaveNoMark) {
  const std::string steps = "repeat:7 [ push:s launch:a launch:b pop ] ";
  const Recording recording =
      Attempt("--replay-mode range --range s",
              "init " + steps + "push:s launch:a launch:b,grid=9 pop " + steps);
  EXPECT_THAT(Counts(recording), ElementsAre(Pair("[range s]", 64)));
}

TEST_F(Groups, AreGraphLaunchesWithoutAName) {
  const Recording recording =
      Attempt("--replay-mode range",
              "capture [ launch:a launch:b ] instantiate repeat:13 [ graph launch:z ] "
              "capture [ launch:c ] instantiate repeat:5 [ graph ]");
  EXPECT_THAT(Counts(recording),
              ElementsAre(Pair("[CUDA graph 3]", 64), Pair("[CUDA graph 5]", 32)));
  EXPECT_GT(recording.counters.at(1).missing_passes, 0);
  EXPECT_THAT(recording.notices, ElementsAre(Pair("passes_missing", HasSubstr("CUDA graph 5"))));
}

TEST_F(Passes, AreAdvisedWhenKernelReplayWillTakeMinutes) {
  const auto advice = [&](const std::string& count) {
    return Run(Preloaded("-f --quiet=false --every-launch -c " + count, "repeat:7 [ launch:a ]"))
        .err;
  };
  EXPECT_THAT(advice("1000000"),
              HasSubstr("minutes. If the program has a loop, --replay-mode step"));
  EXPECT_THAT(advice("7"), testing::Not(HasSubstr("minutes")));
}

class Sampling : public Passes {
 protected:
  static double Sum(const Recording& recording, const std::string& metric) {
    double sum = 0;
    for (const DeviceSamples& each : recording.samples) {
      const Samples& samples = each.samples;
      for (size_t i = 0; i < samples.values.size(); ++i) {
        if (samples.metrics[i % samples.metrics.size()].name == metric) sum += samples.values[i];
      }
    }
    return sum;
  }
};

TEST_F(Sampling, CoversEveryLaunchAndJoinsIdleTime) {
  // A long interval, so that a busy machine keeps up.
  const Recording recording =
      Record("--sample-interval 5ms",
             "launch:a,us=20000,instructions=100 sync sleep:400 capture [ launch:b,us=300 ] "
             "instantiate graph sync");
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("a", "b"));
  EXPECT_NEAR(Sum(recording, "sm__inst_executed_realtime.sum"), 3232, 0.01);
  ASSERT_THAT(recording.samples, SizeIs(testing::Gt(1)));
  int64_t end_ns = recording.samples.front().samples.start_ns;
  EXPECT_LE(end_ns, recording.kernels.front().work.time.start_ns);
  for (const DeviceSamples& each : recording.samples) {
    EXPECT_EQ(each.interval_ns, 5'000'000);
    EXPECT_EQ(each.samples.start_ns, end_ns);
    end_ns =
        std::accumulate(each.samples.durations_ns.begin(), each.samples.durations_ns.end(), end_ns);
  }
  EXPECT_GE(end_ns, recording.kernels.back().work.time.end_ns);
  EXPECT_THAT(recording.samples,
              Contains(Field(&DeviceSamples::samples,
                             Field(&Samples::durations_ns, Contains(testing::Gt(5'000'000))))));
}

TEST_F(Sampling, CountsWhatItLosesAndGoesOn) {
  // Decoding that is too slow, and a buffer that overflows.
  for (const char* fault : {"FAKE_CUPTI_DECODE_NS=20000", "FAKE_CUPTI_SAMPLE_BYTES=100000000"}) {
    const Recording recording =
        Attempt("--sample-interval 10us", "launch:a sleep:900 launch:b", fault);
    EXPECT_THAT(recording.losses, ElementsAre(Pair("dropped_samples", testing::Gt(1000)))) << fault;
    EXPECT_THAT(recording.notices,
                ElementsAre(Pair("samples_lost", HasSubstr("--sample-interval"))));
    EXPECT_THAT(recording.kernels, SizeIs(2));
  }
}

TEST_F(Sampling, AddsTheMetricsThatItCan) {
  const Recording recording =
      Attempt("--sample-interval 5ms --metrics pcie__read_bytes,smsp__sass_inst_executed.sum",
              "launch:a,us=20000 sync");
  EXPECT_NEAR(Sum(recording, "pcie__read_bytes.sum"), 32, 0.01);
  EXPECT_THAT(
      recording.notices,
      ElementsAre(Pair("unknown_metric", HasSubstr("'smsp__sass_inst_executed.sum' cannot be"))));
}

TEST_F(Sampling, RestsOutsideCaptureWindows) {
  const Recording recording =
      Record("--sample-interval 5ms -p w --capture-range-end repeat",
             "launch:z sync repeat:2 [ push:w launch:a sync pop sleep:1500 launch:z sync ]");
  EXPECT_THAT(recording.losses, IsEmpty());
  EXPECT_NEAR(Sum(recording, "sm__inst_executed_realtime.sum"), 64, 0.01);
}

}  // namespace
}  // namespace klt::test
