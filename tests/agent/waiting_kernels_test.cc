// The agent never holds a program up for a kernel that waits for later work.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

// The waiter gives up after 20 seconds, and is then not counted as released.
constexpr const char* kPair =
    " launch:waiter,polls=1,stream=8,us=20000000 launch:setter,stream=9,releases=1 ";

class WaitingKernels : public AgentTest {
 protected:
  Recording RecordReleasing(int pairs, const std::string& options, const std::string& steps,
                            const std::string& environment = "") const {
    const Outcome outcome = Run(Preloaded("-f --metrics smsp__inst_executed.sum " + options,
                                          steps + " released", environment));
    EXPECT_EQ(outcome.out, "released " + std::to_string(pairs) + "\n") << outcome.err;
    return Load();
  }

  static std::vector<std::string> Measured(const Recording& recording) {
    std::vector<std::string> names;
    names.reserve(recording.counters.size());
    for (const CountersEvent& each : recording.counters) names.push_back(each.kernel_name);
    return names;
  }

  static auto NamesTheWaiter() {
    return Contains(Pair("kernels_left_out", HasSubstr("waiter was skipped")));
  }
};

TEST_F(WaitingKernels, AreSkippedAndLeaveLaterKernelsTheirCounters) {
  // With pinned memory, the waiter's launch is probed.
  const Recording recording =
      RecordReleasing(1, "", "buffer:x,pinned" + std::string(kPair) + "launch:after");
  EXPECT_THAT(Measured(recording), ElementsAre("after"));
  EXPECT_THAT(recording.notices, NamesTheWaiter());
  EXPECT_THAT(recording.losses, Contains(Pair("skipped_waiting_kernels", 1)));
}

TEST_F(WaitingKernels, DoNotHoldUpTheLaunchThatTheyWaitFor) {
  const Recording recording =
      RecordReleasing(30, "-k setter", "repeat:30 [" + std::string(kPair) + "]");
  EXPECT_THAT(recording.losses, Contains(Pair("skipped_busy_launches", 30)));
  EXPECT_THAT(recording.notices,
              Contains(Pair("kernels_left_out", HasSubstr("were skipped: setter."))));
}

TEST_F(WaitingKernels, OnAnotherGpuLeaveTheCountersToALaterLaunch) {
  const Recording recording = RecordReleasing(
      1, "-k k",
      "device:1 launch:waiter,us=20000000 device:0 launch:k device:1 launch:setter,releases=1 "
      "device:0 launch:k",
      "FAKE_CUDA_DEVICES=2");
  ASSERT_EQ(recording.counters.size(), 1);
  EXPECT_EQ(recording.counters[0].launch, 3);
  EXPECT_THAT(recording.notices, testing::IsEmpty());
}

TEST_F(WaitingKernels, MayBeginToWaitWhileTheyStandIn) {
  const Recording recording = RecordReleasing(
      1, "-k waiter",
      std::string("buffer:x,managed launch:waiter,polls=1,adds=x,stream=8") + kPair);
  EXPECT_THAT(recording.notices, NamesTheWaiter());
}

TEST_F(WaitingKernels, ThatNeverWaitAreCountedAsGroupsIfTheirCodeCould) {
  const Recording recording = RecordReleasing(
      0, "", "buffer:x,managed repeat:3 [ launch:k,adds=x,polls=1 launch:plain,adds=x,stream=9 ]");
  ASSERT_THAT(Measured(recording), ElementsAre("[launch of k]", "plain"));
  EXPECT_EQ(recording.counters[0].values.back(), 32);
  EXPECT_EQ(recording.counters[0].group_end_correlation, recording.counters[0].correlation);
}

TEST_F(WaitingKernels, CostOtherKernelsNoneOfTheirTime) {
  const Recording recording =
      RecordReleasing(2, "-k 'regex:waiter|slow' --every-launch",
                      "repeat:2 [" + std::string(kPair) + "] launch:slow,us=1500000");
  EXPECT_THAT(Measured(recording), ElementsAre("slow"));
  EXPECT_THAT(recording.losses, Contains(Pair("skipped_waiting_kernels", 2)));
}

TEST_F(WaitingKernels, AreToldFromALongQueueThatMoves) {
  EXPECT_THAT(
      Measured(RecordReleasing(0, "-k k", "repeat:45 [ launch:queued,us=100000 ] launch:k")),
      ElementsAre("k"));
}

TEST_F(WaitingKernels, DoNotHoldUpTheReleaseOfTheCounters) {
  const Outcome outcome =
      Run("fake_program_linked 'record:-q -o t.klt -k k' launch:k "
          "launch:waiter,stream=8,us=40000000 stop launch:setter,releases=1 released");
  EXPECT_THAT(outcome.out, HasSubstr("released 1"));
}

TEST_F(WaitingKernels, StayOutOfAStepsPasses) {
  const Recording recording = RecordReleasing(
      12, "--step s",
      "repeat:12 [ push:s launch:before" + std::string(kPair) + "launch:after pop ]");
  EXPECT_THAT(Measured(recording), ElementsAre("before", "after"));
  EXPECT_THAT(recording.notices, NamesTheWaiter());
}

TEST_F(WaitingKernels, MayOutlastARange) {
  const Recording recording = RecordReleasing(
      6, "--replay-mode range --range r",
      "repeat:6 [ push:r launch:waiter,stream=8,us=20000000 pop launch:setter,releases=1 ]");
  EXPECT_THAT(recording.notices, Contains(Pair("kernels_left_out", HasSubstr("r was skipped"))));
}

TEST_F(WaitingKernels, GetNoPassInApplicationReplay) {
  Run("mkdir passes");
  Recording recording;
  for (const std::string run : {"0", "1", "last"}) {
    recording = RecordReleasing(1, "--replay-mode application -k 'regex:waiter|after'",
                                kPair + std::string("launch:after"),
                                "KERNELIGHT_PASS_FOLDER=$PWD/passes KERNELIGHT_PASS_RUN=" + run);
  }
  EXPECT_THAT(Measured(recording), ElementsAre("after"));
  EXPECT_THAT(recording.notices, NamesTheWaiter());
}

}  // namespace
}  // namespace klt::test
