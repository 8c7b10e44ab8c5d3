// What takes more than counter passes: the full set, cold caches and later launches.
#include <cmath>

#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

constexpr auto kSampled = InstructionMethod::kSampled;
constexpr auto kCounted = InstructionMethod::kCounted;

class FullSet : public AgentTest {
 protected:
  // Whatever is collected, each launch must leave its mark once, and be in the trace once.
  Recording RecordLaunches(const std::string& options, int launches,
                           const std::string& environment = "") {
    const std::string count = std::to_string(launches);
    const Outcome outcome =
        Run(Preloaded("-f " + options, "repeat:" + count + " [ launch:k,us=50,grid=2 ] sync runs",
                      "FAKE_CUPTI_PROMPT_HOST=1 " + environment));
    EXPECT_EQ(outcome.out, "runs " + count + "\n") << outcome.err;
    Recording recording = Load();
    EXPECT_EQ(NamesOf(recording.kernels), std::vector<std::string>(launches, "k"));
    return recording;
  }
};

// Each collector's method, and the launch that stood in for it.
std::vector<std::pair<InstructionMethod, uint64_t>> Sources(const Recording& recording) {
  std::vector<std::pair<InstructionMethod, uint64_t>> sources;
  for (const auto& [correlation, function] : recording.instructions) {
    EXPECT_EQ(correlation, recording.counters.at(0).correlation);
    if (!function.offsets.empty())
      sources.emplace_back(function.method, function.stand_in_correlation);
  }
  return sources;
}

TEST_F(FullSet, GetsEverythingFromOneLaunchAndHidesItsOwnWork) {
  const Recording recording = RecordLaunches("--set full --section PmSampling", 1);
  EXPECT_THAT(recording.notices, IsEmpty());
  EXPECT_EQ(recording.kernels.at(0).work.time.duration_ns(), 50'000);
  EXPECT_THAT(NamesOf(recording.calls), ElementsAre("cudaLaunchKernel", "cudaDeviceSynchronize"));
  const CountersEvent& counters = recording.counters.at(0);
  EXPECT_TRUE(counters.ran_apart);
  EXPECT_EQ(counters.cache, CacheState::kWarm);
  EXPECT_THAT(counters.samples.durations_ns, testing::Not(IsEmpty()));
  EXPECT_THAT(Sources(recording), ElementsAre(Pair(kSampled, 0), Pair(kCounted, 0)));
  const InstructionValues& stalls = recording.instructions.begin()->second;
  EXPECT_EQ(stalls.function, "k");
  EXPECT_THAT(stalls.offsets, ElementsAre(16));
  EXPECT_THAT(stalls.values, ElementsAre(7));
  EXPECT_THAT(recording.cubins, ElementsAre(Pair(stalls.cubin_id, "fake cubin")));
  EXPECT_EQ(recording.instructions.rbegin()->second.cubin_id, stalls.cubin_id);
}

TEST_F(FullSet, TakesOnlyWhatASectionOrADerivedNameNeeds) {
  EXPECT_THAT(Sources(RecordLaunches("--section InstructionStats", 1)),
              ElementsAre(Pair(kCounted, 0)));
  EXPECT_THAT(Sources(RecordLaunches("--metrics smsp__pcsamp_sample_count", 1)),
              ElementsAre(Pair(kSampled, 0)));
  const Recording loads =
      RecordLaunches("--metrics sass__inst_executed_global_loads,launch__grid_size", 1);
  EXPECT_THAT(loads.notices, IsEmpty());
  EXPECT_EQ(loads.counters.at(0).metrics.back().name, "smsp__sass_inst_executed_op_global_ld.sum");
}

TEST_F(FullSet, FlushesCachesOnRequestAndLeavesNoTraceOfIt) {
  const Recording recording = RecordLaunches("--cache-control all --cuda-memory-usage", 2);
  EXPECT_EQ(recording.counters.at(0).cache, CacheState::kCold);
  EXPECT_EQ(TimedKernels(recording).size(), 2);
  for (const auto& chunk : recording.trace->chunk()) EXPECT_THAT(chunk.allocations(), IsEmpty());
}

TEST_F(FullSet, GoesOnWithoutACollectorThatFails) {
  for (const char* function :
       {"cuptiPCSamplingStart", "cuptiSassMetricsFlushData", "cuptiPmSamplingDecodeData"}) {
    const Recording recording = RecordLaunches("--set full --section PmSampling", 1,
                                               std::string("FAKE_CUPTI_FAIL=") + function + ":999");
    EXPECT_THAT(recording.notices, ElementsAre(Pair("part_of_set_missing", HasSubstr(function))));
    EXPECT_EQ(recording.counters.size(), 1);
  }
}

TEST_F(FullSet, GivesNoSamplesOverTimeAfterAnOverflow) {
  const Recording recording =
      RecordLaunches("--section PmSampling", 1, "FAKE_CUPTI_SAMPLE_BYTES=100000000");
  EXPECT_THAT(recording.notices, ElementsAre(Pair("part_of_set_missing", HasSubstr("buffer"))));
  EXPECT_THAT(recording.counters.at(0).samples.durations_ns, IsEmpty());
}

TEST_F(FullSet, TakesOnePassFromEachLaterLaunch) {
  const Recording recording = RecordLaunches("--replay-mode launches --set basic", 14);
  const CountersEvent& counters = recording.counters.at(0);
  EXPECT_EQ(counters.launch, 0);
  EXPECT_EQ(counters.values.front(), 50'000);
  EXPECT_EQ(TimedKernels(recording).size(), 14 - counters.passes);
  EXPECT_THAT(recording.kernels,
              Each(testing::Field(&KernelEvent::shape,
                                  testing::Field(&LaunchShape::grid, ElementsAre(2, 1, 1)))));

  const Recording two = Record("--replay-mode launches", "repeat:14 [ launch:a launch:b,us=20 ]");
  EXPECT_EQ(two.counters.at(0).values.front(), 10'000);
  EXPECT_EQ(two.counters.at(1).values.front(), 20'000);

  const Recording cut = RecordLaunches("--replay-mode launches --set full", 3);
  EXPECT_THAT(cut.notices, ElementsAre(Pair("part_of_set_missing", HasSubstr("counters of: k."))));
  EXPECT_TRUE(std::isnan(cut.counters.at(0).values.at(0)));
  EXPECT_THAT(Sources(cut), ElementsAre(Pair(kSampled, _), Pair(kCounted, _)));

  const Recording partial = RecordLaunches("--replay-mode launches --set basic", 4);
  EXPECT_EQ(partial.counters.at(0).passes, 3);
  EXPECT_EQ(partial.counters.at(0).missing_passes, counters.passes - 3);
}

}  // namespace
}  // namespace klt::test
