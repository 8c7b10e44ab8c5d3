// Application replay, in which the launcher runs the program once for each pass.
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

class ApplicationReplay : public OnFakeGpu {
 protected:
  // `script` is a shell's, and sees the run's number from 1 in $run.
  Outcome Record(const std::string& options, const std::string& script) {
    box_.Write("runs", "");
    box_.Write("app.sh", "echo >> runs; run=$(wc -l < runs)\n" + script + "\n");
    return Run("record -f -o t.klt " + options + " -- sh app.sh");
  }

  std::vector<std::pair<std::string, double>> Instructions() const {
    std::vector<std::pair<std::string, double>> counts;
    for (const Json& row : Rows("raw t.klt", "metrics")) {
      if (row["metric"] == "smsp__inst_executed.sum")
        counts.emplace_back(row["kernel"], row["value"]);
    }
    return counts;
  }
};

TEST_F(ApplicationReplay, TakesAPassInEachRunAndTimesFromTheLast) {
  box_.Write("input", "hello\n");
  box_.Write("app.sh",
             "cat; fake_program launch:a launch:b,grid=2 launch:a,grid=3 launch:a; exit 5");
  const Outcome outcome = Run("record -o t.klt --replay-mode application sh app.sh <input");
  EXPECT_EQ(outcome.status, 5);
  EXPECT_EQ(outcome.out.size(), 13 * std::string("hello\n").size());
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("run 13 of 13, for true times"), Not(HasSubstr("warning"))));
  EXPECT_THAT(Instructions(), ElementsAre(Pair("a", 32), Pair("b", 64), Pair("a", 96)));
  EXPECT_THAT(Names("kernel"), ElementsAre("a", "b", "a", "a"));
  EXPECT_EQ(box_.Run("ls -A | grep -c '^t.klt\\|passes'").out, "1\n");
}

TEST_F(ApplicationReplay, MeasuresARangeThatComesOnceInEachOfTwoProcesses) {
  const Outcome outcome =
      Record("-q --replay-mode app-range --range s --metrics smsp__inst_executed.sum",
             "for n in 1 2; do fake_program init push:s launch:a launch:b,grid=$n pop; done");
  EXPECT_EQ(outcome.err, "");
  EXPECT_EQ(box_.Read("runs").size(), 2);
  EXPECT_THAT(Instructions(), ElementsAre(Pair("[range s]", 64), Pair("[range s]", 96)));
}

TEST_F(ApplicationReplay, ReportsRunsThatDifferAndJoinsNoUnlikeLaunches) {
  const Outcome outcome = Record("--replay-mode application",
                                 "fake_program launch:a launch:b,grid=$((1 + (run == 3)))");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("runs differed. Some runs lacked, or gave no pass of: b;"));
  EXPECT_THAT(Instructions(), ElementsAre(Pair("a", 32), Pair("b", 32)));
}

TEST_F(ApplicationReplay, KeepsWhatItHasWhenARunFails) {
  for (const auto& [ending, status] :
       {std::pair("exit 9", 9), {"kill -TERM $PPID; sleep 5", 143}}) {
    const Outcome outcome = Record(
        "--replay-mode application",
        std::string("fake_program launch:a; if [ $run = 3 ]; then ") + ending + " >&- 2>&-; fi");
    EXPECT_EQ(outcome.status, status);
    EXPECT_THAT(outcome.err, HasSubstr("run 3 of 13"));
    EXPECT_EQ(box_.Read("runs").size(), 3);
    EXPECT_THAT(Instructions(), ElementsAre(Pair("a", 32)));
  }
}

TEST_F(ApplicationReplay, RunsOnceIfThereIsNothingToMeasure) {
  EXPECT_THAT(Record("--replay-mode application -k z", "fake_program launch:a").err,
              HasSubstr("no kernel matched"));
  EXPECT_EQ(box_.Read("runs").size(), 1);
}

TEST_F(OnFakeGpu, AMetricThatCannotBeSampledIsRefusedBeforeTheRun) {
  const Outcome outcome =
      Run("record --sample-counters --metrics dram__byts.sum fake_program print:ran");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, HasSubstr("the nearest that can be is dram__bytes.sum"));
}

}  // namespace
}  // namespace klt::test
