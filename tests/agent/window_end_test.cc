// A capture window is in the file when the call that closes it returns.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::Each;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

using WindowEnd = AgentTest;

constexpr const char* kRepeat = " -f --capture-range-end repeat";

// No window waits for its own work, and the last has some that runs for a while.
TEST_F(WindowEnd, SurvivesAKillRightAfterEachKindOfCall) {
  struct Kind {
    std::string options, begin, end;
  };
  for (const auto& [options, begin, end] :
       {Kind{"-c cudaProfilerApi", "profiler:start", "profiler:stop"},
        Kind{"-c cudaProfilerApi -t cuda-all,nvtx", "profiler:start", "profiler:stop"},
        Kind{"-p step", "push:step", "pop"},
        Kind{"-p step --flush-timeout 0", "start:step", "end"}}) {
    SCOPED_TRACE(options);
    const std::string work = " push:inner repeat:30 [ launch:k ] copy:d2h pop ";
    const std::string steps = "init repeat:2 [ " + begin + work + end + " launch:between ] " +
                              begin + work + "launch:k,us=700000 " + end + " kill:9";
    EXPECT_EQ(Run(Preloaded(options + kRepeat, steps)).status, 137);
    const Recording recording = Load();
    EXPECT_THAT(TimedKernels(recording), testing::AllOf(SizeIs(91), Each("k")));
    EXPECT_THAT(recording.transfers, SizeIs(3));
    EXPECT_EQ(std::ranges::count(NamesOf(recording.calls), "cudaLaunchKernel"), 91);
    EXPECT_EQ(std::ranges::count(NamesOf(recording.ranges), "inner"), 3);
    EXPECT_EQ(recording.interim_notice, "");
  }
}

// A call that waited for itself, or for work from outside, would outlast the other thread's kill.
TEST_F(WindowEnd, WaitsOnlyForTheWorkOfTheWindow) {
  const Outcome outcome = Run(Preloaded(
      std::string("-c cudaProfilerApi -t cuda-all") + kRepeat,
      "profiler:start launch:a profiler:stop background [ sleep:4500 kill:9 ] "
      "launch:outside,us=9000000000,stream=8 profiler:start launch:b profiler:stop _exit:0"));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("a", "b"));
}

// At 5 seconds for each window, the other thread would kill it.
TEST_F(WindowEnd, GivesUpOnKernelsThatWaitForTheProgram) {
  const Outcome outcome =
      Run(Preloaded(std::string("-p step") + kRepeat,
                    "background [ sleep:30000 kill:9 ] repeat:40 [ push:step launch:k,us=0 "
                    "launch:waiter,us=9000000000,stream=8 pop ] _exit:0"));
  EXPECT_THAT(outcome, FieldsAre(0, "", ""));
  EXPECT_THAT(TimedKernels(Load()), ElementsAre("k"));
  EXPECT_THAT(Load().interim_notice, HasSubstr("kernel was 'waiter'"));
}

TEST_F(WindowEnd, StillTimesTheWorkThatItGaveUpOn) {
  const Recording recording = Record(
      "-p step", "push:step launch:a launch:slow,us=10500000 launch:b pop launch:after sync");
  EXPECT_THAT(TimedKernels(recording), ElementsAre("a", "slow", "b"));
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(WindowEnd, KillsOnlyOnceSlowWorkHasItsTimes) {
  const Outcome outcome =
      Run(Preloaded("-p step --kill sigkill", "push:step launch:slow,us=10500000 pop sleep:60000"));
  EXPECT_EQ(outcome.status, 137);
  EXPECT_THAT(TimedKernels(Load()), ElementsAre("slow"));
}

TEST_F(WindowEnd, KillsInSpiteOfAnEndlessKernelAndKeepsTheWorkBesideIt) {
  const Outcome outcome =
      Run(Preloaded("-p step --kill sigkill",
                    "push:step launch:endless,us=9000000000,stream=8 launch:k pop sleep:60000"));
  EXPECT_THAT(outcome, FieldsAre(137, "", HasSubstr("kernel was 'endless'")));
  EXPECT_THAT(TimedKernels(Load()), ElementsAre("k"));
}

TEST_F(WindowEnd, AndAnyOtherEndHasTheSamplesOfTheLastWork) {
  const std::string options = "-f --sample-counters --sample-interval 1ms";
  const std::string work = " launch:k,us=900000 ";
  for (const std::string& command :
       {Preloaded(options + " -p step", "push:step" + work + "pop kill:9"),
        Preloaded(options, work),
        "fake_program_linked 'record:-o t.klt " + options + "'" + work + "stop"}) {
    SCOPED_TRACE(command);
    Run("rm -f t.klt; " + command);
    const Recording recording = Load();
    ASSERT_THAT(TimedKernels(recording), SizeIs(1));
    int64_t sampled_until_ns = 0;
    for (const DeviceSamples& block : recording.samples) {
      int64_t end_ns = block.samples.start_ns;
      for (const int64_t duration_ns : block.samples.durations_ns) end_ns += duration_ns;
      sampled_until_ns = std::max(sampled_until_ns, end_ns);
    }
    EXPECT_GE(sampled_until_ns, recording.kernels[0].work.time.end_ns);
  }
}

TEST_F(WindowEnd, WaitsForAStalledDiskOnlyOnce) {
  const Outcome outcome =
      Run("mkfifo t.klt; exec 3<>t.klt; dd if=/dev/zero of=t.klt bs=4096 oflag=nonblock\n" +
          Preloaded("-p step --capture-range-end repeat",
                    "background [ sleep:30000 kill:9 ] repeat:100 [ push:step launch:k pop ] "
                    "_exit:0"));
  EXPECT_THAT(outcome, FieldsAre(0, "", _));
}

TEST_F(WindowEnd, LetsAnotherThreadStopTheRecordingMeanwhile) {
  const Outcome outcome =
      Run("fake_program_linked 'record:-q -o t.klt -p step' background [ push:step "
          "launch:k,us=1000000 touch:closing pop touch:closed ] await:closing sleep:100 stop "
          "await:closed");
  EXPECT_THAT(outcome, FieldsAre(0, "record 0\nstop 0\n", ""));
  EXPECT_THAT(TimedKernels(Load()), ElementsAre("k"));
}

}  // namespace
}  // namespace klt::test
