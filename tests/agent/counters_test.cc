// Which launches are replayed, and what a replay leaves in the trace.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::Contains;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;
using testing::Pair;

using Counters = AgentTest;

// The places of the launches that have counters.
std::vector<uint64_t> Replayed(const Recording& recording) {
  std::vector<uint64_t> launches;
  launches.reserve(recording.counters.size());
  for (const CountersEvent& counters : recording.counters) launches.push_back(counters.launch);
  return launches;
}

TEST_F(Counters, AreTakenOncePerNameCodeAndShape) {
  const Recording recording =
      Record("--set basic",
             "repeat:2 [ launch:a launch:b launch:a,grid=2 launch:a,block=64 launch:a,dynamic=8 "
             "launch:a,code=1 launch:a,stream=9 ] sync");
  EXPECT_THAT(Replayed(recording), ElementsAre(0, 1, 2, 3, 4, 5));
  EXPECT_THAT(recording.code_variants, ElementsAre(Pair(recording.calls.at(5).correlation, 1),
                                                   Pair(recording.calls.at(12).correlation, 1)));
  EXPECT_EQ(TimedKernels(recording).size(), 14);
}

TEST_F(Counters, OfOneGpuServeOneProcessAtATime) {
  const auto second_says = [&](const std::string& first, const std::string& second,
                               const std::string& launch = "launch:a") {
    const std::string steps = launch + " 'shell:kernelight record -f -o second.klt " + second +
                              " -- fake_program " + (second.ends_with('1') ? "device:1 " : "") +
                              "launch:b'";
    return Run("FAKE_CUDA_DEVICES=2 FAKE_CUDA_MACHINE=$$ kernelight record -f -o first.klt " +
               first + " -- fake_program " + steps)
        .err;
  };
  const auto is_refused = testing::HasSubstr("counters in another process");
  for (const char* second : {"--set basic", "--sample-counters"}) {
    EXPECT_THAT(second_says("--set basic", second), is_refused) << second;
  }
  EXPECT_THAT(second_says("--set basic", "--set basic", "launch:a device:1 launch:c,prints=1"),
              is_refused);
  const auto has_counters = testing::HasSubstr("replay 1: b");
  EXPECT_THAT(second_says("--set basic", "--devices 1"), has_counters);
  EXPECT_THAT(second_says("-c 1", "--set basic"), has_counters);
  // Until its next launch, a kernel that cannot be replayed needs no counters.
  EXPECT_THAT(second_says("--set basic", "--set basic", "launch:a,prints=1"), has_counters);
}

TEST_F(Counters, FollowNsightComputesOtherFilters) {
  const std::string steps =
      "launch:_Z4fillIiEvv launch:_Z4fillIfEvv repeat:3 [ launch:k launch:k,stream=9 ] device:1 "
      "launch:k";
  const auto replayed = [&](const std::string& options) {
    return Replayed(Record(options, steps, "FAKE_CUDA_DEVICES=2"));
  };
  EXPECT_THAT(replayed("--kernel-name-base demangled -k 'regex:<float>'"), ElementsAre(1));
  EXPECT_THAT(replayed("--kernel-name-base mangled -k regex:Ii"), ElementsAre(0));
  EXPECT_THAT(replayed("--kernel-id ::k:2"), ElementsAre(3));
  EXPECT_THAT(replayed("--kernel-id ':9:regex:^k:1|3'"), ElementsAre(3, 7));
  EXPECT_THAT(replayed("--kernel-id 2:::"), ElementsAre(8));
  EXPECT_THAT(replayed("--devices 1"), ElementsAre(8));
  EXPECT_THAT(replayed("--launch-skip-before-match 3 -k k -c 1"), ElementsAre(3));
}

TEST_F(Counters, FollowTheRangesThatALaunchIsIn) {
  const std::string steps =
      "launch:k0 push:a launch:k1 push:b launch:k2 push:c launch:k3 pop pop pop start:s push:b "
      "launch:k4 pop end domain:d push:a launch:k5";
  const std::vector<std::pair<std::string, std::vector<uint64_t>>> cases = {
      {"--nvtx --nvtx-include a/", {1, 2, 3}},
      {"--nvtx-include a/b", {2, 3}},
      {"--nvtx-include a/*/c --nvtx-include s", {3, 4}},
      {"--nvtx-include a/+/b", {}},
      {"--nvtx-include [b", {4}},
      {"--nvtx-include b]", {2, 4}},
      {"--nvtx-include d@a/", {5}},
      {"--nvtx-include regex:[bc]/ --nvtx-exclude s", {2, 3}},
      {"--nvtx-exclude a/", {0, 4, 5}}};
  for (const auto& [options, launches] : cases) {
    const Outcome outcome = Run(Preloaded("-f " + options, steps));
    EXPECT_EQ(Replayed(Load()), launches) << options;
    EXPECT_EQ(outcome.err.find("inside --nvtx-include") != std::string::npos, launches.empty());
  }
}

TEST_F(Counters, StopAtTheBudgetAndNameWhatIsLeft) {
  const Outcome outcome = Run(Preloaded("--budget 10ms", "launch:a launch:b launch:a launch:c",
                                        "FAKE_CUPTI_REPLAY_US=20000"));
  EXPECT_THAT(outcome.err, testing::HasSubstr("--budget ran out before launches of: b, c."));
  EXPECT_THAT(Replayed(Load()), ElementsAre(0));
  EXPECT_THAT(Load().notices, ElementsAre(Pair("kernels_left_out", _)));
}

TEST_F(Counters, AreTakenAgainWhenAHandleIsReusedForNewCode) {
  const Recording recording =
      Record("--set basic", "repeat:2 [ load:tuned launch:tuned launch:tuned unload ]");
  EXPECT_THAT(Replayed(recording), ElementsAre(0, 2));
  EXPECT_THAT(recording.code_variants, ElementsAre(Pair(_, 1), Pair(_, 1)));
}

TEST_F(Counters, FollowTheFilterSkipAndCount) {
  const std::string steps = "repeat:3 [ launch:_Z4gemmPf launch:_Z9gemm_tailPf launch:relu ]";
  const std::vector<std::pair<std::string, std::vector<uint64_t>>> cases = {
      {"-k gemm", {0}},
      {"-k regex:^gemm", {0, 1}},
      {"-s 2", {2, 3, 4}},
      {"-c 2", {0, 1}},
      {"-k relu -s 1", {5}},
      {"-k relu --every-launch", {2, 5, 8}},
      {"-k regex:gemm --every-launch -s 1 -c 3", {1, 3, 4}}};
  for (const auto& [options, launches] : cases) {
    const Recording recording = Record(options, steps);
    EXPECT_EQ(Replayed(recording), launches) << options;
    EXPECT_EQ(recording.kernels.size(), 9) << options;
  }
}

TEST_F(Counters, CarryValuesUnitsAndHowTheyWereGot) {
  const Recording recording = Record("--metrics smsp__inst_executed.sum,dram__bytes_read.sum",
                                     "malloc launch:k,grid=4,block=64,us=7");
  EXPECT_THAT(
      recording.counters,
      ElementsAre(FieldsAre(recording.kernels.at(0).work.correlation, 0, "k", 0,
                            CounterMethod::kKernelReplay, testing::Gt(0), CacheState::kWarm,
                            ElementsAre(FieldsAre("gpu__time_duration.sum", "ns"),
                                        FieldsAre("smsp__inst_executed.sum", "inst"),
                                        FieldsAre("dram__bytes_read.sum", "byte")),
                            ElementsAre(7000, 256, 256), true, _, _, 0, std::nullopt, 0, 0)));
  EXPECT_EQ(recording.devices.at(0).chip(), "GH100");
}

TEST_F(Counters, MarkTheProfilersTimeInsideTheLaunchCall) {
  const Recording recording = Record("-k replayed", "launch:earlier,us=50000 launch:replayed");
  const CallEvent& call = recording.calls.at(1);
  std::vector<SpanKind> kinds;
  int64_t reached_ns = call.time.start_ns;
  for (const SpanEvent& span : recording.spans) {
    if (span.correlation != call.correlation) continue;
    kinds.push_back(span.kind);
    EXPECT_EQ(span.thread, call.thread);
    EXPECT_GE(span.time.start_ns, reached_ns);
    reached_ns = span.time.end_ns;
  }
  EXPECT_LE(reached_ns, call.time.end_ns);
  EXPECT_THAT(kinds, ElementsAre(SpanKind::kWaitBeforeReplay, SpanKind::kProfilerSetup,
                                 SpanKind::kKernelReplay, SpanKind::kWaitBeforeReplay,
                                 SpanKind::kKernelReplay));
  EXPECT_EQ(recording.kernels.at(0).work.time.duration_ns(), 50'000'000);
  EXPECT_THAT(recording.syncs, IsEmpty()) << "the program itself never synchronised";
}

TEST_F(Counters, ShowProgressUnlessQuiet) {
  const Outcome outcome = Run(Preloaded("--quiet=false --set basic", "launch:_Z4gemmPf"));
  EXPECT_THAT(outcome.err, testing::MatchesRegex("kernelight: replay 1: gemm, [0-9]+ passes\n"
                                                 "kernelight: wrote .*/t.klt. Try: .*"));
  EXPECT_EQ(outcome.out, "");
}

TEST_F(Counters, LeaveCapturesAlone) {
  const Recording recording = Record(
      "--set basic",
      "capture:9 [ launch:node,stream=9 launch:beside ] instantiate graph launch:beside sync");
  EXPECT_THAT(Replayed(recording), ElementsAre(1, 2));
  EXPECT_THAT(NamesOf(recording.kernels),
              testing::UnorderedElementsAre("beside", "beside", "node"));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("skipped_busy_launches", 1)));
}

TEST_F(Counters, SkipKernelsThatWaitForOtherGpus) {
  const Recording recording = Record("--set basic", "launch:_Z23ncclDevKernel_AllReducev launch:k");
  EXPECT_THAT(Replayed(recording), ElementsAre(1));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("skipped_peer_kernels", 1)));
}

// The fake spoils a measurement that any other work falls into.
TEST_F(Counters, HoldOtherThreadsDuringAReplay) {
  const Recording recording =
      Record("-k chosen --every-launch",
             "threads:4 [ repeat:10 [ launch:chosen launch:other copy:h2d memset:4 ] ] sync");
  EXPECT_EQ(recording.counters.size(), 40);
  EXPECT_THAT(recording.losses, IsEmpty());
  EXPECT_EQ(TimedKernels(recording).size(), 80);
}

TEST_F(Counters, AreTakenOnEachDeviceAndAfterAReset) {
  const Recording recording =
      Record("--set basic", "launch:a device:1 launch:a reset launch:b", "FAKE_CUDA_DEVICES=2");
  ASSERT_THAT(Replayed(recording), ElementsAre(0, 1, 2));
  EXPECT_EQ(recording.counters[0].device, 0);
  EXPECT_EQ(recording.counters[2].device, 1);
}

TEST_F(Counters, DoNotCutShortAKernelOnAnotherDevice) {
  const Recording recording =
      Record("-k replayed",
             "launch:replayed device:1 launch:long,us=300000 device:0 launch:replayed,grid=2",
             "FAKE_CUDA_DEVICES=2");
  EXPECT_EQ(TimedKernels(recording).size(), 3);
}

TEST_F(Counters, ReachTheFileWithTheirLaunchBeforeExit) {
  const Outcome outcome = RunUntil(
      Preloaded("--set basic", "launch:k await:go mark:exit"), [](const Recording& so_far) {
        return so_far.kernels.size() == 1 && so_far.counters.size() == 1;
      });
  ASSERT_EQ(outcome.status, 0);
  // A buffer that was still out would hold the exit for all of the agent's patience.
  constexpr int64_t kPatienceAtExitNs = 2'000'000'000;
  const Recording recording = Load();
  const int64_t finished_ns = recording.trace->chunk().rbegin()->clock().monotonic_ns();
  EXPECT_LT(finished_ns - recording.ranges.at(0).time.end_ns, kPatienceAtExitNs);
}

TEST_F(Counters, AreGivenUpWhenReplaysKeepFailing) {
  const Outcome outcome = Run(Preloaded("--every-launch", "repeat:5 [ launch:k ]",
                                        "FAKE_CUPTI_FAIL=cuptiRangeProfilerDecodeData:999"));
  EXPECT_THAT(outcome, FieldsAre(0, _, testing::HasSubstr("several replays failed in a row")));
  const Recording recording = Load();
  EXPECT_THAT(recording.losses, Contains(Pair("failed_replays", 3)));
  ASSERT_EQ(recording.kernels.size(), 5);
  EXPECT_TRUE(IsTimed(recording.kernels[4].work.time));
}

}  // namespace
}  // namespace klt::test
