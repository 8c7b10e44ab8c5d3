// `record` on disks that are slow, full or without locks; tests/support/bad_disk.cc makes them.
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAre;

class BadDisk : public OnFakeGpu {
 protected:
  // The disk misbehaves for this command alone.
  Outcome RunOn(const std::string& disk, const std::string& command) const {
    return box_.Run(setup_ + "LD_PRELOAD=$BUILD/tests/libbad_disk.so BAD_DISK_" + disk + " " +
                    command);
  }

  Json Process() const { return Rows("info t.klt", "processes").at(0); }

  int64_t CountedLosses() const {
    int64_t count = 0;
    for (const Json& row : Rows("info t.klt", "losses")) count += row["count"].get<int64_t>();
    return count;
  }

  std::string Files() const { return box_.Run("ls -A -I matmul.klt -I vector_add.klt").out; }

  static std::string Ranges(int count) {
    return " fake_program form:numbered repeat:" + std::to_string(count) + " [ push:r pop ] ";
  }

  // A step that waits until a file that matches `files` holds `text`. The brackets keep it from
  // finding itself in the trace's command line.
  static std::string Await(const std::string& text, const std::string& files = "t.klt*part") {
    return "'shell:timeout 20 sh -c \"until grep -qs [" + text.substr(0, 1) + "]" + text.substr(1) +
           " " + files + "; do sleep 0.05; done\"' ";
  }
};

constexpr const char* kRecord = "kernelight record -q -t nvtx -o t.klt ";

// The whole trace would take this disk more than a minute.
TEST_F(BadDisk, ThatIsSlowLetsTheProgramEndAndCountsEveryRangeThatItLacks) {
  const Outcome outcome =
      RunOn("BYTES_PER_SECOND=100000", std::string("timeout -s KILL 30 ") + kRecord + Ranges(1000) +
                                           Await("r1000") + "repeat:500000 [ push:r pop ]");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("the disk is too slow"), Not(HasSubstr("killed"))));
  EXPECT_EQ(Process()["state"], "incomplete");
  EXPECT_GE(Process()["ranges"], 1000);
  EXPECT_EQ(Process()["ranges"].get<int64_t>() + CountedLosses(), 501'000);
  EXPECT_EQ(Run("info t.klt").err, "");
}

TEST_F(BadDisk, ThatIsSlowIsNotTakenForADeadlockInASignalHandler) {
  const Outcome outcome =
      RunOn("BYTES_PER_SECOND=100000", kRecord + Ranges(300'000) + "handle:15 [ exit:3 ] kill:15");
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, Not(HasSubstr("gave up ending")));
  EXPECT_EQ(Process()["ranges"].get<int64_t>() + CountedLosses(), 300'000);
}

TEST_F(BadDisk, ThatIsSlowLosesNothingThatFitsTheWait) {
  const Outcome outcome = RunOn("DELAY_MS=2000", std::string(kRecord) + Ranges(10));
  EXPECT_EQ(std::pair(outcome.status, outcome.err), std::pair(0, std::string()));
  EXPECT_EQ(Process()["state"], "complete");
  EXPECT_EQ(Process()["ranges"], 10);
}

// Suspending the process as it ends stands for a host that is too busy to encode.
TEST_F(BadDisk, IsNotBlamedForABusyHost) {
  const Outcome outcome =
      RunOn("DELAY_MS=80",
            kRecord + Ranges(150'000) +
                "'shell:(sleep 0.05; kill -STOP $PPID; sleep 7; kill -CONT $PPID) 2>&- &'");
  EXPECT_EQ(std::pair(outcome.status, outcome.err), std::pair(0, std::string()));
  EXPECT_EQ(Process()["ranges"], 150'000);
}

TEST_F(BadDisk, ThatStallsStillGivesTheCount) {
  const Outcome outcome =
      RunOn("NO_LOCKS=0", kRecord + ("-e BAD_DISK_DELAY_MS=900000" + Ranges(77)));
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("gave up waiting for the disk"),
                                 HasSubstr(" 77 records"), Not(HasSubstr("no NVTX range"))));
}

// Only `record` itself finds the disk slow.
TEST_F(BadDisk, ThatIsSlowLeavesPartsUnjoined) {
  const Outcome outcome =
      RunOn("BYTES_PER_SECOND=100000", std::string("timeout -s KILL 30 ") + kRecord +
                                           "-e LD_PRELOAD= sh -c '" + Ranges(5) + ";" +
                                           Ranges(400'000) + "'");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("keep them together"));
  EXPECT_EQ(Run("info t.klt").err, "");
  EXPECT_EQ(Rows("info t.klt", "processes").at(1)["ranges"], 400'000);
}

TEST_F(BadDisk, ThatIsFullFromTheStartIsNamedBeforeTheProgramRuns) {
  const Outcome outcome = RunOn("CAPACITY=0", "kernelight record fake_program touch:ran launch:k");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("No space left on device. Make room on the disk at /"));
  EXPECT_EQ(Files(), "");
  EXPECT_THAT(box_.Run(setup_ + "(ulimit -f 0; kernelight record true; echo $?) 2>&1 | cat").out,
              AllOf(HasSubstr("File too large"), testing::EndsWith("\n1\n")));
}

// The program's stderr goes elsewhere, as that of a job's ranks does.
TEST_F(BadDisk, ThatIsFullOnceTheProgramUsesCudaIsNamedAndNotTheProgram) {
  for (const std::string program :
       {"fake_program touch:full launch:k", "BAD_DISK_CAPACITY=0 fake_program launch:k",
        "BAD_DISK_CAPACITY=0 fake_program launch:k _exit:0"}) {
    const Outcome outcome =
        RunOn("FULL_WHILE=full", "kernelight record -o t.klt sh -c '" + program + " 2>/dev/null'");
    EXPECT_EQ(outcome.status, 1) << program;
    EXPECT_THAT(outcome.err, AllOf(HasSubstr("No space left"), Not(HasSubstr("never used CUDA"))));
    box_.Run("rm -f full");
    EXPECT_EQ(Files(), "");
  }
}

TEST_F(BadDisk, ThatFillsUpLeavesAnIncompleteTraceThatSaysWhatItLacks) {
  box_.Run("rm *.klt");
  // The rest comes as one large chunk that fails before small ones that would fit, or bit by bit.
  for (const std::string rest : {"repeat:150000 [ push:r pop ]",
                                 "repeat:6 [ repeat:1000 [ push:r pop ] sleep:550 ] "
                                 "repeat:144000 [ push:r pop ]"}) {
    const Outcome outcome =
        RunOn("CAPACITY=60000", kRecord + ("-f" + Ranges(100)) + Await("r100") + rest);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("No space left"));
    EXPECT_EQ(Process()["state"], "incomplete");
    EXPECT_GE(Process()["ranges"], 100);
    EXPECT_EQ(Process()["ranges"].get<int64_t>() + CountedLosses(), 150'100);
    EXPECT_THAT(Run("stats t.klt").err, HasSubstr("No space left"));
  }
}

TEST_F(BadDisk, ThatIsFullForAWhileFailsTheRunOnlyIfRecordsWereDropped) {
  const auto with_outage = [&](int ranges) {
    return RunOn("FULL_WHILE=full",
                 kRecord + ("-f" + Ranges(1)) + "touch:full " + Await("resumes", "err") +
                     "repeat:" + std::to_string(ranges) + " [ push:" + std::string(1000, 'r') +
                     " pop ] 'shell:rm full' sleep:1500 2>err");
  };
  EXPECT_EQ(with_outage(10).status, 0);
  EXPECT_EQ(Process()["state"], "complete");
  const Outcome outcome = with_outage(50'000);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(box_.Read("err"), HasSubstr("records were dropped while the disk took none"));
  EXPECT_EQ(Process()["state"], "incomplete");
  EXPECT_EQ(Process()["ranges"].get<int64_t>() + CountedLosses(), 50'001);
}

TEST_F(BadDisk, ThatFillsUpInAWindowIsNotTakenForAPause) {
  const Outcome outcome = RunOn("CAPACITY=400000", kRecord + std::string("-p step") + Ranges(1) +
                                                       "form:narrow push:step form:numbered "
                                                       "repeat:90000 [ push:r pop ] pop");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_EQ(Process()["state"], "incomplete");
}

// Each part takes some 400 kB, so two fit, and half a copy.
TEST_F(BadDisk, WithoutRoomToJoinKeepsThePartsAsTheyWere) {
  box_.Run("rm *.klt; echo older > t.klt");
  const Outcome outcome =
      RunOn("CAPACITY=1000000", kRecord + ("-f sh -c '" + Ranges(20'000)) + ";" + Ranges(20'000) +
                                    "; cksum *.part > before'");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("No space left"), HasSubstr("kept as 2 files")));
  EXPECT_EQ(box_.Run("cksum *.part").out, box_.Read("before"));
  EXPECT_TRUE(box_.Read("t.klt") == "older\n");
}

TEST_F(BadDisk, WithoutLocksKeepsThePartOfAProcessThatStillRuns) {
  const Outcome outcome = RunOn(
      "NO_LOCKS=1",
      "kernelight record -q -o t.klt sh -c 'fake_program launch:first; fake_program init _exit:0\n"
      "(fake_program launch:early touch:up await:go launch:late; touch ended) &\n"
      "fake_program await:up'\n"
      "ls *.part | wc -l; touch go; fake_program await:ended");
  EXPECT_EQ(outcome.out, "1\n");
  EXPECT_THAT(Names("kernel"), ElementsAre("first", "early", "late"));
}

TEST_F(BadDisk, WithoutLocksOnlyAFinishedTraceIsReplaced) {
  setup_ += "export KERNELIGHT_OPTIONS='-q -f -o t.klt' BAD_DISK_NO_LOCKS=1\n";
  const std::string preload =
      "LD_PRELOAD=$BUILD/tests/libbad_disk.so:$BUILD/lib/libkernelight.so fake_program ";
  const Outcome outcome = box_.Run(
      setup_ + preload + "launch:old\n" + preload + "launch:a touch:up await:go launch:b &\n" +
      "fake_program await:up\n" + preload + "launch:other\ntouch go; wait");
  EXPECT_THAT(outcome.err, HasSubstr("is being written by another process"));
  EXPECT_THAT(Names("kernel"), UnorderedElementsAre("a", "b"));
}

}  // namespace
}  // namespace klt::test
