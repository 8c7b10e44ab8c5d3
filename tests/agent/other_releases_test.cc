// The agent and `doctor` with a CUPTI of another release than the build's or the driver's.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

using OtherReleases = AgentTest;

// CUPTI 12.8 and 13.2, on the driver of CUDA 13.0.
TEST_F(OtherReleases, MeasureRangesInSessions) {
  const std::string steps = "repeat:8 [ push:s launch:a launch:b,grid=2,stream=9 pop ] ";
  // This one is left in the middle of a pass, and must leave no mark.
  const std::string unlike = "push:s launch:a launch:c pop ";
  for (const std::string version : {"26", "130200"}) {
    SCOPED_TRACE(version);
    const Outcome outcome = Run(
        Preloaded("-f --replay-mode range --nvtx-include s/ -c 1 --metrics smsp__inst_executed.sum,"
                  "sm__throughput.avg.pct_of_peak_sustained_elapsed",
                  "init " + steps + unlike + steps + steps,
                  "FAKE_CUPTI_LOG=calls FAKE_CUPTI_VERSION=" + version));
    EXPECT_EQ(outcome.status, 0);
    const Recording recording = Load();
    EXPECT_THAT(recording.notices, IsEmpty());
    ASSERT_EQ(recording.counters.size(), 1);
    EXPECT_EQ(recording.counters[0].missing_passes, 0);
    EXPECT_EQ(recording.counters[0].values.at(1), 96);
    EXPECT_THAT(Run("cat calls; rm calls").out,
                AllOf(HasSubstr("cuptiProfilerPushRange"), Not(HasSubstr("RangeProfilerStart"))));
  }
}

TEST_F(OtherReleases, DoctorFindsASubscriptionThatCuptiRefusesTheAgent) {
  const std::string fault = "FAKE_CUPTI_FAIL=cuptiSubscribe_v2:1 ";
  EXPECT_THAT(Run(Preloaded("", "launch:k", fault)).err, HasSubstr("INVALID_PARAMETER"));
  const Outcome doctor = Run(fault + "kernelight doctor --format csv");
  EXPECT_EQ(doctor.status, 1);
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("tracing,problem,"), HasSubstr("INVALID_PARAMETER")));
}

}  // namespace
}  // namespace klt::test
