#include <set>

#include "cupti_agent/threads/state_track.h"
#include "proto/slice_kinds.h"
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

using ThreadStates = AgentTest;

constexpr int64_t kMs = 1'000'000;

TEST(StateTrack, JoinsEqualSamplesAndLeavesMissedOnesUnknown) {
  agent::StateTrack track(slice::kThreadState, 1);
  std::vector<agent::StateSlice> ended;
  for (const auto& [ms, state] : {std::pair{2, "a"}, {4, "a"}, {6, "b"}, {8, "b"}, {100, "b"}}) {
    track.Add({state}, ms * kMs, 2 * kMs, ended);
  }
  track.End(ended);
  const auto is = [](int from_ms, int to_ms, const char* state) {
    return FieldsAre(_, FieldsAre(from_ms * kMs, to_ms * kMs), FieldsAre(state, _, _));
  };
  EXPECT_THAT(ended, ElementsAre(is(2, 5, "a"), is(5, 9, "b"), is(99, 100, "b")));
}

TEST_F(ThreadStates, OfANativeProgramCoverEachThreadThatCallsCuda) {
  const auto has_both_asleep = [](const Recording& recording) {
    std::set<uint32_t> threads;
    for (const SliceEvent& each : recording.slices) {
      if (each.name == slice::kBlocked) threads.insert(each.track.thread);
    }
    threads.erase(recording.process.pid());
    return threads.size() == 2;
  };
  // A slice is written when it ends, so the threads do not only sleep.
  const std::string thread =
      "background [ repeat:100000 [ sleep:5 repeat:500 [ launch:a,us=0 ] ] ] ";
  const std::string command = Preloaded("", "init " + thread + thread + "await:go");
  EXPECT_EQ(RunUntil(command, has_both_asleep).status, 0);
}

TEST_F(ThreadStates, AreNotTakenOutsideWindowsOrIfToldSo) {
  EXPECT_THAT(Record("--cpu-sampling none", "launch:a sleep:30").slices, IsEmpty());
  const Recording recording = Record("--capture-range cudaProfilerApi",
                                     "launch:a sleep:50 profiler:start launch:b sleep:30");
  for (const SliceEvent& each : recording.slices) {
    EXPECT_GT(each.time.start_ns, recording.spans.at(0).time.end_ns + 40 * kMs);
  }
}

TEST_F(AgentTest, TheSamplerOpensNothingAmongTheProgramsDescriptors) {
  const Outcome outcome =
      Run(Preloaded("", "launch:k sleep:100 launch:k 'shell:ls -l /proc/$PPID/fd/'"));
  EXPECT_THAT(outcome.out, testing::HasSubstr("t.klt"));
  EXPECT_THAT(outcome.out, testing::Not(testing::HasSubstr("/stat")));
}

}  // namespace
}  // namespace klt::test
