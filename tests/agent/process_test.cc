// The agent as a guest in a process: exits, forks, slow disks, and the C API.
#include "common/run/trace_paths.h"
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;

using Process = AgentTest;
using LinkedApi = AgentTest;

TEST_F(Process, ThatNeverUsesCudaWritesNothing) {
  EXPECT_THAT(Run(Preloaded("", "print:hello; ls")), FieldsAre(0, "hello\n", ""));
}

TEST_F(Process, FindsCuptiByFolderOrOnTheLibraryPath) {
  EXPECT_EQ(Record("", "launch:k", "KERNELIGHT_CUPTI=$BUILD/tests/fake").kernels.size(), 1);
  EXPECT_EQ(Record("", "launch:k", "KERNELIGHT_CUPTI=").kernels.size(), 1);
}

TEST_F(Process, ExitsWhileOtherThreadsLaunch) {
  for (const char* options : {"", "--every-launch"}) {
    const Recording recording =
        Record(options,
               "repeat:3 [ background [ launch:k touch:busy "
               "repeat:1000000 [ push:r launch:k sync pop ] ] ] await:busy");
    EXPECT_THAT(recording.kernels, testing::Not(IsEmpty())) << options;
    Run("rm busy");
  }
}

// The pipe is full before the agent opens it, and is read only once the program's work is done.
TEST_F(Process, NeverWaitsForAStalledOutputAndCountsWhatItDrops) {
  constexpr size_t kLaunches = 300'000;  // More than the agent keeps in memory.
  const Outcome outcome = Run(
      "mkfifo t.klt; exec 3<>t.klt; dd if=/dev/zero of=t.klt bs=4096 oflag=nonblock 2>/dev/null\n" +
      Preloaded("", "repeat:" + std::to_string(kLaunches) + " [ launch:k,us=0 ] touch:done") +
      " 3>&- &\n"
      "fake_program await:done 3>&- || exit\n"
      "exec 4<t.klt 3>&-; cat <&4 >drained; wait $!");
  EXPECT_THAT(outcome, FieldsAre(0, "", HasSubstr("the disk did not keep up")));
  const std::string drained = box.Read("drained");
  const Recording recording = DecodeRecording(drained.substr(drained.find_first_not_of('\0')));
  EXPECT_EQ(recording.kernels.size() + recording.calls.size() +
                recording.losses.at("backlog_dropped_records"),
            2 * kLaunches);
  EXPECT_TRUE(recording.complete);
}

// The fake CUPTI aborts if the child calls it.
TEST_F(Process, ForkedAfterCudaStartedStaysOutOfTheTrace) {
  const Outcome outcome =
      Run(Preloaded("--set basic", "launch:a fork [ push:child pop exit:4 ] launch:b; ls"));
  EXPECT_THAT(outcome, FieldsAre(0, "child 4\nt.klt\n", ""));
  const Recording recording = Load();
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("a", "b"));
  EXPECT_THAT(recording.ranges, IsEmpty());
}

TEST_F(Process, ChildrenWritePartsOfTheirOwn) {
  for (const char* steps : {"mark:m fork [ launch:child ] launch:parent",
                            "launch:parent 'shell:fake_program launch:child'"}) {
    SCOPED_TRACE(steps);
    const Recording parent = Record("", steps);
    EXPECT_THAT(NamesOf(parent.kernels), ElementsAre("parent"));
    const std::vector<PartFile> parts = FindParts(box / "t.klt");
    ASSERT_EQ(parts.size(), 1);
    const Recording child = DecodeRecording(ReadFile(parts[0].path));
    EXPECT_THAT(NamesOf(child.kernels), ElementsAre("child"));
    EXPECT_EQ(child.trace->chunk(0).run_id(), parent.trace->chunk(0).run_id());
  }
}

TEST_F(Process, RanksThatAShellStartsTogetherShareOneTrace) {
  for (int round = 0; round < 10; ++round) {
    const std::string shell = round % 2 == 0 ? "bash" : "sh";
    const Outcome outcome =
        Run("KERNELIGHT_OPTIONS='-q -f -o t.klt' LD_PRELOAD=$AGENT " + shell +
            " -c 'for rank in 0 1 2 3 4 5 6 7; do fake_program launch:k & done; wait'");
    ASSERT_THAT(outcome, FieldsAre(0, "", "")) << shell;
    const std::vector<PartFile> parts = FindParts(box / "t.klt");
    EXPECT_EQ(parts.size(), 7);
    EXPECT_THAT(parts, testing::Each(FieldsAre(_, Load().trace->chunk(0).run_id())));
  }
}

TEST_F(Process, UnderTheLauncherWritesAPartAndLeavesTheVerdictToIt) {
  const Outcome outcome = Run(Preloaded(
      "-k other", "launch:k", "KERNELIGHT_LAUNCHER_OUTPUT=$PWD/joined.klt KERNELIGHT_RUN=2a"));
  EXPECT_THAT(outcome, FieldsAre(0, "", ""));
  const std::vector<PartFile> parts = FindParts(box / "joined.klt");
  ASSERT_THAT(parts, ElementsAre(FieldsAre(_, 0x2a)));
  EXPECT_TRUE(DecodeRecording(ReadFile(parts[0].path)).notices.contains("no_kernel_matched"));
}

TEST_F(Process, GetsOnlyOurSymbolsAndNoLibrariesButGlibcs) {
  const std::string symbols =
      Run("nm -D --defined-only --format=just-symbols $AGENT | grep -v ^kernelight_package_").out;
  EXPECT_THAT(SplitList(symbols, "\n"),
              testing::UnorderedElementsAre(
                  "InitializeInjection", "InitializeInjectionNvtx2",
                  "InitializeInjectionNvtxExtension", "kernelight_last_error", "kernelight_start",
                  "kernelight_step_begin", "kernelight_step_end", "kernelight_stop"));
  const std::string needed =
      Run(R"(readelf -d $AGENT | sed -n 's/.*(NEEDED).*\[\(.*\)]/\1/p')").out;
  EXPECT_THAT(needed,
              MatchesRegex("((lib(c|m|dl|rt|pthread)|ld-linux[-a-z0-9]*)\\.so\\.[0-9]\n)+"));
  EXPECT_THAT(Run("readelf -d $AGENT").out, HasSubstr("NODELETE"));
}

TEST_F(LinkedApi, RecordsOnlyBetweenStartAndStop) {
  const Outcome outcome =
      Run("fake_program_linked push:around launch:before mark:before 'record:--set basic -o t.klt' "
          "launch:inside pop stop launch:after mark:after");
  EXPECT_THAT(outcome, FieldsAre(0, "record 0\nstop 0\n", _));
  const Recording recording = Load();
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("inside"));
  EXPECT_THAT(NamesOf(recording.ranges), ElementsAre("around"));
  EXPECT_EQ(recording.counters.size(), 1);
}

// Enough ranges to fill many of the log's blocks, both while nothing reads it and while recording.
TEST_F(LinkedApi, FollowsOpenRangesThroughMuchNvtxBeforeItStarts) {
  const std::string long_name(100'000, 'x');
  const Outcome outcome =
      Run("fake_program_linked push:outer repeat:20000 [ push:before pop ] pop push:around "
          "repeat:20000 [ push:before pop ] 'record:-o t.klt' push:" +
          long_name + " threads:3 [ repeat:20000 [ push:a push:b pop pop ] ] pop stop");
  EXPECT_THAT(outcome, FieldsAre(0, _, ""));
  const Recording recording = Load();
  std::map<std::string_view, int> counts;
  for (const RangeEvent& range : recording.ranges) ++counts[range.name];
  EXPECT_THAT(counts,
              ElementsAre(FieldsAre("a", 60000), FieldsAre("b", 60000), FieldsAre(long_name, 1)));
  EXPECT_THAT(NamesOf(recording.open_ranges), ElementsAre("around"));
}

TEST_F(LinkedApi, GivesEachOfManyRecordingsItsOwnLaunch) {
  constexpr int kCycles = 300;
  const Outcome outcome = Run("fake_program_linked repeat:" + std::to_string(kCycles) +
                              " [ record: launch:k stop launch:between ]");
  EXPECT_THAT(outcome, FieldsAre(0, _, ""));
  for (int cycle = 1; cycle <= kCycles; ++cycle) {
    const Recording recording = Load("report" + std::to_string(cycle) + ".klt");
    ASSERT_THAT(NamesOf(recording.kernels), ElementsAre("k"));
    EXPECT_EQ(recording.kernels[0].work.correlation, 2 * cycle - 1);
  }
}

// The fake refuses a second profiler on a device.
TEST_F(LinkedApi, GivesTheCountersBackAtStop) {
  EXPECT_THAT(Run("fake_program_linked 'record:-q --set basic' launch:k stop 'record:-q --set "
                  "basic' launch:new stop"),
              FieldsAre(0, _, ""));
  EXPECT_EQ(Load("report2.klt").counters.size(), 1);
}

TEST_F(LinkedApi, StopsWhileOtherThreadsLaunch) {
  const Outcome outcome =
      Run("fake_program_linked repeat:3 [ background [ repeat:100000000 [ launch:other sync ] ] ] "
          "repeat:5 [ 'record:-q -f -k k --replay-mode launches -o t.klt' repeat:12 [ launch:k ] "
          "stop ]");
  EXPECT_THAT(outcome, FieldsAre(0, MatchesRegex("(record 0\nstop 0\n){5}"), ""));
  EXPECT_EQ(Load().counters.size(), 1);
}

TEST_F(LinkedApi, EndsAtExitIfNeverStopped) {
  EXPECT_EQ(Run("fake_program_linked 'record:-o t.klt' launch:k exit:3").status, 3);
  EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("k"));
  EXPECT_TRUE(Load().complete);
}

TEST_F(LinkedApi, ReturnsAStatusAndAMessageForEachMistake) {
  box.Write("taken.klt", "precious");
  const Outcome outcome =
      Run("fake_program_linked stop record:--bogus 'record:-o taken.klt' record: record: "
          "fork [ record: ] stop");
  EXPECT_THAT(outcome, FieldsAre(0,
                                 MatchesRegex("stop 3 no recording.*\n"
                                              "record 1 unknown option.*\n"
                                              "record 4 taken.klt exists.*\n"
                                              "record 0\n"
                                              "record 2 this process is being recorded.*\n"
                                              "record 5 this process was forked.*\n"
                                              "child 0\n"
                                              "stop 0\n"),
                                 ""));
  EXPECT_EQ(box.Read("taken.klt"), "precious");
}

TEST_F(LinkedApi, LeavesNoFileWhenCuptiIsTaken) {
  EXPECT_THAT(Run("FAKE_CUPTI_HOLDER=Kineto fake_program_linked record: launch:k && ls"),
              FieldsAre(0, MatchesRegex("record 5 another profiler[^\n]*\n"), ""));
}

TEST_F(LinkedApi, YieldsToARecordingOfTheWholeProcess) {
  const Outcome outcome =
      Run("LD_PRELOAD=$AGENT KERNELIGHT_OPTIONS='-q -o t.klt' "
          "fake_program_linked launch:a record: stop launch:b");
  EXPECT_THAT(outcome, FieldsAre(0, MatchesRegex("record 2 .*\nstop 3 .*"), ""));
  EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("a", "b"));
}

}  // namespace
}  // namespace klt::test
