// --cuda-graph-trace sample, from the fake GPU to the viewer. The fake aborts if a graph is traced
// whole after it was traced by node.
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

using ::testing::IsEmpty;

class GraphSamples : public OnFakeGpu {
 protected:
  static constexpr const char* kGraph =
      "capture [ push:layer launch:a,us=30 launch:a,us=30 pop launch:b,us=100 memset:64,us=5 ] "
      "instantiate ";

  std::string Record(const std::string& steps, const std::string& options = "") const {
    return Out("record -q -f -o t.klt --cuda-graph-trace sample:16 " + options + " fake_program " +
               kGraph + steps);
  }

  // The name, count, estimated count and total of each kernel.
  Json Kernels(const std::string& arguments = "t.klt") const {
    Json kernels = Json::array();
    for (const Json& row : Rows("stats -r cuda_gpu_kern_sum " + arguments, "cuda_gpu_kern_sum")) {
      kernels.push_back(
          {row["name"], row["count"], row.value("estimated_count", Json()), row["total_ns"]});
    }
    return kernels;
  }
};

// Blocks of 1, 2, 4 and 8 launches, and five of 16, have nine samples.
TEST_F(GraphSamples, RunEachLaunchOnceAndAddUpToAllOfThem) {
  EXPECT_EQ(Record("repeat:95 [ graph sync ] runs"), "runs 285\n");
  EXPECT_EQ(Names("graph").size(), 86);
  EXPECT_EQ(Names("kernel").size(), 27);
  EXPECT_EQ(Kernels(), R"([["b", 95, 86, 9500000], ["a", 190, 172, 5700000]])"_json);
  EXPECT_EQ(Kernels("t.klt -k a"), R"([["a", 190, 172, 5700000]])"_json);
  EXPECT_EQ(Kernels("t.klt --nvtx layer"), R"([["a", 190, 172, 5700000]])"_json);
  EXPECT_EQ(Kernels("t.klt --steps 20:60").at(0).at(1), 40);
  EXPECT_EQ(Kernels("t.klt --steps 70:71"), R"([["b", 1, 1, 100000], ["a", 2, 2, 60000]])"_json);
  EXPECT_EQ(Rows("stats t.klt -r cuda_gpu_mem_size_sum", "cuda_gpu_mem_size_sum")[0]["total_bytes"],
            95 * 64);
  const Json layer = Rows("stats t.klt -r nvtx_tree", "nvtx_tree").at(0);
  EXPECT_EQ(layer["gpu_ns"], 5'700'000);
  EXPECT_EQ(layer["estimated_gpu_ns"], 5'160'000);
}

TEST_F(GraphSamples, FollowAnUpdatedGraphByNode) {
  Record(
      "repeat:15 [ graph ] capture [ launch:c,us=30 launch:c,us=30 launch:c,us=100 memset:64 ] "
      "update repeat:40 [ graph ] sync");
  EXPECT_EQ(Kernels().at(0), R"(["c", 120, 0, 6400000])"_json);
  EXPECT_THAT(Run("stats t.klt").err, HasSubstr("traced by node from its first update on"));
}

TEST_F(GraphSamples, GiveNoLaunchTheNodesOfALaterUpdateUnderAFilter) {
  Record(
      "repeat:200 [ graph sync ] capture [ launch:a,us=30 launch:a,us=30 launch:c,us=100 memset:64 "
      "] "
      "update repeat:5 [ graph sync ]");
  EXPECT_EQ(Kernels("t.klt -k c"), R"([["c", 5, null, 500000]])"_json);
  EXPECT_EQ(Kernels("t.klt -k b").at(0).at(1), 200);
  for (const auto& [steps, count] : {std::pair("180:204", 20), std::pair("199:204", 1)}) {
    const Json kernels = Kernels(std::string("t.klt -k 'regex:^[bc]' --steps ") + steps);
    const std::map<std::string, int> counts = {{kernels[0][0], kernels[0][1]},
                                               {kernels[1][0], kernels[1][1]}};
    EXPECT_EQ(counts, (std::map<std::string, int>{{"b", count}, {"c", 4}}));
  }
}

TEST_F(GraphSamples, AreTakenOfAGraphThatChangesItsStreamEachTime) {
  EXPECT_EQ(Record("repeat:48 [ graph:7 graph:8 ] sync runs"), "runs 288\n");
  EXPECT_GE(Names("kernel").size(), 3 * 7);
}

TEST_F(GraphSamples, TraceAGraphWithoutATwinByNode) {
  setup_ += "export FAKE_CUDA_FAIL_GRAPH=1\n";
  EXPECT_EQ(Record("repeat:20 [ graph ] sync runs"), "runs 60\n");
  EXPECT_THAT(Names("graph"), IsEmpty());
  EXPECT_EQ(Kernels().at(0), R"(["b", 20, null, 2000000])"_json);
}

TEST_F(GraphSamples, AreTakenInAWindowThatOpensLate) {
  Record("repeat:200 [ graph ] sync profiler:start repeat:5 [ graph ] sync profiler:stop",
         "-c cudaProfilerApi");
  EXPECT_EQ(Kernels().at(0).at(1), 5);
}

TEST_F(GraphSamples, AddUpOverRanksOfWhichOneHasNone) {
  box_.Run("mkdir job");
  for (const char* rank : {"RANK=0 how=node", "RANK=1 how=sample:16"}) {
    ASSERT_EQ(box_.Run(setup_ + "export " + rank + " WORLD_SIZE=2; kernelight record -q " +
                       "-o job/$RANK.klt --cuda-graph-trace $how fake_program " + kGraph +
                       "repeat:95 [ graph ] sync")
                  .status,
              0);
  }
  EXPECT_EQ(Kernels("job").at(0), R"(["b", 190, 86, 19000000])"_json);
  EXPECT_EQ(Rows("stats job -r cuda_gpu_kern_sum", "cuda_gpu_kern_sum")[0]["avg_ns"], 100'000);
}

TEST_F(GraphSamples, AreRefusedWithCountersOrABadPeriod) {
  ExpectRefusal("record --cuda-graph-trace sample --set basic true", 2, "every launch");
  ExpectRefusal("record --cuda-graph-trace sample:1 true", 2, "at least 2");
}

}  // namespace
}  // namespace klt::test
