// `record` among terminals, pipes, signals, memory limits and other `record`s.
#include <csignal>

#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;

class Launcher : public OnFakeGpu {
 protected:
  Outcome Shell(const std::string& lines) const { return box_.Run(setup_ + lines); }
  std::string Files() const { return box_.Run("ls -A -I matmul.klt -I vector_add.klt").out; }

  // Runs `record` as the leader of a session. Once the file `up` exists, does `action` to the
  // session's terminal, and prints the status.
  Outcome OnTerminal(const std::string& program, const std::string& action) const {
    box_.Write("terminal.py", R"(
import os, pty, sys, time
pid, terminal = pty.fork()
if pid == 0:
    os.execvp(sys.argv[1], sys.argv[1:])
while not os.path.exists("up"):
    time.sleep(0.01)
)" + action + R"(
print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
)");
    return Shell("rm -f up; python3 terminal.py kernelight record -f -o t.klt " + program);
  }

  // Opens descriptor 3 to a pipe whose reader has gone.
  static constexpr const char* kClosedPipe = "exec 3> >(true); wait $!\n";
};

TEST_F(Launcher, PassesOnTheHangUpOfItsTerminal) {
  EXPECT_EQ(OnTerminal("fake_program launch:k sync 'shell:until grep -qs Device[S]ynchronize "
                       "t.klt*; do sleep 0.05; done' touch:up sleep:20000",
                       "os.close(terminal)")
                .out,
            std::to_string(128 + SIGHUP) + "\n");
  EXPECT_EQ(Rows("info t.klt", "processes").size(), 1);
  EXPECT_EQ(
      OnTerminal("sh -c 'trap \"exit 7\" HUP; (sleep 0.3; touch up; sleep 20; kill -KILL $$) & "
                 "kill -STOP $$; wait'",
                 "os.close(terminal)")
          .out,
      "7\n");
}

TEST_F(Launcher, GivesTheProgramOneCtrlCInWhateverGroupItIs) {
  box_.Write("count.py", R"(
import os, signal, sys, time
if sys.argv[1] == "apart":
    os.setpgid(0, 0)
seen = []
signal.signal(signal.SIGINT, lambda *_: seen.append(1))
open("up", "w").close()
for _ in range(3000):
    if not seen:
        time.sleep(0.01)
time.sleep(1.5)
sys.exit(10 + len(seen))
)");
  for (const std::string group : {"together", "apart"}) {
    EXPECT_EQ(OnTerminal("python3 count.py " + group, R"(os.write(terminal, b"\3"))").out, "11\n");
  }
}

TEST_F(Launcher, PassesOnAnySignalThatWouldEndIt) {
  for (const int signal : {SIGALRM, SIGXCPU, SIGRTMIN + 1}) {
    const std::string number = std::to_string(signal);
    EXPECT_EQ(Run("record -q sh -c 'trap \"exit 9\" " + number + "; kill -" + number +
                  " $PPID; for i in $(seq 100); do sleep 0.1; done'")
                  .status,
              9);
  }
}

TEST_F(Launcher, HandsDownTheSignalsThatItWasStartedWith) {
  for (const std::string start :
       {"env --default-signal",
        "env --ignore-signal=PIPE,CHLD,HUP,XFSZ --block-signal=TERM,USR1"}) {
    const std::string show = " grep -E 'Sig(Blk|Ign)' /proc/self/status";
    EXPECT_EQ(Shell(start + " kernelight record" + show).out, Shell(start + show).out);
  }
}

TEST_F(Launcher, WritesItsFilesThoughNobodyReadsItsOutput) {
  for (const std::string streams : {">&3 2>&3", "2>&-"}) {
    const std::string record =
        kClosedPipe +
        ("kernelight record -f -o t -t cuda,osrt --set basic --stats --export sqlite " + streams +
         " fake_program launch:k");
    EXPECT_EQ(Shell(record + " exit:5").status, 5);
    box_.Run("rm t.*");
    EXPECT_EQ(Shell(record).status, 0);
    EXPECT_EQ(Shell(kClosedPipe + ("kernelight import t.sqlite -f -o back.klt " + streams)).status,
              0);
    EXPECT_THAT(Names("kernel", "back.klt"), ElementsAre("k"));
  }
}

TEST_F(Launcher, LeavesAClosedPipeFatalToAProgramThatWritesToIt) {
  EXPECT_EQ(Shell(kClosedPipe + std::string("env --default-signal kernelight record -o t "
                                            "fake_program launch:k print:x >&3"))
                .status,
            128 + SIGPIPE);
}

TEST_F(Launcher, AMessageOfTheAgentNeverEndsTheProgram) {
  const std::string program =
      "KERNELIGHT_OPTIONS=--bogus LD_PRELOAD=$BUILD/lib/libkernelight.so fake_program launch:k "
      "exit:5";
  EXPECT_EQ(Shell(kClosedPipe + program + " 2>&3").status, 5);
  EXPECT_EQ(Shell("ulimit -f 0; " + program + " 2>log").status, 5);
}

// All four run before any has made a file.
TEST_F(Launcher, GivesRunsThatStartTogetherANumberEach) {
  const Outcome outcome = Shell(
      "mkdir up; for n in 1 2 3 4; do kernelight record -q fake_program touch:up/$n await:up/1 "
      "await:up/2 await:up/3 await:up/4 launch:k$n & done; wait; rm -r up");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(Files(), "report1.klt\nreport2.klt\nreport3.klt\nreport4.klt\n");
  EXPECT_THAT(Names("kernel", "report?.klt"),
              testing::UnorderedElementsAre("k1", "k2", "k3", "k4"));
}

TEST_F(Launcher, GivesAgentsThatStartTogetherANumberEach) {
  const Outcome outcome = Shell(
      "for n in $(seq 8); do fake_program_linked await:go repeat:10 [ record: launch:k stop ] & "
      "done; touch go; wait");
  EXPECT_THAT(outcome.out, Not(HasSubstr("record 4")));
  EXPECT_EQ(Rows("info report{1..80}.klt", "processes").size(), 80);
}

TEST_F(Launcher, RefusesANameThatIsInUseAndTakesOverOneThatWasLeft) {
  const Outcome outcome = Shell(
      "kernelight record -q -o t fake_program touch:up await:go &\n"
      "fake_program await:up; kernelight record -q -f -o t fake_program launch:second\n"
      "echo $?; kill -KILL $!; wait; touch go; kernelight record -q -o t fake_program "
      "launch:third");
  EXPECT_EQ(outcome.out, "1\n");
  EXPECT_THAT(outcome.err, HasSubstr("t.klt is being recorded by process"));
  EXPECT_THAT(Names("kernel"), ElementsAre("third"));
  EXPECT_EQ(Files(), "go\nt.klt\nup\n");
}

TEST_F(Launcher, TakesANameFromARunOnAnotherHostOnlyWithForce) {
  box_.Write(".t.klt.claim", "elsewhere 1 1\n");
  ExpectRefusal("record -o t fake_program launch:k", 1, "Add -f");
  Out("record -q -f -o t fake_program launch:k");
  EXPECT_EQ(Files(), "t.klt\n");
}

// Keeping these names would take 400 MB. The limit is not the program's.
TEST_F(Launcher, EndsInLittleMemoryAfterMillionsOfRangeNames) {
  for (const std::string quiet : {"-q", ""}) {
    const Outcome outcome =
        Shell("ulimit -S -v 200000; kernelight record -f -o t " + quiet +
              " bash -c 'ulimit -S -v hard; fake_program launch:a; fake_program form:numbered "
              "repeat:20 [ repeat:100000 [ push:r pop ] sleep:50 ]'");
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.err.find("wrote t.klt") == std::string::npos, !quiet.empty());
    EXPECT_EQ(Files(), "t.klt\n");
  }
  setup_ += "ulimit -v 200000";
  EXPECT_EQ(Rows("info t.klt", "processes").at(1)["state"], "complete");
}

}  // namespace
}  // namespace klt::test
