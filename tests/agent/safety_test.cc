// The program is never harmed and the trace never lost: endings, hangs, bad disks, other profilers,
// and other releases of CUPTI.
#include <csignal>
#include <set>

#include "common/run/trace_paths.h"
#include "proto/notices.h"
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::MatchesRegex;
using testing::Pair;
using testing::SizeIs;

using Ending = AgentTest;
using Guest = AgentTest;
using Disk = AgentTest;
using Memory = AgentTest;
using Sharing = AgentTest;
using OtherCupti = AgentTest;

bool HasKernels(const Recording& so_far) { return !so_far.kernels.empty(); }

// The output of the steps `resident ... resident`.
int64_t GrowthMib(const std::string& output) {
  const std::vector<std::string_view> lines = SplitList(output, "\n");
  return (std::stoll(std::string(lines.back())) - std::stoll(std::string(lines.front()))) / 1024;
}

TEST_F(Ending, WithExitHandlersCompletesTheTrace) {
  for (const char* ending :
       {"exit:3", "threads:1 [ exit:3 ]", "threads:8 [ exit:3 ]", "reset exit:3",
        "handle:2 [ exit:3 ] kill:2", "handle:15 [ exit:3 ] threads:1 [ kill:15 ]"}) {
    SCOPED_TRACE(ending);
    EXPECT_THAT(Run(Preloaded("-f", std::string("launch:k,us=100000 ") + ending)),
                FieldsAre(3, "", ""));
    EXPECT_THAT(TimedKernels(Load()), ElementsAre("k"));
    EXPECT_TRUE(Load().complete);
  }
}

TEST_F(Ending, SwitchesEverythingOffBeforeEarlierExitHandlersRun) {
  for (const char* options : {"-f", "-f --cuda-graph-trace graph", "-f --duration 60"}) {
    EXPECT_THAT(Run(Preloaded(options, "at_exit [ enabled ] launch:k")),
                FieldsAre(0, "enabled 0\n", ""));
  }
}

// The handler stands for CUDA's, after which a launch would crash.
TEST_F(Ending, HoldsABusyThreadWhileCudaEndsButNotForEver) {
  const std::string busy = "background [ repeat:100000000 [ launch:k,us=1 sync touch:busy ] ] ";
  const std::string steps =
      "at_exit [ 'shell:rm busy; sleep 0.2; ! ls busy' await:busy print:resumed ] init ";
  for (const std::string& command :
       {Preloaded("-f", steps + busy + "await:busy"),
        "fake_program_linked " + steps + "'record:-q -f' stop " + busy + "await:busy"}) {
    EXPECT_THAT(Run("rm -f busy; " + command),
                FieldsAre(0, testing::EndsWith("resumed\n"), HasSubstr("No such file")));
  }
}

// The thread rests after its call, as if it waited for a core while busy threads are held. The exit
// begins before that call, and waits for the long kernel. `last_handler` stands for CUDA's own.
std::string ExitBesideThread(const std::string& last_handler) {
  return "at_exit [ " + last_handler +
         " ] launch:long,us=1500000 background [ await:exiting malloc "
         "await:freed touch:crashing crash ] at_exit [ touch:exiting ]";
}

constexpr const char* kFreshStart = "ulimit -c 0; rm -f exiting freed crashing called; ";
constexpr const char* kLetItCrash = "touch:freed await:crashing sleep:1000";

TEST_F(Ending, LetsNoThreadThatWasAtWorkCrashTheExit) {
  const std::string steps = ExitBesideThread(kLetItCrash);
  // This call is written out before the exit begins.
  const std::string earlier = std::string("at_exit [ ") + kLetItCrash +
                              " ] init background [ malloc touch:called await:freed touch:crashing "
                              "crash ] await:called sleep:300";
  // Without records of calls, the thread is known from the hold, which lets it go after 2 seconds.
  const std::string held = std::string("at_exit [ ") + kLetItCrash +
                           " ] init background [ touch:called repeat:1500 [ malloc sleep:1 ] "
                           "await:freed touch:crashing crash ] await:called";
  for (const std::string& command :
       {Preloaded("-f", steps + " exit:3"),
        Preloaded("-f", steps + " handle:15 [ exit:3 ] kill:15"),
        Preloaded("-f", earlier + " exit:3"), Preloaded("-f -t gpu", held + " exit:3")}) {
    SCOPED_TRACE(command);
    EXPECT_THAT(Run(kFreshStart + command), FieldsAre(3, "", HasSubstr("a thread crashed")));
  }
}

TEST_F(Ending, KeepsTheProgramsOwnCrashes) {
  for (const char* last_handler :
       {"crash", "threads:1 [ crash ]", "threads:1 [ kill:11 ]", "fork [ crash ] crash"}) {
    SCOPED_TRACE(last_handler);
    EXPECT_THAT(Run(kFreshStart + Preloaded("-f", ExitBesideThread(last_handler)) + "; exit"),
                FieldsAre(128 + SIGSEGV, _, testing::Not(HasSubstr("a thread crashed"))));
  }
}

TEST_F(Ending, LetsAHeldThreadCrashIfItDoesNotFinish) {
  const std::string steps = ExitBesideThread("touch:freed sleep:30000");
  EXPECT_THAT(Run(kFreshStart + Preloaded("", steps) + "; exit"),
              FieldsAre(128 + SIGSEGV, "", HasSubstr("a thread crashed")));
}

TEST_F(Ending, LeavesAFaultToTheProgramsHandler) {
  const std::string steps = "handle:11 [ _exit:9 ] " + ExitBesideThread(kLetItCrash);
  EXPECT_THAT(Run(Preloaded("", steps)), FieldsAre(9, "", ""));
}

TEST_F(Ending, InstallsNoHandlerIfTheOtherThreadsHaveEndedOrAreIdle) {
  const std::string steps =
      "at_exit [ signals ] background [ launch:k touch:idle await:never ] await:idle sleep:1100 "
      "threads:2 [ launch:k ] sleep:10 launch:k";
  const std::string alone = Run("fake_program " + steps + "; rm idle").out;
  EXPECT_THAT(Run(Preloaded("", steps)), FieldsAre(0, alone, ""));
}

TEST_F(Ending, WaitsForAnotherThreadThatIsSettingCountersUp) {
  const std::string work = "background [ repeat:1000000 [ push:step launch:k sync pop ] ] ";
  for (const char* options : {"--set basic", "--step step", "--sample-counters"}) {
    for (const std::string& steps :
         {work + "await:starting exit:3", "threads:1 [ init " + work + "await:starting exit:3 ]"}) {
      SCOPED_TRACE(options + (": " + steps));
      const Outcome outcome = Run(Preloaded(options, steps, "FAKE_CUPTI_SLOW_START=starting"));
      EXPECT_EQ(outcome.status, 3) << outcome.err;
      EXPECT_TRUE(Load().complete);
      Run("rm starting t.klt");
    }
  }
}

TEST_F(Ending, WithoutExitHandlersLeavesTheFinishedWork) {
  for (const auto& [ending, status] : {std::pair{"_exit:5", 5},
                                       {"kill:2", 128 + SIGINT},
                                       {"kill:6", 128 + SIGABRT},
                                       {"kill:9", 128 + SIGKILL},
                                       {"kill:15", 128 + SIGTERM}}) {
    SCOPED_TRACE(ending);
    const std::string steps = std::string("push:open launch:k await:go ") + ending;
    const Outcome outcome = RunUntil(
        "ulimit -c 0; " + Preloaded("", steps, "env --default-signal") + "; exit", HasKernels);
    EXPECT_EQ(outcome.status, status);
    const Recording recording = Load();
    EXPECT_THAT(TimedKernels(recording), ElementsAre("k"));
    EXPECT_THAT(NamesOf(recording.open_ranges), ElementsAre("open"));
    EXPECT_FALSE(recording.complete);
    Run("rm go t.klt");
  }
}

TEST_F(Ending, AfterAFaultOnTheDeviceCountsWhatNeverFinished) {
  EXPECT_THAT(Run(Preloaded("", "launch:k sync fault sync")),
              FieldsAre(70, "", "fake_program: CUDA error 719\n"));
  const Recording recording = Load();
  EXPECT_THAT(TimedKernels(recording), ElementsAre("k"));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("unfinished_records", 1)));
  EXPECT_TRUE(recording.complete);
}

TEST_F(Ending, LeavesHandlersAndTheMaskAlone) {
  const std::string steps = "handle:15 [ print:handled ] launch:k signals kill:15 launch:k signals";
  const std::string alone = Run("fake_program " + steps).out;
  EXPECT_THAT(alone, HasSubstr("handled"));
  EXPECT_THAT(Run(Preloaded("--duration 60", steps)), FieldsAre(0, alone, ""));
}

TEST_F(Ending, InAHandlerThatInterruptedCuptiDoesNotHang) {
  const Outcome outcome =
      Run(Preloaded("", "handle:15 [ exit:3 ] launch:k", "FAKE_CUPTI_SIGNAL=15"));
  EXPECT_THAT(outcome, FieldsAre(3, "", HasSubstr("called exit in a signal handler")));
  EXPECT_FALSE(Load().complete);
}

TEST_F(Guest, KeepsBothImagesOfAnExecEvenAtOnce) {
  EXPECT_THAT(Run(Preloaded("", "mark:first exec [ launch:second exit:3 ]")), FieldsAre(3, "", ""));
  EXPECT_FALSE(Load().complete);
  const std::vector<PartFile> parts = FindParts(box / "t.klt");
  ASSERT_THAT(parts, SizeIs(1));
  EXPECT_THAT(NamesOf(DecodeRecording(ReadFile(parts[0].path)).kernels), ElementsAre("second"));
}

// NVTX's header has started before the first fork. A child forked during that start would spin in
// it for ever, with or without a tool.
TEST_F(Guest, ForksWorkersWhileOtherThreadsAreInsideTheAgent) {
  const Outcome outcome =
      Run(Preloaded("",
                    "launch:k form:registered background [ form:registered push:r pop touch:busy "
                    "repeat:100000000 [ push:r launch:k sync pop ] ] await:busy "
                    "repeat:20 [ fork [ push:worker start:w pop end ] ]; ls"));
  EXPECT_THAT(outcome, FieldsAre(0, MatchesRegex("(child 0\n){20}busy\nt.klt\n"), ""));
  EXPECT_THAT(NamesOf(Load().ranges), AllOf(testing::Not(IsEmpty()), testing::Each("r")));
}

// `domain` starts NVTX, and nothing of the agent's. The thread stays, since ThreadSanitizer takes
// the child of a lone thread to race with threads that ended unjoined.
TEST_F(Guest, ForksWhileAnotherThreadMakesItsFirstCall) {
  const auto steps = [](const std::string& call) {
    return "domain:d background [ slow_allocator " + call + " sleep:600000 ] repeat:30 [ fork [ " +
           call + " ] ] _exit:0";
  };
  for (const std::string& command :
       {"fake_program_linked " + steps("mark:m"), "fake_program_linked " + steps("step [ ]"),
        Preloaded("-f --set basic", steps("mark:m"))}) {
    EXPECT_THAT(Run(command), FieldsAre(0, MatchesRegex("(child 0\n){30}"), _)) << command;
  }
}

// With counters, each thread that has launched renews the agent's exit handler as it ends.
TEST_F(Guest, ForksWhileOtherThreadsEnd) {
  const Outcome outcome =
      Run(Preloaded("--set basic -k other",
                    "launch:k background [ repeat:1000000 [ threads:1 [ launch:k,us=0 "
                    "slow_allocator ] ] ] repeat:100 [ fork [ exit:4 ] ] _exit:0"));
  EXPECT_THAT(outcome, FieldsAre(0, MatchesRegex("(child 4\n){100}"), ""));
}

TEST_F(Guest, StaysMappedAfterDlclose) {
  EXPECT_THAT(Run("fake_program dlopen:$AGENT [ push:r launch:a ] pop push:s launch:b exit:3"),
              FieldsAre(3, "", ""));
  EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("a"));
}

TEST_F(Guest, SwitchesEverythingOffAtStop) {
  EXPECT_THAT(
      Run("fake_program_linked 'record:-q --cuda-memory-usage' launch:k enabled stop enabled"),
      FieldsAre(0, MatchesRegex("record 0\nenabled [1-9][0-9]+\nstop 0\nenabled 0\n"), ""));
}

TEST_F(Guest, WritesWhereTheProgramStartedAfterAChangeOfDirectory) {
  for (const char* steps : {"chdir:../other launch:k", "launch:k chdir:../other close_from:3"}) {
    EXPECT_THAT(Run("mkdir -p 100% other; cd 100%; " + Preloaded("", steps) + "; ls ../other"),
                FieldsAre(0, "", ""));
    EXPECT_THAT(NamesOf(Load("100%/t.klt").kernels), ElementsAre("k"));
    Run("rm 100%/t.klt");
  }
}

TEST_F(Guest, NeverWritesToADescriptorThatHasBecomeTheProgramsFile) {
  for (const char* limit : {"", "ulimit -n 64; "}) {
    const Outcome outcome =
        Run(limit +
            Preloaded("-f",
                      "launch:a close_from:0 open:0 open:1 open:2 repeat:50 [ open:3 ] "
                      "launch:b",
                      "FAKE_CUPTI_DROP=1") +
            "; cat 0 1 2 3");
    EXPECT_THAT(outcome, FieldsAre(0, "", ""));
    EXPECT_THAT(NamesOf(Load().kernels), ElementsAre("b"));
    EXPECT_TRUE(Load().complete);
  }
}

TEST_F(Disk, ThatIsFullForAWhileLosesNothing) {
  const Outcome outcome =
      Run("set -o pipefail; " +
          Preloaded("",
                    "init file_limit:1 launch:during await:full sleep:1200 file_limit "
                    "launch:during launch:after") +
          " 2>&1 | { read -r line; echo \"$line\"; touch full; cat; }");
  EXPECT_THAT(outcome, FieldsAre(0, MatchesRegex("[^\n]*File too large[^\n]*\n"), ""));
  const Recording recording = Load();
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("during", "during", "after"));
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(Disk, ThatStaysFullCostsChunksAndNotTheProgram) {
  const Outcome outcome =
      Run("ulimit -f 4; " + Preloaded("", "repeat:5000 [ launch:k,us=1 ] exit:3"));
  EXPECT_THAT(
      outcome,
      FieldsAre(3, "", AllOf(HasSubstr("File too large"), HasSubstr("chunks that could not"))));
  EXPECT_FALSE(Load().complete);
  EXPECT_THAT(Run("fake_program_linked 'record:-o /dev/full' launch:k stop").out,
              HasSubstr("stop 4 cannot write /dev/full: No space left"));
}

// The pipe is full, and is never read.
constexpr const char* kStall =
    "mkfifo t.klt; exec 3<>t.klt; dd if=/dev/zero of=t.klt bs=4096 oflag=nonblock 2>/dev/null\n";

TEST_F(Disk, ThatNeverAnswersLetsTheProgramEnd) {
  EXPECT_THAT(Run(kStall + Preloaded("", "launch:k exit:3")),
              FieldsAre(3, "", HasSubstr("gave up waiting for the disk")));
}

// Two million records take 430 MiB.
TEST_F(Memory, IsBoundedUnderAStalledDisk) {
  const Outcome outcome =
      Run(kStall + Preloaded("",
                             "capture [ repeat:1000 [ launch:k,us=0 ] ] resident "
                             "repeat:2000 [ graph ] resident _exit:0"));
  EXPECT_LT(GrowthMib(outcome.out), 160);
}

// Their logs would take 200 MiB. What is kept of them takes 30 to 50, as the allocator has it.
TEST_F(Memory, IsBoundedUnderAStalledDiskAndEverNewThreads) {
  const Outcome outcome =
      Run(kStall +
          Preloaded("", "resident repeat:40000 [ threads:1 [ push:r pop ] ] resident _exit:0"));
  EXPECT_LT(GrowthMib(outcome.out), 100);
}

TEST_F(Memory, LevelsOffOverAThousandRecordings) {
  const std::string cycle = " [ 'record:-q -f -o t.klt' push:r launch:k sync pop stop ] resident";
  const Outcome outcome = Run("fake_program_linked repeat:100" + cycle + " repeat:900" + cycle +
                              " | grep -vxE 'record 0|stop 0'");
  ASSERT_THAT(outcome, FieldsAre(0, MatchesRegex("[0-9]+\n[0-9]+\n"), ""));
  EXPECT_LT(GrowthMib(outcome.out), 4);
}

// Without a bound, their table would take 240 MiB.
TEST_F(Memory, LevelsOffOverMillionsOfRangeNames) {
  const Outcome outcome = Run(Preloaded(
      "", "form:numbered resident repeat:20 [ repeat:100000 [ push:r pop ] sleep:50 ] resident"));
  EXPECT_LT(GrowthMib(outcome.out), 100);
}

TEST_F(Sharing, AProfilerThatCameFirstIsNamedAndLeftAlone) {
  const Outcome outcome =
      Run(Preloaded("", "subscribe:Kineto launch:k exit:3", "FAKE_CUPTI_LOG=calls"));
  EXPECT_THAT(outcome, FieldsAre(3, "subscribe 0 \n", HasSubstr("the holder 'Kineto'")));
  EXPECT_THAT(box.Read("calls"), testing::Not(HasSubstr("cuptiActivity")));
}

TEST_F(Sharing, AProfilerThatComesSecondLearnsWhoHoldsCuptiAndChangesNothing) {
  EXPECT_THAT(Run(Preloaded("", "launch:a subscribe:Kineto launch:b")),
              FieldsAre(0, "subscribe 39 Kernelight\n", ""));
  EXPECT_THAT(TimedKernels(Load()), ElementsAre("a", "b"));
}

// Frameworks neither give CUPTI their name nor ask for the holder's.
TEST_F(Sharing, AFrameworkIsKnownByItsLibrary) {
  const std::string with_torch =
      "ln -sf \"$(cc -print-file-name=libanl.so.1)\" libtorch_cpu.so\n"
      "KERNELIGHT_OPTIONS='-f -o t.klt' LD_PRELOAD=$AGENT:./libtorch_cpu.so fake_program ";
  EXPECT_THAT(Run(with_torch + "launch:k").err,
              HasSubstr("Kernelight holds CUPTI, so torch.profiler would see no GPU work"));
  EXPECT_THAT(Run(with_torch + "subscribe launch:k").err, HasSubstr("Loaded here: torch.profiler"));
}

TEST_F(Sharing, ALinkedProgramYieldsToAToolThatCudaWillLoad) {
  EXPECT_THAT(Run("CUDA_INJECTION64_PATH=libother.so fake_program_linked record: launch:k && ls"),
              FieldsAre(0, MatchesRegex("record 5 another profiler[^\n]*libother[^\n]*\n"), ""));
}

TEST_F(Sharing, AProfilerThatTakesTheBuffersWithoutAskingIsNoticed) {
  EXPECT_THAT(Run(Preloaded("", "launch:a,us=1000000 take_buffers launch:b exit:3")),
              FieldsAre(3, "", HasSubstr("CUPTI never gave back")));
  EXPECT_THAT(Load().notices, ElementsAre(Pair("other_profiler", _)));
}

// AddressSanitizer would see the write to a freed buffer.
TEST_F(OtherCupti, MayKeepABufferAndWriteToItInTheNextRecording) {
  const Outcome outcome =
      Run("FAKE_CUPTI_KEEP=1 fake_program_linked 'record:-o a.klt' launch:a "
          "sleep:1000 stop 'record:-o t.klt' repeat:5000 [ launch:b,us=0 ] stop");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(Load("a.klt").notices, ElementsAre(Pair("other_profiler", _)));
  EXPECT_THAT(TimedKernels(Load()), AllOf(SizeIs(5000), testing::Each("b")));
  EXPECT_THAT(Load().notices, IsEmpty());
}

TEST_F(OtherCupti, OfVersion12GivesTheSameEvents) {
  const Recording recording =
      Record("--cuda-memory-usage", "launch:a,grid=2x3x4 copy:d2h,bytes=9 malloc launch:b",
             "FAKE_CUPTI_VERSION=24 FAKE_CUDA_VERSION=12060");
  ASSERT_THAT(TimedKernels(recording), ElementsAre("a", "b"));
  EXPECT_EQ(recording.kernels[0].shape.grid, (Dim3{2, 3, 4}));
  EXPECT_EQ(recording.transfers.at(0).transfer.bytes, 9);
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(OtherCupti, ThatRecordsLaunchesButNoKernelIsWarnedOf) {
  for (const char* options : {"-f", "-f --duration 60"}) {
    EXPECT_THAT(Run(Preloaded(options, "launch:a launch:b,driver=1", "FAKE_CUPTI_NO_KERNELS=1")),
                FieldsAre(0, "", HasSubstr("launched kernels (2), but CUPTI 13.0 (")));
    EXPECT_THAT(Load().notices, ElementsAre(Pair("no_kernel_records", _)));
  }
  EXPECT_THAT(Record("", "copy:h2d sync", "FAKE_CUPTI_NO_KERNELS=1").notices, IsEmpty());
}

TEST_F(OtherCupti, NamesCallsThatOurHeadersLack) {
  EXPECT_THAT(NamesOf(Record("--trace cuda-all", "call:1500 call:1501 call:70000").calls),
              ElementsAre("cudaFromTheFuture", "(unnamed CUDA call)", "(unnamed CUDA call)"));
}

TEST_F(OtherCupti, ThatRefusesOneOfItsOwnCallsTracesTheRest) {
  const std::string refusals =
      "FAKE_CUPTI_FAIL=cuptiActivityEnableDriverApi:1@1,cuptiEnableCallback:1@1";
  EXPECT_THAT(TimedKernels(Record("", "launch:k", refusals)), ElementsAre("k"));
}

TEST_F(OtherCupti, WhoseClockIsOffLosesNoKernel) {
  for (const char* options : {"", "--duration 60"}) {
    const Recording recording = Record(options, "launch:k", "FAKE_CUPTI_SKEW_US=5000000");
    ASSERT_THAT(TimedKernels(recording), ElementsAre("k"));
    EXPECT_LT(recording.kernels[0].work.time.end_ns, recording.process.start_ns());
  }
}

TEST(Troubleshooting, HasEveryNoticeAndLoss) {
  const std::string page = ReadFile(KERNELIGHT_SOURCE_DIR "/docs/troubleshooting.md");
  const std::string header = ReadFile(KERNELIGHT_SOURCE_DIR "/proto/notices.h") +
                             ReadFile(KERNELIGHT_SOURCE_DIR "/proto/import_notices.h");
  std::set<std::string> names = {"lost_chunks", "untimed_records"};  // The viewer's own.
  for (const LossKind& kind : loss::kAll) names.emplace(kind.name);
  for (const std::string_view line : SplitList(header, "\n")) {
    if (line.starts_with("inline constexpr const char*"))
      names.emplace(SplitList(line, "\"").at(1));
  }
  EXPECT_TRUE(names.contains(notice::kNoDriver));
  for (const std::string& name : names) {
    EXPECT_NE(page.find("| `" + name + "` |"), std::string::npos) << name;
  }
}

}  // namespace
}  // namespace klt::test
