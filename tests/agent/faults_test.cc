// Each bad input gets one message, and leaves the program's output and exit status as they were.
#include <algorithm>

#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

class Faults : public AgentTest {
 protected:
  // Returns the message.
  std::string Provoke(const std::string& options, const std::string& environment = "") const {
    const Outcome outcome = Run(Preloaded(
        options, "push:r launch:_Z4gemmPf launch:relu sync pop print:42 exit:3", environment));
    EXPECT_EQ(outcome.status, 3);
    EXPECT_EQ(outcome.out, "42\n");
    EXPECT_THAT(outcome.err, testing::StartsWith("kernelight: "));
    EXPECT_EQ(std::count(outcome.err.begin(), outcome.err.end(), '\n'), 1) << outcome.err;
    return outcome.err;
  }

  void ExpectTrace(const std::string& notice, size_t kernels, size_t counters = 0) const {
    const Recording recording = Load();
    EXPECT_THAT(recording.notices, ElementsAre(Pair(notice, _)));
    EXPECT_EQ(recording.kernels.size(), kernels);
    EXPECT_EQ(recording.counters.size(), counters);
    EXPECT_THAT(NamesOf(recording.ranges), ElementsAre("r"));
    EXPECT_TRUE(recording.complete);
  }
};

TEST_F(Faults, NoCupti) {
  EXPECT_THAT(Provoke("", "KERNELIGHT_CUPTI=missing/libcupti.so"),
              HasSubstr("KERNELIGHT_CUPTI is 'missing/libcupti.so'"));
  ExpectTrace("no_cupti", 0);
}

TEST_F(Faults, ALibraryThatIsNotCupti) {
  EXPECT_THAT(Provoke("", "KERNELIGHT_CUPTI=libm.so.6"), HasSubstr("libm.so.6 is not CUPTI"));
  ExpectTrace("no_cupti", 0);
}

TEST_F(Faults, CuptiTooOldOrTooNew) {
  EXPECT_THAT(Provoke("", "FAKE_CUPTI_VERSION=22"), HasSubstr("is CUPTI 12.4, and this"));
  ExpectTrace("cupti_version", 0);
  EXPECT_THAT(Provoke("-f", "FAKE_CUPTI_VERSION=140000"), HasSubstr("is CUPTI 14.0, and this"));
  ExpectTrace("cupti_version", 0);
}

TEST_F(Faults, CuptiNewerThanTheDriver) {
  EXPECT_THAT(
      Provoke("", "FAKE_CUPTI_FAIL=cuptiSubscribe:15 FAKE_CUDA_VERSION=12080"),
      AllOf(HasSubstr("CUPTI 13.0 ("), HasSubstr("libcupti.so.13"), HasSubstr("CUDA 12.8")));
  ExpectTrace("cupti_version", 0);
}

TEST_F(Faults, AnyStepOfStartingToTraceFails) {
  for (const std::string function :
       {"cuptiEnableCallback", "cuptiSetThreadIdType", "cuptiActivityRegisterCallbacks",
        "cuptiActivityEnable", "cuptiActivityEnableDriverApi"}) {
    EXPECT_THAT(Provoke("-f --set basic", "FAKE_CUPTI_FAIL=" + function + ":999"),
                HasSubstr(function + " gave CUPTI_ERROR_UNKNOWN"));
    ExpectTrace("tracing_failed", 0);
  }
}

TEST_F(Faults, CuptiShutsDown) {
  const Outcome outcome = Run(Preloaded("", "init push:r fatal pop exit:3"));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("CUPTI shut down (out of luck)"));
  ExpectTrace("tracing_failed", 0);
}

TEST_F(Faults, AnotherProfilerHoldsCupti) {
  EXPECT_THAT(Provoke("", "FAKE_CUPTI_HOLDER=Kineto"),
              AllOf(HasSubstr("another profiler"), HasSubstr("'Kineto'")));
  ExpectTrace("other_profiler", 0);
}

TEST_F(Faults, AnotherProfilerIsInjected) {
  EXPECT_THAT(Provoke("", "CUDA_INJECTION64_PATH=libother.so"),
              HasSubstr("CUDA_INJECTION64_PATH is 'libother.so'"));
  EXPECT_EQ(Run("ls").out, "");
}

TEST_F(Faults, NoCounterPermissionStillTraces) {
  for (const std::string function :
       {"cuptiProfilerInitialize", "cuptiProfilerGetCounterAvailability",
        "cuptiRangeProfilerEnable", "cuptiRangeProfilerSetConfig", "cuptiRangeProfilerStart"}) {
    SCOPED_TRACE(function);
    EXPECT_THAT(
        Provoke("-f --set basic", "FAKE_CUPTI_FAIL=" + function + ":35"),
        AllOf(HasSubstr("tracing goes on"), HasSubstr("NVreg_RestrictProfilingToAdminUsers")));
    ExpectTrace("no_counter_permission", 2);
    EXPECT_TRUE(IsTimed(Load().kernels.at(0).work.time));
  }
}

TEST_F(Faults, NoPermissionForASamplerIsExplainedToo) {
  for (const std::string function :
       {"cuptiPCSamplingEnable", "cuptiSassMetricsEnable", "cuptiPmSamplingEnable"}) {
    EXPECT_THAT(Provoke("-f -c 1 --section SourceCounters,PmSampling",
                        "FAKE_CUPTI_PROMPT_HOST=1 FAKE_CUPTI_FAIL=" + function + ":35"),
                HasSubstr("NVreg_RestrictProfilingToAdminUsers"))
        << function;
    EXPECT_EQ(Load().kernels.size(), 2);
  }
}

TEST_F(Faults, CountersAreBusy) {
  EXPECT_THAT(Provoke("--set basic", "FAKE_CUPTI_FAIL=cuptiRangeProfilerEnable:26"),
              HasSubstr("DCGM"));
  ExpectTrace("counters_busy", 2);
}

TEST_F(Faults, ALauncherWithoutKernelsDoesNotHideWhyItsChildHasNoCounters) {
  Run("FAKE_CUPTI_FAIL=cuptiRangeProfilerEnable:26 kernelight record -o job.klt --set basic -- "
      "fake_program init 'shell:fake_program launch:a sync'");
  EXPECT_THAT(Run("kernelight raw job.klt").err, HasSubstr("DCGM"));
}

TEST_F(Faults, AChipThatCuptiDoesNotKnow) {
  EXPECT_THAT(Provoke("--set basic", "FAKE_CUPTI_CHIP=GZ900"), HasSubstr("the chip 'GZ900'"));
  ExpectTrace("counters_failed", 2);
}

TEST_F(Faults, AnUnknownMetricLeavesTheOthers) {
  EXPECT_THAT(Provoke("--metrics dram__byts_read.sum,smsp__inst_executed.sum"),
              HasSubstr("Did you mean dram__bytes_read.sum?"));
  ExpectTrace("unknown_metric", 2, 2);
}

TEST_F(Faults, NoLaunchIsChosen) {
  EXPECT_THAT(Provoke("-k conv"), HasSubstr("The program launched: gemm, relu."));
  ExpectTrace("no_kernel_matched", 2);
  EXPECT_THAT(Provoke("-f -s 2"), HasSubstr("Lower -s"));
  ExpectTrace("no_kernel_matched", 2);
}

TEST_F(Faults, BadOptions) {
  EXPECT_THAT(Provoke("--sett basic"),
              AllOf(HasSubstr("KERNELIGHT_OPTIONS"), HasSubstr("Did you mean --set?")));
  EXPECT_EQ(Run("ls").out, "");
}

TEST_F(Faults, UnwritableOutput) {
  EXPECT_THAT(Provoke("-o missing/t.klt"), HasSubstr("missing/t.klt: No such file"));
  EXPECT_THAT(Provoke("-o ."), HasSubstr("Is a directory"));
}

TEST_F(Faults, AnExistingOutputIsKeptWithoutForce) {
  box.Write("t.klt", "precious");
  EXPECT_THAT(Provoke(""), HasSubstr("t.klt exists, and only -f replaces it"));
  EXPECT_EQ(box.Read("t.klt"), "precious");
  EXPECT_EQ(DecodeRecording(Run("cat t.*.klt").out).kernels.size(), 2);
  EXPECT_THAT(Record("-f", "launch:k").notices, IsEmpty());
}

}  // namespace
}  // namespace klt::test
