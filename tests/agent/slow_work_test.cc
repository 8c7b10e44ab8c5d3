// GPU work that is slow or hung: it keeps its times, and holds no finished work back.
#include <set>

#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;
using testing::SizeIs;

using SlowWork = AgentTest;
using Hang = AgentTest;

constexpr const char* kHung = " launch:_Z4hungv,us=9000000000 ";

TEST_F(SlowWork, KeepsItsTimesAndThoseOfItsQueueByDefault) {
  const Recording recording =
      Record("", "launch:first launch:slow,us=11500000 repeat:70 [ launch:queued copy:h2d ] sync");
  ASSERT_THAT(TimedKernels(recording), SizeIs(72));
  EXPECT_THAT(recording.kernels, SizeIs(72));
  EXPECT_THAT(recording.transfers, SizeIs(70));
  EXPECT_THAT(recording.losses, IsEmpty());
  EXPECT_THAT(recording.notices, IsEmpty());
  EXPECT_EQ(recording.interim_notice, "");
}

TEST_F(SlowWork, KeepsItsTimesPastTheTimeoutIfTheProgramWaitsForIt) {
  const Recording recording = Record(
      "--flush-timeout 100ms", "launch:slow,us=2500000 repeat:9000 [ launch:queued,us=0 ] sync");
  EXPECT_THAT(TimedKernels(recording), SizeIs(9001));
}

TEST_F(SlowWork, KeepsItsTimesWhileOtherStreamsGoOn) {
  const Recording recording = Record(
      "",
      "launch:slow,us=3000000 repeat:30 [ repeat:1000 [ launch:k,stream=8,us=0 ] sleep:90 ] sync");
  EXPECT_THAT(TimedKernels(recording), SizeIs(30'001));
}

// Each buffer is looked into many times, and has more finished records each time.
TEST_F(SlowWork, GivesEachRecordExactlyOnce) {
  for (const char* options : {"", "--duration 60", "--trace cuda-all"}) {
    SCOPED_TRACE(options);
    const Recording recording =
        Record(std::string("--cuda-memory-usage ") + options,
               "init threads:3 [ repeat:200 [ launch:k,us=3500 memset:8,stream=8 ] ] "
               "launch:slow,us=400000 malloc sync");
    std::set<uint64_t> correlations;
    for (const KernelEvent& kernel : recording.kernels)
      correlations.insert(kernel.work.correlation);
    EXPECT_THAT(correlations, SizeIs(601));
    EXPECT_THAT(TimedKernels(recording), SizeIs(601));
    EXPECT_THAT(recording.transfers, SizeIs(600));
    EXPECT_THAT(recording.calls, SizeIs(601 + 600 + 2));
    EXPECT_THAT(recording.losses, IsEmpty());
  }
}

TEST_F(SlowWork, IsWaitedForAtStopForAsLongAsItMoves) {
  EXPECT_THAT(Run("fake_program_linked 'record:-o t.klt' repeat:4 [ launch:k,us=2800000 ] stop"),
              FieldsAre(0, "record 0\nstop 0\n", ""));
  EXPECT_THAT(TimedKernels(Load()), SizeIs(4));
}

// The graph's records take 100 MiB, and all come back at once.
TEST_F(SlowWork, IsNotTakenForASlowDiskWhenItEnds) {
  const Recording recording =
      Record("--trace gpu",
             "launch:slow,us=4000000 capture [ repeat:1000 [ launch:k,us=0 ] ] "
             "repeat:450 [ graph ] sync");
  EXPECT_EQ(recording.kernels.size(), 450'001);
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(Hang, AndAKillKeepTheFinishedWorkAndNameTheKernel) {
  const Outcome outcome =
      RunUntil(Preloaded("", std::string("launch:done copy:h2d memset:4") + kHung +
                                 "launch:queued await:go kill:9"),
               [](const Recording& so_far) {
                 return so_far.calls.size() == 5 && !so_far.interim_notice.empty();
               });
  EXPECT_EQ(outcome.status, 137);
  const Recording recording = Load();
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("done"));
  EXPECT_THAT(TimedKernels(recording), SizeIs(1));
  EXPECT_THAT(recording.transfers, SizeIs(2));
  EXPECT_THAT(recording.calls, SizeIs(5));
  EXPECT_THAT(recording.interim_notice, HasSubstr("at least 2 of"));
  EXPECT_THAT(recording.interim_notice, HasSubstr("kernel was 'hung'"));
}

TEST_F(Hang, OfACopyIsNotTakenForAKernel) {
  const Outcome outcome = RunUntil(
      Preloaded("", "launch:done copy:h2d,us=9000000000 repeat:3 [ copy:d2h ] await:go kill:9"),
      [](const Recording& so_far) { return !so_far.interim_notice.empty(); });
  EXPECT_EQ(outcome.status, 137);
  EXPECT_THAT(Load().interim_notice, testing::Not(HasSubstr("kernel")));
}

constexpr const char* kBusyBeside =
    "repeat:100000 [ repeat:100 [ launch:k,stream=8,us=0 ] sleep:10 ]";

TEST_F(Hang, BesideAProgramThatGoesOnIsGivenUpAfterTheTimeout) {
  const Outcome outcome = RunUntil(
      Preloaded("--flush-timeout 300ms",
                std::string("background [ await:go kill:9 ] launch:done") + kHung + kBusyBeside),
      [](const Recording& so_far) { return so_far.kernels.size() > 30'000; });
  EXPECT_THAT(outcome, FieldsAre(137, "", HasSubstr("kernel was 'hung'")));
  const Recording recording = Load();
  EXPECT_EQ(std::ranges::count(NamesOf(recording.kernels), "done"), 1);
  EXPECT_THAT(recording.losses, ElementsAre(Pair("unfinished_records", 1)));
  EXPECT_THAT(recording.notices, ElementsAre(Pair("work_overdue", HasSubstr("--flush-timeout"))));
  EXPECT_EQ(recording.interim_notice, "");
}

TEST_F(Hang, IsNeverGivenUpWithoutATimeout) {
  const std::string steps = "background [ sleep:4000 await:go _exit:0 ] launch:done";
  EXPECT_THAT(RunUntil(Preloaded("--flush-timeout 0", steps + kHung + kBusyBeside),
                       [](const Recording& so_far) { return !so_far.kernels.empty(); }),
              FieldsAre(0, "", ""));
  EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("done"));
}

TEST_F(Hang, AtExitCountsOnlyTheUnfinishedWork) {
  const Recording recording =
      Record("", std::string("launch:done") + kHung + "launch:queued launch:beside,stream=8");
  EXPECT_THAT(recording.kernels, SizeIs(4));
  EXPECT_THAT(TimedKernels(recording), ElementsAre("done", "beside"));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("unfinished_records", 2)));
  EXPECT_EQ(recording.interim_notice, "");
}

TEST_F(SlowWork, InALongQueueIsWrittenAsItEnds) {
  const Outcome outcome =
      RunUntil(Preloaded("", "repeat:1000 [ launch:k,us=100000 ] await:go kill:9"),
               [](const Recording& so_far) { return !so_far.kernels.empty(); });
  EXPECT_EQ(outcome.status, 137);
  EXPECT_THAT(Load().losses, IsEmpty());
}

}  // namespace
}  // namespace klt::test
