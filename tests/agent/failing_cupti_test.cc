// Each of CUPTI's functions fails in turn, in each way of recording.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::IsEmpty;

struct Way {
  const char* name;
  const char* options;
  const char* environment = "";
  const char* first_steps = "";
};

void PrintTo(const Way& way, std::ostream* out) { *out << way.name; }

// The functions are those that a good run calls, so a new one is covered as soon as it is used.
class EachCuptiCall : public AgentTest, public testing::WithParamInterface<Way> {
 protected:
  Outcome RunWith(const std::string& options, const std::string& environment) const {
    return Run(
        "rm -rf passes; cp -r trials passes\n" +
        Preloaded("-f " + options,
                  std::string(GetParam().first_steps) +
                      " launch:_Z1kv sync push:r capture [ launch:node ] pop instantiate graph "
                      "repeat:8 [ push:step launch:_Z1kv,us=300 copy:h2d sync:7 pop ] runs exit:3",
                  GetParam().environment + (" " + environment)));
  }

  // Application replay takes no pass in its first run.
  void SetUp() override {
    Run("mkdir trials");
    RunWith(GetParam().options, "KERNELIGHT_PASS_RUN=0");
    Run("rmdir trials; mv passes trials");
  }

  // With how often each was called, up to 2.
  std::map<std::string, int> Functions(const std::string& options) const {
    EXPECT_EQ(RunWith(options, "FAKE_CUPTI_LOG=calls").status, 3);
    const std::string log = Run("cat calls; rm calls").out;
    std::map<std::string, int> calls;
    for (const std::string_view function : SplitList(log, "\n")) ++calls[std::string(function)];
    return calls;
  }

  // What a user would miss.
  static auto Yield(const Recording& recording) {
    size_t values = 0;
    for (const CountersEvent& each : recording.counters) {
      values += each.values.size() + each.samples.metrics.size();
    }
    return std::tuple(TimedKernels(recording), recording.transfers.size(), recording.calls.size(),
                      recording.syncs.size(), values, recording.instructions.size(),
                      recording.cubins.size(), recording.losses);
  }
};

TEST_P(EachCuptiCall, FailsInTurnAndIsSurvivedAndExplained) {
  const std::string options = GetParam().options;
  std::map<std::string, int> functions = Functions(options);
  const Outcome good_outcome = RunWith(options, "");
  const Recording good = Load();
  if (!options.empty()) {
    for (const auto& [function, calls] : Functions("")) {
      if (calls >= functions[function]) functions.erase(function);
    }
  }
  ASSERT_THAT(functions, testing::Not(IsEmpty()));
  for (const auto& [function, calls] : functions) {
    for (const std::string when : {"", "@2"}) {
      // The host API asks no GPU, so it does not begin to fail later on. It is also the slowest.
      if (!when.empty() && (calls < 2 || function.starts_with("cuptiProfilerHost"))) continue;
      const std::string fault = "FAKE_CUPTI_FAIL=" + function + (":999" + when);
      SCOPED_TRACE(fault);
      const Outcome outcome = RunWith(options, fault);
      EXPECT_EQ(outcome.status, 3) << outcome.err;
      EXPECT_EQ(outcome.out, good_outcome.out) << "each kernel has left its mark once";
      const Recording recording = Load();
      EXPECT_TRUE(recording.complete);
      if (Yield(recording) == Yield(good)) continue;
      EXPECT_NE(outcome.err, good_outcome.err);
      EXPECT_TRUE(recording.notices != good.notices || recording.losses != good.losses);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(
    , EachCuptiCall,
    testing::Values(
        Way{"Tracing", ""}, Way{"Basic", "--set basic"},
        Way{"Probed", "--metrics smsp__inst_executed.sum", "", "buffer:x,pinned"},
        Way{"Full", "--section SourceCounters,PmSampling", "FAKE_CUPTI_PROMPT_HOST=1"},
        Way{"Steps", "--replay-mode step --step step --metrics smsp__inst_executed.sum"},
        Way{"Sessions", "--replay-mode step --step step --metrics smsp__inst_executed.sum",
            "FAKE_CUPTI_VERSION=26"},
        Way{"Ranges", "--replay-mode range --step step --metrics smsp__inst_executed.sum"},
        Way{"Runs", "--replay-mode application --metrics smsp__inst_executed.sum",
            "KERNELIGHT_PASS_FOLDER=$PWD/passes KERNELIGHT_PASS_RUN=1"},
        Way{"Sampling", "--sample-counters"}),
    [](const auto& each) { return each.param.name; });

}  // namespace
}  // namespace klt::test
