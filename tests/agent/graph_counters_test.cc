// Counters for the kernels of CUDA graphs, which never change what the graph does.
#include "tests/agent/agent_fixture.h"

namespace klt::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

const std::string kBuffers = "buffer:x buffer:y ";
const std::string kGraph =
    "capture [ push:layer launch:a,adds=x pop memset:64 launch:b,adds=y launch:a,adds=x "
    "copy:d2d,bytes=8 ] instantiate ";

class GraphCounters : public AgentTest {
 protected:
  // The program must print what it does without a profiler.
  Recording RecordUnchanged(const std::string& options, const std::string& steps,
                            const std::string& environment = "") const {
    const std::string all = kBuffers + steps + " sync show:x show:y runs released";
    const Outcome outcome =
        Run(Preloaded("-f --metrics smsp__inst_executed.sum " + options, all, environment));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_EQ(outcome.out, Run("fake_program " + all).out);
    return Load();
  }

  // Each with the place of its node.
  static std::vector<std::string> Measured(const Recording& recording) {
    std::vector<std::string> names;
    names.reserve(recording.counters.size());
    for (const CountersEvent& each : recording.counters) {
      names.push_back(each.kernel_name + std::to_string(each.graph_node & 0xFFFF));
    }
    return names;
  }

  static auto Says(const std::string& text) { return Contains(Pair(testing::_, HasSubstr(text))); }
};

TEST_F(GraphCounters, AreTakenOnceForEachDistinctKernel) {
  const Recording recording = RecordUnchanged("", kGraph + "repeat:3 [ graph ]");
  EXPECT_THAT(Measured(recording), ElementsAre("a0", "b2"));
  EXPECT_THAT(recording.notices, IsEmpty());
  EXPECT_THAT(recording.losses, IsEmpty());
}

TEST_F(GraphCounters, LeaveTheTraceAsThatOfAnyLaunch) {
  const auto work_of = [](const Recording& recording) {
    std::multiset<std::tuple<std::string, uint64_t, uint32_t>> work;
    const auto add = [&](const StreamWork& each) {
      const auto call =
          std::ranges::find(recording.calls, each.correlation, &CallEvent::correlation);
      work.emplace(call == recording.calls.end() ? "" : call->name, each.graph_node,
                   each.stream.id);
    };
    for (const KernelEvent& kernel : recording.kernels) add(kernel.work);
    for (const TransferEvent& transfer : recording.transfers) add(transfer.work);
    return std::pair(work, NamesOf(recording.calls));
  };
  const Recording counted = RecordUnchanged("", kGraph + "graph");
  ASSERT_EQ(counted.kernels.size(), 3);
  EXPECT_EQ(work_of(counted), work_of(Record("-f", kBuffers + kGraph + "graph sync")));
  EXPECT_EQ(counted.counters.at(1).correlation, counted.kernels[0].work.correlation);
}

TEST_F(GraphCounters, AreChosenAsThoseOfOtherLaunches) {
  const std::string steps = kGraph + "graph push:token graph pop";
  EXPECT_THAT(Measured(RecordUnchanged("-k b", steps)), ElementsAre("b2"));
  EXPECT_THAT(Measured(RecordUnchanged("-s 2 -c 1", steps)), ElementsAre("a3"));
  EXPECT_THAT(Measured(RecordUnchanged("--every-launch --nvtx-include layer/", steps)),
              ElementsAre("a0", "a0"));
  EXPECT_THAT(Measured(RecordUnchanged("--every-launch --nvtx-include token/ --nvtx-exclude layer/",
                                       steps)),
              ElementsAre("b2", "a3"));
}

TEST_F(GraphCounters, FollowUpdatesAndDisabledNodes) {
  const Recording recording =
      RecordUnchanged("",
                      "capture [ launch:a,adds=x launch:b,adds=y ] instantiate graph disable:1 "
                      "capture [ launch:c,adds=y launch:d,adds=x ] update graph");
  EXPECT_THAT(Measured(recording), ElementsAre("a0", "b1", "c0"));
}

TEST_F(GraphCounters, ComeFromLaterLaunchesForAKernelThatCannotRunTwice) {
  const Recording recording = RecordUnchanged(
      "", "buffer:m,managed capture [ launch:k,adds=m ] instantiate graph graph show:m");
  ASSERT_THAT(Measured(recording), ElementsAre("k0"));
  EXPECT_EQ(recording.counters[0].method, CounterMethod::kLaterLaunches);
  EXPECT_THAT(NamesOf(recording.kernels), ElementsAre("k", "k"));
}

TEST_F(GraphCounters, SkipCollectivesAndLetAWaitingKernelBeReleased) {
  const Recording recording =
      RecordUnchanged("",
                      "capture [ launch:ncclKernel launch:a launch:waiter,polls=1,us=20000000 "
                      "launch:setter,releases=1 ] "
                      "instantiate graph");
  EXPECT_THAT(Measured(recording), ElementsAre("a1"));
  EXPECT_THAT(recording.notices, Says("waiter was skipped"));
}

TEST_F(GraphCounters, NeitherTheyNorTracingMakeALargeGraphWaitForEarlierWork) {
  const std::string steps =
      "capture [ repeat:1000 [ launch:a ] ] instantiate launch:waiter,polls=1,us=15000000 graph "
      "launch:setter,releases=1 sync released";
  for (const char* options :
       {"", "--cuda-graph-trace=sample", "--metrics smsp__inst_executed.sum -k a"}) {
    EXPECT_EQ(Run(Preloaded(std::string("-f ") + options, steps)).out,
              Run("fake_program " + steps).out)
        << options;
  }
}

TEST_F(GraphCounters, TracingLeavesTheUploadOfAGraphThatAllocatesToItsOwnStream) {
  const std::string steps =
      "capture [ repeat:1000 [ launch:a ] ] allocating instantiate launch:b,us=200000 graph runs";
  EXPECT_EQ(Run(Preloaded("-f", steps)).out, Run("fake_program " + steps).out);
  EXPECT_THAT(Record("-f", steps).spans,
              testing::Contains(testing::Field(&SpanEvent::kind, SpanKind::kWaitBeforeUpload)));
}

TEST_F(GraphCounters, AVainWaitIsToldOfAndTheNextGraphStillWaits) {
  const std::string graph = "capture [ repeat:1000 [ launch:a ] ] allocating instantiate ";
  const std::string steps =
      graph + "launch:b,us=3000000 graph sync " + graph + "launch:b,us=50000 graph sync";
  const auto result = Run(Preloaded("-f", steps));
  EXPECT_EQ(result.out, "more graph memory\n");
  EXPECT_THAT(result.err, HasSubstr("was held for a second"));
}

TEST_F(GraphCounters, TracingHoldsNoSmallerGraphThatAllocates) {
  const std::string steps =
      "capture [ repeat:600 [ launch:a ] ] allocating instantiate launch:b,us=200000 graph sync";
  for (const SpanEvent& span : Record("", steps).spans) {
    EXPECT_NE(span.kind, SpanKind::kWaitBeforeUpload);
  }
}

TEST_F(GraphCounters, TracingUploadsAGraphThatAllocatesElsewhereRatherThanHang) {
  // The waiter would give up if each of the graphs held the program for a second.
  const std::string steps =
      "launch:waiter,polls=1,us=15000000 repeat:20 [ capture [ repeat:1000 [ launch:a ] ] "
      "allocating instantiate graph ] launch:setter,releases=1 sync released";
  std::string uploads;
  for (int i = 0; i < 20; ++i) uploads += "more graph memory\n";
  EXPECT_EQ(Run(Preloaded("-f", steps)).out, uploads + Run("fake_program " + steps).out);
}

TEST_F(GraphCounters, AreLeftOutWithTheReasonIfTheGraphMustStayWhole) {
  const std::string conditional = "capture [ launch:a,adds=x ] conditional instantiate graph";
  EXPECT_THAT(RecordUnchanged("", conditional).notices, Says("it has conditional nodes"));
  EXPECT_THAT(RecordUnchanged("", kGraph + "graph", "FAKE_CUDA_FIXED_GRAPH=1").notices,
              Says("does not let a launch be changed"));
  const Recording recording = RecordUnchanged("", kGraph + "graph graph", "FAKE_CUDA_FAIL_GRAPH=3");
  EXPECT_THAT(recording.notices, Says("could not make a graph of its nodes"));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("skipped_graph_launches", 2)));
}

TEST_F(GraphCounters, RunEachNodeOnceWhicheverEventCannotBeMade) {
  for (int event = 1; event <= 18; ++event) {
    SCOPED_TRACE(event);
    RecordUnchanged("", kGraph + "graph", "FAKE_CUDA_FAIL_EVENT=" + std::to_string(event));
  }
}

TEST_F(GraphCounters, FailTheLaunchRatherThanLeaveWorkOut) {
  const Outcome outcome = Run(Preloaded("--metrics smsp__inst_executed.sum",
                                        kBuffers + kGraph + "graph", "FAKE_CUDA_FAIL_GRAPH=4"));
  EXPECT_EQ(outcome.status, 70);
  EXPECT_THAT(outcome.err, HasSubstr("could not be run to its end"));
}

}  // namespace
}  // namespace klt::test
