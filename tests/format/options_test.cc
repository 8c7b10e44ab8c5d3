// The options of `record`, and the paths that -o leads to.
#include <gmock/gmock.h>
#include <unistd.h>

#include <csignal>

#include "common/base/failure.h"
#include "common/base/text.h"
#include "common/options/metric_sets.h"
#include "common/options/record_options.h"
#include "common/run/clock.h"
#include "common/run/name_claim.h"
#include "common/run/trace_paths.h"
#include "tests/support/harness.h"

namespace klt::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(RecordOptions, OnlyTraceByDefault) {
  const RecordOptions options = ParseRecordOptions("");
  EXPECT_FALSE(options.counters.enabled());
  EXPECT_FALSE(options.force);
  EXPECT_EQ(options.output, "report%n");
}

TEST(RecordOptions, TakeShortLongAndAttachedValues) {
  for (const char* text : {"-o 'a b' -f -k gemm -s 2 -c 3", "'-oa b' -f true -kgemm -s=2 -c3",
                           "--output='a b' --force-overwrite=true --kernel-name gemm "
                           "--launch-skip=2 --launch-count 3"}) {
    SCOPED_TRACE(text);
    const RecordOptions options = ParseRecordOptions(text);
    EXPECT_EQ(options.output, "a b");
    EXPECT_TRUE(options.force);
    EXPECT_THAT(options.given,
                ElementsAre("--kernel-name=gemm", "--launch-skip=2", "--launch-count=3"));
    const CounterOptions& counters = options.counters;
    EXPECT_THAT(std::tie(counters.set, counters.kernel_filter, counters.launch_skip,
                         counters.launch_count, counters.every_launch),
                FieldsAre("basic", "gemm", 2, 3, false));
  }
  EXPECT_FALSE(ParseRecordOptions("-f false").force);
}

TEST(RecordOptions, ImplyTheBasicSetOnlyWithoutMetrics) {
  for (const char* text : {"-k a", "-s 1", "-c 1", "--every-launch"}) {
    EXPECT_EQ(ParseRecordOptions(text).counters.set, "basic") << text;
  }
  const CounterOptions counters = ParseRecordOptions("-k a --metrics x,y --metrics z").counters;
  EXPECT_EQ(counters.set, "");
  EXPECT_THAT(counters.metrics, ElementsAre("x", "y", "z"));
}

TEST(RecordOptions, EndWhereTheProgramBegins) {
  EXPECT_THAT(ParseRecordCommand({"-q", "app", "-f"}).program, ElementsAre("app", "-f"));
  EXPECT_THAT(ParseRecordCommand({"-q", "--", "-app", "--"}).program, ElementsAre("-app", "--"));
  EXPECT_THAT(ParseRecordCommand({"-f", "true"}).program, ElementsAre("true"));
  EXPECT_THAT(ParseRecordCommand({"-f", "true", "app"}).program, ElementsAre("app"));
}

TEST(RecordOptions, TakeNsightSystemsSpellings) {
  const RecordOptions options = ParseRecordOptions(
      "-t cuda,osrt,cudnn -s none --cpuctxsw=none -w true -x true --stats=true -f true -y 1.5 -d "
      "2min "
      "-c cudaProfilerApi --capture-range-end=repeat-shutdown:3 --kill=SIGTERM --cudabacktrace=all "
      "--cuda-memory-usage true --cuda-graph-trace=graph:host-only --export=sqlite -e A=0,1,B=x=y");
  EXPECT_THAT(options.trace, FieldsAre(true, CallSelection::kThoseThatMatter, false, true, 0, true,
                                       true, true, false, testing::_, 30'000'000'000));
  EXPECT_THAT(options.windows, FieldsAre(Trigger::kProfilerApi, 1'500'000'000, 120'000'000'000, "",
                                         3, true, SIGTERM));
  const LauncherOptions& launcher = options.launcher;
  EXPECT_THAT(std::tie(launcher.stats, launcher.export_sqlite, launcher.environment),
              FieldsAre(true, true, ElementsAre(FieldsAre("A", "0,1"), FieldsAre("B", "x=y"))));
  EXPECT_THAT(options.warnings, ElementsAre(HasSubstr("tracing of osrt, cudnn")));
  EXPECT_FALSE(options.counters.enabled());
  EXPECT_THAT(options.given, testing::Not(testing::Contains(HasSubstr("x=y"))));
  EXPECT_EQ(ParseRecordOptions("--export report").output, "report");
}

TEST(RecordOptions, ChooseHowCountersAreTaken) {
  const RecordOptions sampled = ParseRecordOptions(
      "--gpu-metrics-devices 1 --gpu-metrics-frequency 20000 --metrics pcie__read_bytes");
  EXPECT_THAT(sampled.sampling, FieldsAre(true, 50'000, ElementsAre("pcie__read_bytes")));
  EXPECT_THAT(sampled.counters.devices, ElementsAre(1));
  EXPECT_FALSE(sampled.counters.enabled());
  EXPECT_EQ(ParseRecordOptions("--step s").counters.mode, ReplayMode::kStep);
  EXPECT_EQ(ParseRecordOptions("--step s").counters.set, "basic");
  EXPECT_EQ(ParseRecordOptions("--replay-mode app-range --nvtx-include D@r/").counters.step, "r@D");
}

TEST(RecordOptions, ExplainMistakes) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"--metrcs a", "Did you mean --metrics?"},
      {"-z", "unknown option -z"},
      {"--set fancy", "The sets are: basic"},
      {"-o", "--output: it needs a value"},
      {"-o ''", "the file name is empty"},
      {"-k ''", "the kernel name is empty"},
      {"--metrics ,", "the list is empty"},
      {"-c 0", "at least 1"},
      {"-s -1", "not a whole number"},
      {"-s 99999999999999999999", "not a whole number"},
      {"--quiet=maybe", "neither true nor false"},
      {"-k 'regex:('", "not a valid regular expression"},
      {"-t cdua", "not one of: gpu, cuda, cuda-all, nvtx"},
      {"-t osrt", "leaves nothing to record"},
      {"-t gpu --call-stack", "needs the calls"},
      {"-t nvtx --set basic", "need the GPU work"},
      {"--cpuctxsw process-tree", "--cpuctxsw: Kernelight lacks this option of Nsight Systems"},
      {"--pytorch=autograd", "not one of: autograd-nvtx, autograd-shapes-nvtx"},
      {"--gpu-metrics-set ga100", "lacks this option"},
      {"--sample-counters --set basic", "needs the GPU's counters to itself"},
      {"--sample-interval 10", "not between 1us and 10ms"},
      {"--step s --replay-mode application", "--step needs --replay-mode step"},
      {"--step s --cache-control all", "needs --replay-mode kernel"},
      {"--step s -t cuda", "Add nvtx"},
      {"--step s --every-launch", "each launch of one step"},
      {"--range s -k gemm", "all the kernels of a range together"},
      {"--replay-mode application --delay 1", "the same launches"},
      {"--export=hdf", "lacks Nsight Systems' export to hdf"},
      {"--delay -1", "is not a time"},
      {"--duration nan", "is not a time"},
      {"--duration 1e30", "is not a time"},
      {"-c nvtx", "add --nvtx-capture NAME"},
      {"-c hotkey", "not one of: none, cudaProfilerApi, nvtx"},
      {"--capture-range-end repeat:0", "at least 1"},
      {"--dormant -p step", "only one thing can start"},
      {"--dormant -y 1", "Give one of them"},
      {"--kill sigterm", "needs a last capture window"},
      {"--kernel-id gemm:3", "is not CONTEXT:STREAM:NAME:INVOCATION"},
      {"--kernel-id ::gemm:0", "count from 1"},
      {"--kernel-id '::gemm:('", "not a valid regular expression"},
      {"--devices ,", "the list is empty"},
      {"--budget 0", "no replay fits"},
      {"--section Ocupancy", "Did you mean Occupancy?"},
      {"--section regex:^x", "names no section"},
      {"--cache-control cold", "not one of: none, all"},
      {"--cache-control all --replay-mode launches", "needs --replay-mode kernel"},
      {"--nvtx-include /", "names no range"},
      {"--nvtx-exclude 'regex:(/'", "not a valid regular expression"},
      {"-t cuda --nvtx-include a/", "Add nvtx to --trace"},
      {"--top 3", "go together"},
      {"--top 3 --from a -s 1", "chooses the launches itself"},
      {"--top 3 --from a", "only `kernelight record` can do"},
      {"-e A", "not NAME=VALUE"},
      {"-o 'a", "a quote is not closed"},
      {"-o a b", "'b' is not an option"}};
  for (const auto& mistake : cases) {
    EXPECT_THAT([&] { ParseRecordOptions(mistake.first); },
                ThrowsMessage<Failure>(HasSubstr(mistake.second)))
        << mistake.first;
  }
}

TEST(MetricSets, HaveASummaryAlternativesAndOptionalMetrics) {
  const MetricSet* basic = FindMetricSet("basic");
  ASSERT_NE(basic, nullptr);
  EXPECT_THAT(basic->summary, testing::StartsWith("What limits a kernel"));
  EXPECT_THAT(basic->metrics,
              testing::Contains(FieldsAre(ElementsAre("smsp__inst_executed.sum"), false, false)));
  EXPECT_THAT(basic->metrics,
              testing::Contains(FieldsAre(
                  ElementsAre("dram__bytes_read.sum", "dram__bytes_op_read.sum"), true, false)));
}

TEST(OutputPattern, ExpandsAndAddsTheExtension) {
  setenv("PATTERN_TEST_RANK", "1.5", /*overwrite=*/1);
  EXPECT_EQ(ExpandOutputPattern("a"), "a.klt");
  EXPECT_EQ(ExpandOutputPattern("a.trace"), "a.trace");
  EXPECT_EQ(ExpandOutputPattern("v1.0/100%%"), "v1.0/100%.klt");
  EXPECT_EQ(ExpandOutputPattern("r%q{PATTERN_TEST_RANK}"), "r1.5.klt");
  EXPECT_EQ(ExpandOutputPattern("%h-%p"), HostName() + "-" + std::to_string(getpid()) + ".klt");
  EXPECT_EQ(ExpandOutputPattern("/dev/null"), "/dev/null");
}

TEST(OutputPattern, RejectsWhatItCannotExpand) {
  for (const char* pattern : {"a%", "%z", "%q", "%q{OPEN", "%q{PATTERN_TEST_UNSET}"}) {
    EXPECT_THAT([&] { ExpandOutputPattern(pattern); }, ThrowsMessage<Failure>(HasSubstr(pattern)));
  }
}

TEST(OutputPattern, NumbersPastTracesAndLeftoverParts) {
  const Sandbox box;
  box.Write("r1.klt", "");
  box.Write(PartPath("r2.klt", 1, 2), "");
  EXPECT_EQ(ClaimOutput(box / "r%n").trace(), box / "r3.klt");
  EXPECT_EQ(ClaimOutput(box / "r%i.klt").trace(), box / "r3.klt");
}

TEST(OutputPattern, TellsRanksApartUnlessItDoesSoItself) {
  EXPECT_EQ(PatternForRank("out/app", 0), "out/app");
  EXPECT_EQ(PatternForRank("out/app", 2), "out/app.rank2.klt");
  EXPECT_EQ(PatternForRank("app%n.trace", 2), "app%n.rank2.trace");
  EXPECT_EQ(PatternForRank("app%q{RANK}", 2), "app%q{RANK}");
}

TEST(RunStart, IsReadOnThisHostsClockOrByUnixTime) {
  const int64_t before_ns = NowNs();
  const std::string stamp = StampNow();
  EXPECT_THAT(ReadStamp(stamp), testing::AllOf(testing::Ge(before_ns), testing::Le(NowNs())));
  constexpr int64_t kHourNs = 3'600'000'000'000;
  const std::string foreign = "1:2:" + Hex(ReadClocks().unix_ns - kHourNs);
  EXPECT_NEAR(ReadStamp(foreign), NowNs() - kHourNs, kHourNs / 60.0);
}

TEST(PartFiles, AreFoundOnlyForTheirOwnTrace) {
  const Sandbox box;
  for (const std::string& name : {PartPath("a.klt", 9, 1), PartPath("a.klt", 8, 1),
                                  PartPath("b.klt", 7, 1), std::string("a.klt.notes.part")}) {
    box.Write(name, "");
  }
  const std::string trace = box / "a.klt";
  EXPECT_THAT(FindParts(trace), ElementsAre(FieldsAre(PartPath(trace, 8, 1), 8),
                                            FieldsAre(PartPath(trace, 9, 1), 9)));
  EXPECT_THAT(FindParts(box / "missing/a.klt"), testing::IsEmpty());
}

}  // namespace
}  // namespace klt::test
