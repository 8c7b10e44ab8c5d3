// What NVTX says beyond a range's name, from the program to the viewer. The scenarios are in
// tests/fake_cupti/nvtx_scenarios.cc.
#include "tests/cli/recording_fixture.h"

namespace klt::test {
namespace {

class NvtxDetails : public OnFakeGpu {
 protected:
  // Each range and mark in order, as [name, arguments].
  Json Annotations() const {
    Json found = Json::array();
    for (const Json& row : Rows("timeline t.klt", "events")) {
      if (row["kind"] != "range" && row["kind"] != "mark") continue;
      found.push_back(Json::array({row["name"], row["arguments"]}));
    }
    return found;
  }

  Json Losses() const {
    Json counts = Json::object();
    for (const Json& row : Rows("info t.klt", "losses")) counts[row["name"]] = row["count"];
    return counts;
  }

  Json StreamNames() const {
    Json names = Json::object();
    for (const Json& row : Rows("timeline t.klt", "events")) {
      if (!row["device"].is_null()) names[row["stream"].dump()] = row["stream_name"];
    }
    return names;
  }
};

class NcclCalls : public OnFakeGpu {
 protected:
  Json Collectives() const {
    Json found = Json::array();
    for (const Json& row : Rows("stats -r nccl_trace t.klt", "nccl_trace")) {
      found.push_back({row["operation"], row["bytes"], row["sequence"], row["replay"],
                       row["from_rank"], row["to_rank"], row["algorithm"]});
    }
    return found;
  }
};

TEST_F(NcclCalls, AreNumberedFromTheStartAndKeptForGraphsOfEarlierCaptures) {
  Out("record -q -c cudaProfilerApi -o t.klt fake_scenarios nccl nccl-capture open-window nccl "
      "replay replay close-window");
  EXPECT_EQ(Collectives(), R"([["AllGather", 400, 2, null, null, null, "RING"],
                               ["SendRecv", 30, 1, null, 0, 2, null],
                               ["AllGather", 400, 1, 0, null, null, "RING"],
                               ["AllGather", 400, 1, 1, null, null, "RING"]])"_json);
}

TEST_F(NcclCalls, LeaveTheUsersPluginInPlace) {
  // A copy of ours reports to nobody, so no algorithm is known where NCCL took it.
  box_.Run("mkdir own; cp $BUILD/lib/kernelight/libnccl-profiler.so own");
  const std::string fake = setup_;
  for (const char* way :
       {"export NCCL_PROFILER_PLUGIN=$PWD/own/libnccl-profiler.so", "LD_LIBRARY_PATH+=:$PWD/own"}) {
    setup_ = fake + way;
    Out("record -q -f -o t.klt fake_scenarios nccl");
    EXPECT_EQ(Collectives().at(0), R"(["AllGather", 400, 0, null, null, null, null])"_json) << way;
  }
}

TEST_F(NvtxDetails, ARangeThatEndsThroughThePayloadExtensionEnds) {
  EXPECT_EQ(Out("record -q -t nvtx -o t.klt fake_scenarios collectives"), "0\n");
  EXPECT_EQ(Annotations(), R"([
      ["collectives:init", {"rank": 3}],
      ["collectives:reduce", {"communicator": 18364758544493064721, "size": 4096, "operation": "Max"}],
      ["collectives:init", null]])"_json);
  for (const Json& row : Rows("stats t.klt -r nvtx_tree", "nvtx_tree")) EXPECT_EQ(row["depth"], 0);
  EXPECT_THAT(Out("timeline t.klt --format csv"), Not(HasSubstr("cut")));
  EXPECT_EQ(Losses(), Json::object());
}

TEST_F(NvtxDetails, APayloadCanNameARangeAndItsEndCanAmendIt) {
  Out("record -q -t nvtx -o t.klt fake_scenarios payload-calls");
  EXPECT_EQ(Annotations(), R"([
      ["pushed", {"color": "#112233", "step": 1, "loss": 0.5}],
      ["renamed", {"color": "#445566", "step": 3}],
      ["marked", {"color": "#000000", "step": 4}],
      ["never ends", {"color": "#000000", "step": 5}]])"_json);
}

TEST_F(NvtxDetails, CategoriesColoursAndPlainPayloadsAreKept) {
  Out("record -q -t nvtx -o t.klt fake_scenarios attributes");
  EXPECT_EQ(Annotations(), R"([
      ["whole", {"category": 1, "category name": "loading", "color": "#76b900", "payload": 12}],
      ["plain", null],
      ["solver:negative", {"category": 1, "category name": "\u00e9tape\u001b", "payload": -7}],
      ["fraction", {"payload": 0.10000000149011612}]])"_json);
  setup_ += "export COLUMNS=160";
  EXPECT_THAT(
      Out("timeline --list t.klt"),
      AllOf(HasSubstr("category=loading (1), color=#76b900, payload=12"),
            HasSubstr("category=\u00e9tape\\x1b (1), payload=-7"), HasSubstr("payload=0.1\n")));
}

TEST_F(NvtxDetails, StructuredPayloadsFollowTheirSchemas) {
  Out("record -q -t nvtx -o t.klt fake_scenarios layouts");
  EXPECT_EQ(Annotations(), R"([
      ["aligned", {"small": -2, "point.x": -3, "point.y": 1.5, "shape[0]": 4, "shape[1]": 5,
                   "label": "abc", "flags": "read|run", "half": -2.5, "address": "0x0",
                   "registered": "kept"}],
      ["packed", {"first": 1, "second": 70000}],
      ["dynamic", {"length": 2, "values[0]": 8, "values[1]": 9, "text": "a\ud83d\ude00", "last": 10}],
      ["union", {"selector": 1, "value.real": 2.5}],
      ["string", {"payload": "unsized"}],
      ["raw", {"payload": "ab01"}]])"_json);
  EXPECT_EQ(Losses(), Json::object());
}

TEST_F(NvtxDetails, AWrongPayloadIsCountedAndCostsNeitherTheRangeNorTheProgram) {
  Out("record -q -t nvtx -o t.klt fake_scenarios wrong-payloads");
  EXPECT_EQ(Annotations(), R"([
      ["wild pointer", {"after": 9}], ["short", {"inside": 8}], ["circular", null],
      ["endless", {"values[0]": 8, "values[1]": 9}], ["unregistered", null]])"_json);
  EXPECT_EQ(Losses(), R"({"nvtx_unread_payloads": 5})"_json);
}

TEST_F(NvtxDetails, ARangeThatWasDroppedIsNotAlsoAnUnmatchedEnd) {
  Out("record -q -t nvtx -o t.klt fake_scenarios many-open-ranges");
  EXPECT_EQ(Losses(), R"({"nvtx_dropped_ranges": 50000, "nvtx_unmatched_ends": 1})"_json);
  EXPECT_EQ(Rows("info t.klt", "processes")[0]["ranges"], 200'000);
}

const char* const kStreamNames =
    R"({"0": "main", "13": "upload", "14": "r\u00e9duction\u001b[2J", "15": "resource", "16": null})";

TEST_F(NvtxDetails, StreamsKeepTheirNames) {
  Out("record -q -o t.klt fake_scenarios name-streams use-streams");
  EXPECT_EQ(StreamNames(), Json::parse(kStreamNames));
  for (const char* command : {"timeline t.klt", "timeline --list t.klt"}) {
    EXPECT_THAT(Out(command), AllOf(HasSubstr("stream 13 (upload)"), Not(HasSubstr("\x1b"))));
  }
}

TEST_F(NvtxDetails, NamesFromBeforeAWindowOrARecordingHold) {
  Out("record -q -o t.klt -c cudaProfilerApi fake_scenarios name-streams open-window use-streams "
      "close-window");
  EXPECT_EQ(StreamNames(), Json::parse(kStreamNames));

  ASSERT_EQ(box_.Run(setup_ + "fake_scenarios name-streams record use-streams stop").status, 0);
  const Json names = StreamNames();
  EXPECT_EQ(names["13"], "upload");
  EXPECT_EQ(names["15"], "resource");
}

}  // namespace
}  // namespace klt::test
