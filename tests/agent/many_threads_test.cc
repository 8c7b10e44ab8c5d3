// Threads by the thousand, each of which does little, lose nothing.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::IsEmpty;

using ManyThreads = AgentTest;

TEST_F(ManyThreads, ThatComeAndGoLoseNoRecord) {
  for (const char* options : {"", "--duration 600 --call-stack"}) {
    SCOPED_TRACE(options);
    const Recording recording = Record(
        options, "init repeat:120 [ threads:50 [ push:r launch:k,us=0 copy:h2d,us=0 pop ] ]");
    EXPECT_EQ(TimedKernels(recording).size(), 6000);
    EXPECT_EQ(recording.transfers.size(), 6000);
    EXPECT_EQ(recording.calls.size(), 12'000);
    EXPECT_EQ(recording.ranges.size(), 6000);
    EXPECT_THAT(recording.losses, IsEmpty());
  }
}

TEST_F(ManyThreads, ThatStayDoNotCrowdOutTheRangesOfThoseThatEnd) {
  const Recording recording =
      Record("",
             "mark:first repeat:4200 [ background [ push:stays pop sleep:600000 ] ] sleep:500 "
             "repeat:500 [ threads:1 [ push:ends pop ] ]");
  EXPECT_EQ(std::ranges::count(NamesOf(recording.ranges), "ends"), 500);
  EXPECT_THAT(recording.losses, IsEmpty());
}

}  // namespace
}  // namespace klt::test
