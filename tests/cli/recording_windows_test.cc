// Capture windows and `ctl`, from the command line to what readers see.
#include <unistd.h>

#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class Windows : public OnFakeGpu {
 protected:
  void Record(const std::string& options, const std::string& steps) const {
    const Outcome outcome = Run("record -q -f -o t " + options + " -- fake_program " + steps);
    EXPECT_EQ(outcome.status, 0) << options;
    EXPECT_EQ(outcome.err, "") << options;
  }

  // Starts a dormant job in the background, and runs `script` with its pid in $job. The steps must
  // touch `ready` once the agent listens.
  Outcome WithJob(const std::string& job, const std::string& script) const {
    return box_.Run(
        setup_ + "kernelight record -q --dormant -o t -- " + job + " &\n" +
        "job=$!\nawait() { until [ -e $1 ]; do kill -0 $job || exit 9; sleep 0.01; done; }\n"
        "await ready\n" +
        script + "\nwait $job");
  }
};

TEST_F(Windows, HoldExactlyWhatWasLaunchedInEachKindOfRange) {
  struct Kind {
    std::string options, begin, end;
  };
  for (const auto& [options, begin, end] :
       {Kind{"-c cudaProfilerApi", "profiler:start", "profiler:stop"},
        Kind{"--capture-range=nvtx --nvtx-capture=step", "push:step", "pop"},
        Kind{"-p step@train -t gpu", "domain:train start:step", "end"},
        Kind{"-p step -t cuda-all", "form:registered push:step", "pop"}}) {
    std::string steps = "launch:before";
    // `slow` is still running when its window closes, and `between` is queued behind it.
    for (const std::string name : {"a", "b,driver=1", "c"}) {
      steps += " " + begin + " launch:" + name + " launch:slow,us=30000 " + end + " launch:between";
    }
    Record(options, steps);
    EXPECT_THAT(Names("kernel"), ElementsAre("a", "slow")) << options;
    Record(options + " --capture-range-end repeat:2", steps);
    EXPECT_THAT(Names("kernel"), ElementsAre("a", "slow", "b", "slow")) << options;
    EXPECT_EQ(Rows("info t.klt", "processes")[0]["kernels"], 4) << "the file holds no others";
    Record(options + " --capture-range-end none", steps);
    EXPECT_EQ(Names("kernel").size(), 9) << options;
  }
}

TEST_F(Windows, HaveTheirCallsAndSyncsAlsoAfterCuptiWasOff) {
  Record("-p step --capture-range-end repeat",
         "malloc push:step launch:a sync:7 pop sync sleep:300 last_error malloc "
         "push:step launch:b,driver=1 last_error pop launch:c");
  EXPECT_THAT(Names("call"),
              ElementsAre("cudaLaunchKernel", "cudaStreamSynchronize", "cuLaunchKernel"));
  EXPECT_EQ(Names("sync").size(), 1);
}

TEST_F(Windows, LastWhileAnyRangeOfTheNameIsOpenAndCutThoseAround) {
  Record("-p 'step@*'",
         "push:early pop push:epoch push:step push:step launch:a pop launch:b push:steps "
         "pop pop launch:c mark:late pop push:open");
  EXPECT_THAT(Names("kernel"), ElementsAre("a", "b"));
  EXPECT_THAT(Names("range"), ElementsAre("epoch", "step", "step", "steps"));
  EXPECT_THAT(Names("mark"), IsEmpty());
}

TEST_F(Windows, KeepGraphScopesFromBeforeThem) {
  const std::string steps =
      "push:layer capture [ launch:a ] pop push:build instantiate pop graph "
      "profiler:start graph profiler:stop graph";
  Record("-c cudaProfilerApi", steps);
  EXPECT_EQ(Rows("timeline t.klt -k a", "events").back()["captured_in"], Json::array({"layer"}));
  Record("-c cudaProfilerApi --cuda-graph-trace=graph", steps);
  EXPECT_THAT(Names("graph"), ElementsAre("[CUDA graph 3]"));
}

TEST_F(Windows, LimitAllocations) {
  Record("-p step --cuda-memory-usage",
         "malloc:1 push:step malloc:20 launch:slow,us=50000 pop malloc:300");
  EXPECT_EQ(Rows("stats t.klt -r cuda_memory_usage", "cuda_memory_usage").at(0)["peak_bytes"], 20);
}

TEST_F(Windows, LimitCounters) {
  Record("--profile-from-start off --set basic",
         "launch:a profiler:start launch:b profiler:stop launch:c");
  const Json kernels = Rows("counters t.klt", "kernels");
  ASSERT_EQ(kernels.size(), 1);
  EXPECT_EQ(kernels[0]["kernel"], "b");
}

TEST_F(Windows, FollowTheClockAndEndTheProgramOnlyIfAsked) {
  // The program never ends by itself, so a status of 0 shows that --kill did it. A busy host
  // may take seconds to get to the first launch.
  Record("--delay 4 --duration 1000ms --kill sigterm",
         "launch:early repeat:99999 [ sleep:5 launch:tick ]");
  const Json window = Rows("info t.klt", "windows").at(0);
  for (const Json& call : Rows("timeline t.klt", "events")) {
    EXPECT_GE(call["start_ns"], window["start_ns"]);
  }
  EXPECT_THAT(Names("kernel"), AllOf(Not(IsEmpty()), ::testing::Each("tick")));

  const Outcome outcome =
      Run("record -f -o t -d 4 fake_program launch:a sleep:5000 launch:b print:done");
  EXPECT_EQ(outcome.out, "done\n");
  EXPECT_THAT(outcome.err, HasSubstr("The program goes on unrecorded"));
  EXPECT_THAT(Names("kernel"), ElementsAre("a"));
}

TEST_F(Windows, SayWhyTheyAreEmpty) {
  const std::string program = " fake_program push:other launch:a pop push:idle pop";
  ExpectRefusal("record -c cudaProfilerApi" + program, 1, "did not call cudaProfilerStart");
  ExpectRefusal("record -p step" + program, 1, "no NVTX range named 'step'");
  ExpectRefusal("record -p other@elsewhere" + program, 1, "no NVTX range named");
  ExpectRefusal("record -y 1h" + program, 1, "it ended before that window");
  ExpectRefusal("record -q -p idle" + program, 1, "no such call while the capture window was open");
  ExpectRefusal("record -q --dormant" + program, 0, "stayed dormant");
  EXPECT_THAT(Run("record -p a fake_program repeat:2 [ push:a launch:k pop ]").err,
              HasSubstr("only the first capture range"));
}

TEST_F(Windows, OpenAndCloseByCtlForAWholeJob) {
  const std::string rank =
      "fake_program launch:before touch:$0.ready await:go launch:inside,us=50000 touch:$0.done "
      "await:end launch:after";
  box_.Write("job.sh",
             "rank() { bash -c '" + rank +
                 "' $1; }\nrank a & rank b &\n"
                 "until [ -e a.ready -a -e b.ready ]; do sleep 0.01; done; touch ready; wait");
  const Outcome outcome = WithJob("bash job.sh", R"(
      kernelight ctl status $job | grep -c 'is dormant'
      kernelight ctl start $job | grep -c 'is recording; its trace is .*/t.klt$'
      touch go; await a.done; await b.done
      kernelight ctl stop $job | grep -c 'is dormant'
      kernelight stats t.klt -r cuda_gpu_kern_sum --format csv | cut -d, -f3,9 | tail -1
      touch end)");
  EXPECT_EQ(outcome.out, "2\n2\n2\n2,inside\n");
  EXPECT_EQ(outcome.err, "");
  EXPECT_THAT(Names("kernel"), ElementsAre("inside", "inside"));
}

TEST_F(Windows, NameTheirRunningKernelOnlyUntilItHasEnded) {
  const std::string steps = "push:step launch:a launch:slow,us=10500000 pop touch:ready ";
  const std::string script = R"(
      until [ -e ready ]; do sleep 0.01; done; cp t.klt*part* early.klt; wait)";
  box_.Run(setup_ + "kernelight record -q -p step -o t fake_program " + steps + "sync &" + script);
  const Json notices = Rows("info early.klt", "notices");
  ASSERT_EQ(notices.size(), 1);
  EXPECT_EQ(notices[0]["code"], "work_overdue");
  EXPECT_THAT(notices[0]["message"].get<std::string>(), HasSubstr("kernel was 'slow'"));
  EXPECT_THAT(Run("diagnose early.klt").out, HasSubstr("work that could not be recorded"));
  EXPECT_EQ(Rows("info t.klt", "notices").size(), 0);
  EXPECT_THAT(Names("kernel"), ElementsAre("a", "slow"));
}

TEST_F(Windows, LeaveTheFileAloneWhileDormant) {
  const Outcome outcome = WithJob("fake_program push:r launch:a touch:ready await:end",
                                  "sleep 3; kernelight dump t.klt | grep -c '^chunk'; touch end");
  EXPECT_LE(std::stoi(outcome.out), 4);  // Without the rule there are seven.
}

TEST_F(Windows, ObeyOnlyTheirOwnUser) {
  if (getuid() != 0) GTEST_SKIP() << "only root can run a command as another user";
  const Outcome outcome = WithJob("fake_program init touch:ready await:end launch:a", R"(
      setpriv --reuid=65534 --clear-groups /proc/self/fd/3 ctl start $job 3< $BUILD/bin/kernelight
      echo $?; touch end)");
  EXPECT_EQ(outcome.out, "1\n");
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("belongs to another user"), HasSubstr("stayed dormant")));
}

TEST_F(Windows, CtlExplainsMistakes) {
  ExpectRefusal("ctl start", 2, "name a process");
  ExpectRefusal("ctl pause 12", 2, "start, stop or status");
  ExpectRefusal("ctl start python", 2, "not a process id");
  ExpectRefusal("ctl start 2147483647", 1, "there is no process");
  ExpectRefusal("ctl start $$", 1, "Start the job with `kernelight record --dormant`");
}

}  // namespace
}  // namespace klt::test
