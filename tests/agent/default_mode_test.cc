// Without --replay-mode: which kernels are replayed, which share their replays, and which are left
// to the program's loop.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Key;
using testing::Not;
using testing::Pair;
using testing::SizeIs;

constexpr CounterMethod kReplayed = CounterMethod::kKernelReplay;
constexpr CounterMethod kFromLoop = CounterMethod::kSteps;
// The launches with which a model gets its weights.
const std::string kModel = "repeat:40 [ launch:triton_poi_distribution_elementwise ] ";

// Launches of the kernels PREFIX0, PREFIX1 and so on, each with another number of blocks.
std::string Launches(const std::string& prefix, int count, const std::string& keys = "") {
  std::string steps;
  for (int i = 0; i < count; ++i) {
    steps += "launch:" + prefix + std::to_string(i) + ",grid=" + std::to_string(i + 1) + keys + " ";
  }
  return steps;
}

class DefaultMode : public AgentTest {
 protected:
  using Methods = std::multimap<std::string, CounterMethod>;

  // The program must print what it does without a profiler.
  Methods Measure(const std::string& options, const std::string& steps) {
    const std::string all = "buffer:x " + steps + " sync show:x runs released";
    const Outcome outcome = Run(Preloaded("-f --set basic " + options, all));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, Run("fake_program " + all).out);
    said = outcome.err;
    recording = Load();
    Methods methods;
    for (const CountersEvent& each : recording.counters) {
      if (each.missing_passes == 0) methods.emplace(each.kernel_name, each.method);
    }
    return methods;
  }

  // The fake counts 32 for each block.
  double InstructionsOf(const std::string& kernel) const {
    const auto counters =
        std::ranges::find(recording.counters, kernel, &CountersEvent::kernel_name);
    const auto metric =
        std::ranges::find(counters->metrics, "smsp__inst_executed.sum", &MetricInfo::name);
    return counters->values.at(metric - counters->metrics.begin());
  }

  std::string said;
  Recording recording;
};

TEST_F(DefaultMode, ReplaysTheKernelsOfASmallScriptButNotItsInitialisation) {
  EXPECT_THAT(Measure("", "launch:triton_poi_FillFunctor launch:own,adds=x launch:triton_poi_add"),
              ElementsAre(Pair("own", kReplayed), Pair("triton_poi_add", kReplayed)));
  EXPECT_THAT(recording.notices, IsEmpty());
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(DefaultMode, TakesAnOptimisersKernelFromStepsUnlessItsOwnLoopIsTheOnlyOne) {
  const std::string kernel = "triton_for_multi_tensor_apply_kernel";
  const std::string optimiser = "repeat:30 [ launch:" + kernel + " ] ";
  const std::string step = "repeat:30 [ launch:triton_poi_a launch:triton_poi_b ] " + optimiser;
  const auto has_it = Contains(Pair(kernel, kFromLoop));
  EXPECT_THAT(Measure("", kModel + "repeat:2 [ " + step + "]"), Not(has_it));
  EXPECT_THAT(Measure("", kModel + "repeat:20 [ " + step + "]"), has_it);
  EXPECT_THAT(Measure("", kModel + optimiser), has_it);
}

TEST_F(DefaultMode, DoesNotBlameShapesForALoopThatEndsInTheMiddleOfARound) {
  Measure("", kModel +
                  "repeat:10 [ launch:triton_poi_in repeat:60 [ launch:triton_poi_FillFunctor ] "
                  "launch:triton_poi_x repeat:7 [ " +
                  Launches("triton_poi_layer", 4, "") + " ] launch:triton_poi_out ]");
  EXPECT_THAT(recording.notices, Contains(Pair(testing::_, HasSubstr("its counters. What was"))));
}

TEST_F(DefaultMode, CountsTheEndOfAStepAndTheStartOfTheNextInOnePass) {
  for (int layers = 20; layers < 23; ++layers) {
    const std::string step = "launch:triton_poi_in,grid=2 repeat:" + std::to_string(layers) +
                             " [ launch:triton_poi_FillFunctor ] launch:triton_poi_out,grid=3 ";
    EXPECT_THAT(Measure("", kModel + "repeat:24 [ " + step + "]"),
                testing::IsSupersetOf(
                    {Pair("triton_poi_in", kFromLoop), Pair("triton_poi_out", kFromLoop)}));
    EXPECT_EQ(InstructionsOf("triton_poi_in"), 64);
    EXPECT_EQ(InstructionsOf("triton_poi_out"), 96);
    EXPECT_LT(recording.losses.at("launches_in_passes"), 100);
  }
}

TEST_F(DefaultMode, TakesEachOfAModelsKernelsOnceFromTheFewestLaunchesOfItsLoop) {
  const std::string step = "launch:triton_poi_in repeat:7 [ " +
                           Launches("triton_poi_layer", 3, ",adds=x") +
                           "] launch:triton_poi_out launch:own ";
  // The first kernel of a layer follows two different ones, and so may do two kinds of work.
  EXPECT_THAT(
      Measure("--quiet=false", kModel + "repeat:24 [ " + step + "]"),
      ElementsAre(Pair("own", kReplayed), Pair("triton_poi_in", kFromLoop),
                  Pair("triton_poi_layer0", kFromLoop), Pair("triton_poi_layer0", kFromLoop),
                  Pair("triton_poi_layer1", kFromLoop), Pair("triton_poi_layer2", kFromLoop),
                  Pair("triton_poi_out", kFromLoop)));
  EXPECT_EQ(InstructionsOf("triton_poi_layer2"), 96);
  EXPECT_THAT(recording.notices, IsEmpty());
  EXPECT_THAT(said, HasSubstr("its loop, which has to go on for about 15 steps"));
  EXPECT_THAT(said, HasSubstr("counting 6 launches"));
}

TEST_F(DefaultMode, ReplaysAKernelThatComesOnceInTheMiddleOfThePasses) {
  const std::string loop = "repeat:12 [ " + Launches("triton_poi_k", 2, ",adds=x") + "] ";
  EXPECT_THAT(
      Measure("", kModel + loop + "launch:triton_poi_k0,adds=x launch:own,adds=x " + loop + loop),
      ElementsAre(Pair("own", kReplayed), Pair("triton_poi_k0", kFromLoop),
                  Pair("triton_poi_k1", kFromLoop)));
  EXPECT_EQ(InstructionsOf("triton_poi_k1"), 64);
}

TEST_F(DefaultMode, LeavesALargeProgramsOwnKernelsToItsLoopUnlessTheyCouldWait) {
  const Methods methods =
      Measure("--metrics smsp__inst_executed.sum",
              "repeat:20 [ " + Launches("k", 66) + "launch:poller,polls=1 ] launch:last");
  EXPECT_THAT(methods, SizeIs(68));
  EXPECT_THAT(methods, Contains(Pair("last", kReplayed)));
  EXPECT_THAT(methods, Contains(Pair("k63", kReplayed)));
  EXPECT_THAT(methods, Contains(Pair("k64", kFromLoop)));
  EXPECT_THAT(methods, Contains(Pair("poller", kReplayed)));
}

TEST_F(DefaultMode, LeavesAFrameworksArithmeticInPassesThoughItPolls) {
  const std::string step = "launch:triton_poi_k,stream=8 launch:triton_red_sum,polls=1";
  EXPECT_THAT(Measure("", kModel + "repeat:20 [ " + step + " ]"),
              Contains(Pair("triton_red_sum", kFromLoop)));
}

TEST_F(DefaultMode, KeepsAnyOtherKernelThatPollsOutOfPasses) {
  for (const char* release :
       {"copy:h2d,bytes=4,pinned=1", "memset:4", "launch:triton_poi_setter"}) {
    const std::string begin = "launch:triton_poi_k launch:waiter,polls=1";
    const Methods methods =
        Measure("", kModel + "repeat:11 [ " + begin + " launch:triton_poi_z ] " + begin +
                        ",us=20000000 create_stream " + release + ",stream=8,releases=1");
    EXPECT_THAT(methods, Contains(Pair("waiter", kReplayed))) << release;
  }
}

TEST_F(DefaultMode, ReplaysWhatTheLoopCannotMeasure) {
  std::string growing;
  for (int i = 1; i <= 25; ++i) {
    growing += "launch:triton_poi_k launch:triton_poi_grows,grid=" + std::to_string(i) + " ";
  }
  EXPECT_THAT(Measure("", kModel + growing), ElementsAre(Pair("triton_poi_k", kReplayed)));
  EXPECT_THAT(Measure("", kModel + "launch:triton_poi_first device:1 launch:triton_poi_k"),
              ElementsAre(Pair("triton_poi_k", kReplayed)));
}

TEST_F(DefaultMode, SaysWhatToDoIfTheLoopIsMissingOrShort) {
  EXPECT_THAT(Measure("", kModel + "launch:triton_poi_k"), IsEmpty());
  EXPECT_THAT(recording.notices,
              ElementsAre(Pair("no_repetition", HasSubstr("--replay-mode kernel"))));
  EXPECT_THAT(Measure("", kModel + "repeat:12 [ launch:triton_poi_k ]"), IsEmpty());
  EXPECT_THAT(recording.notices,
              ElementsAre(Pair("passes_missing", HasSubstr("--replay-mode kernel"))));
}

TEST_F(DefaultMode, ReplaysWhatTheOptionsPick) {
  for (const char* options : {"--replay-mode kernel -s 40", "-k triton_poi_k", "-s 40 -c 1",
                              "-s 40", "--nvtx-include r/", "--capture-range nvtx -p r"}) {
    EXPECT_THAT(Measure(options, kModel + "push:r launch:triton_poi_k pop"),
                ElementsAre(Pair("triton_poi_k", kReplayed)))
        << options;
  }
}

TEST_F(DefaultMode, ReplaysTheKernelsOfALargeGraphTogetherInItsFirstLaunch) {
  const std::string layers = "repeat:20 [ " + Launches("layer", 9, ",adds=x") + "] ";
  const Methods methods =
      Measure("--quiet=false", "capture [ " + layers + Launches("head", 2) + "] instantiate graph");
  EXPECT_THAT(methods, testing::AllOf(SizeIs(12), Each(Pair(testing::_, kReplayed))));
  EXPECT_EQ(InstructionsOf("layer8"), 9 * 32);
  EXPECT_EQ(InstructionsOf("head1"), 2 * 32);
  EXPECT_THAT(said, HasSubstr("replay 10: 10 kernels of a graph"));
  EXPECT_THAT(said, HasSubstr("replay 12: 2 kernels of a graph"));
  EXPECT_THAT(TimedKernels(recording), SizeIs(182));
  EXPECT_THAT(recording.notices, IsEmpty());
}

TEST_F(DefaultMode, DropsThePassesOfAWarmUpThatAGraphHasMadeNeedless) {
  const std::string layer = Launches("triton_poi_k", 2);
  EXPECT_THAT(
      Measure("", kModel + "repeat:12 [ " + layer + "] capture [ " + layer + "] instantiate graph"),
      Each(Pair(testing::_, kReplayed)));
  EXPECT_THAT(recording.counters, SizeIs(2));
  EXPECT_THAT(recording.notices, IsEmpty());
}

TEST_F(DefaultMode, TakesAGraphsKernelsApartIfOneCannotRunTwice) {
  const auto graph = [](const std::string& odd) {
    return "buffer:m,managed buffer:p,pinned capture [ " + Launches("k", 9, ",adds=x") + odd +
           " launch:last ] instantiate graph ";
  };
  EXPECT_THAT(Measure("", graph("launch:odd,adds=m") + "show:m"), SizeIs(10));
  EXPECT_THAT(Measure("", graph("launch:odd,adds=p") + "show:p"), SizeIs(10));
  // This shows only after the series has run.
  EXPECT_THAT(Measure("", graph("launch:odd,adds=p,given=none") + "show:p"), IsEmpty());
  EXPECT_THAT(recording.notices,
              ElementsAre(Pair("kernels_left_out", HasSubstr("did not come again"))));
  EXPECT_THAT(Measure("", graph("launch:odd,adds=p,given=none") + "graph show:p"), SizeIs(10));
}

TEST_F(DefaultMode, LetsAGraphReleaseAKernelThatWaitsInASeries) {
  const Methods methods = Measure(
      "",
      "capture [ " + Launches("k", 9, ",adds=x") +
          "launch:waiter,polls=1,us=20000000 launch:setter,releases=1 ] instantiate graph graph");
  EXPECT_THAT(methods, testing::AllOf(Contains(Key("k8")), Not(Contains(Key("waiter")))));
  EXPECT_THAT(recording.notices, Contains(Pair(testing::_, HasSubstr("waiter was skipped"))));
}

}  // namespace
}  // namespace klt::test
