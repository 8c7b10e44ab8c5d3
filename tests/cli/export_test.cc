// export, judged by importing it again, by the rules of its viewers and, where nsys is on the PATH
// or in $NSYS, by `nsys stats`.
#include <cmath>
#include <set>

#include "common/base/text.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/trace/append.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;

constexpr uint64_t kNode = uint64_t{3} << 32 | 1;

// One of everything.
std::string SyntheticRank(const std::string& host, uint32_t rank, uint32_t pid = 100) {
  const ModuleInfo module{"/absent/app", "id"};
  const int64_t slower = rank * 10;
  const auto fill = [&](ChunkBuilder& builder) {
    builder.description().SetProcess({.pid = pid,
                                      .host = host,
                                      .arguments = {"/bin/app", "a b"},
                                      .environment = {"RANK=" + std::to_string(rank)},
                                      .start_ns = kStart,
                                      .has_windows = true});
    builder.description().SetWindow(At(5, 9000));
    builder.description().SetDevice({.name = "GPU of " + host});
    builder.Add(SpanEvent{SpanKind::kCudaStartup, 100, At(11, 19)});
    builder.Add(CallEvent{100, At(10, 20 + slower), 1, "cudaMalloc"});
    builder.Add(AllocationEvent{kStart + 15, 1, 0x7000, 4096, 0, MemoryKind::kDevice});
    builder.Add(CallEvent{100, At(100, 200 + slower), 2, "cudaLaunchKernel"});
    builder.Add(CallStackEvent{2, {{&module, 0x1234}}});
    builder.Add(Launch("_Z3addPf", At(300, 1300 + slower), 2));
    builder.Add(CallEvent{100, At(400, 450 + slower), 3, "cudaGraphLaunch"});
    KernelEvent node = Launch("node", At(1400, 1700 + slower), 3);
    node.work.graph_node = kNode;
    builder.Add(node);
    builder.Add(GraphNodeEvent{kNode, 0, {{"captured", "library"}}});
    builder.Add(CallEvent{100, At(500, 550 + slower), 4, "cuMemsetD8Async"});
    builder.Add(TransferEvent{{{0, 1, 7}, At(1800, 1900 + slower), 4},
                              {64, TransferKind::kMemset, {}, MemoryKind::kDevice}});
    builder.Add(CallEvent{100, At(600, 640 + slower), 5, "cudaMemcpyPeerAsync"});
    builder.Add(TransferEvent{
        {{0, 1, 8}, At(2000, 2200 + slower), 5},
        {1 << 20, TransferKind::kPeerToPeer, MemoryKind::kDevice, MemoryKind::kDevice, 0, 1}});
    builder.Add(CallEvent{100, At(700, 2300 + slower), 6, "cudaStreamSynchronize"});
    builder.Add(SyncEvent{At(710, 2290), 6, SyncKind::kStream, 1, 8});
    builder.Add(RangeEvent{100, At(90, 250), "inner", "library"});
    builder.Add(RangeEvent{100, At(80, 3000), "step"});
    builder.Add(RangeEvent{100, At(3100, 3500), "load", "", RangeStyle::kStartEnd});
    builder.Add(RangeEvent{100, At(3600, 3600), "mark", "", RangeStyle::kMark});
  };
  return Synthetic(fill, /*pid=*/100 + rank, /*unix_offset_ns=*/rank * 5);
}

class Export : public Cli {
 protected:
  Export() { box_.Write("job.klt", SyntheticRank("a", 0) + SyntheticRank("b", 1)); }

  void RoundTrip(const std::string& trace, const std::string& format = "sqlite") const {
    Out("export -f --to " + format + " -o t." + format + " " + trace);
    Out("import -f t." + format + " -o back.klt");
  }

  // The events of the export to chrome that have this phase.
  std::vector<Json> Events(const std::string& phase) const {
    const Json file = Json::parse(box_.Read("t.chrome"));
    std::vector<Json> events;
    for (const Json& event : file.at("traceEvents")) {
      if (event.at("ph") == phase) events.push_back(event);
    }
    return events;
  }

  std::string Query(const std::string& sql) const {
    box_.Write("query.sql", sql);
    return box_
        .Run(
            "python3 -c \"import sqlite3\nfor row in sqlite3.connect('t.sqlite')"
            ".execute(open('query.sql').read()): print(*row)\"")
        .out;
  }
};

class EachFormat : public Export, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Export, EachFormat, ::testing::Values("sqlite", "chrome"),
                         [](const auto& format) { return format.param; });

TEST_P(EachFormat, ThenImportLosesNoEvent) {
  box_.Write("more.klt",
             Synthetic(
                 [](ChunkBuilder& builder) {
                   builder.Add(Launch("untimed", {}, 1));
                   builder.Add(CallEvent{7, At(5, 9), 2, "cudaGraphLaunch", /*result=*/700});
                   builder.Add(RangeEvent{7, At(-50, 40), "began earlier"});
                   builder.AddOpenRange({7, At(45, 95), "never ended"});
                   builder.Add(KernelEvent{{{0, 1, 7}, At(10, 90), 2}, "[CUDA graph 2]", {}, 2});
                 },
                 /*pid=*/7));
  RoundTrip("job.klt more.klt", GetParam());
  const std::string list = "timeline --format json ";
  EXPECT_EQ(Out(list + "back.klt"), Out(list + "job.klt more.klt"));
  if (GetParam() == std::string("sqlite")) {
    EXPECT_EQ(Query("SELECT graphId, end - start FROM CUPTI_ACTIVITY_KIND_GRAPH_TRACE"), "2 80\n");
    EXPECT_EQ(Query("SELECT count(*) FROM KERNELIGHT_UNTIMED_KERNEL"), "1\n");
  }

  RoundTrip("job.klt", GetParam());
  const viewer::Trace back = *viewer::LoadTrace({box_ / "back.klt"});
  ASSERT_EQ(back.processes.size(), 2);
  const viewer::Process& second = back.processes[1];
  EXPECT_EQ(std::tuple(second.info.host, second.info.pid, second.rank), std::tuple("b", 100, 1));
  EXPECT_THAT(second.info.arguments, ElementsAre("/bin/app", "a b"));
  EXPECT_THAT(second.windows, ElementsAre(Interval{10, 9005}));
  EXPECT_EQ(second.devices.at(0).name, "GPU of b");
  EXPECT_EQ(back.spans.size(), 2);
  EXPECT_EQ(back.allocations.at(1).address, 0x7000);
  EXPECT_EQ(back.graph_nodes.at(1).id, kNode);
  EXPECT_EQ(back.texts[back.scopes[back.graph_nodes[1].scope].at(0).name], "captured");
  const viewer::Frame frame = back.stacks.at(1).at(0);
  EXPECT_EQ(std::tuple(back.modules[frame.module].build_id, frame.address),
            std::tuple("id", 0x1234));
}

TEST_P(EachFormat, KeepsCountersAndLeavesTheProfilerOut) {
  RoundTrip("matmul.klt", GetParam());
  for (const std::string command :
       {"raw --format csv ", "counters --format json ", "stats --format csv ",
        "stats -r nvtx_gpu_proj_sum --format csv "}) {
    EXPECT_EQ(Out(command + "back.klt"), Out(command + "matmul.klt")) << command;
  }
}

// A launch from 1,000 to 1,250 ns, with three samples of two metrics from just before it.
std::string SyntheticSamples() {
  return Synthetic([](ChunkBuilder& builder) {
    builder.Add(Launch("_Z3addPf", At(1000, 1250), 1));
    builder.AddCodeVariant(1, 2);
    builder.Add(CountersEvent{.correlation = 9, .launch = 1, .kernel_name = "without values"});
    builder.Add(CountersEvent{
        .correlation = 1,
        .kernel_name = "_Z3addPf",
        .method = CounterMethod::kLaterLaunches,
        .passes = 3,
        .cache = CacheState::kCold,
        .metrics = {{"hits", "%"}, {"absent", ""}},
        .values = {12.5, NAN},
        .ran_apart = true,
        .clocks = {{1980, 1755}, {2619, 2619}},
        .samples = {
            {{"busy", "%"}, {"read", "byte"}}, -50, {100, 100, 150}, {1, 2, 3.25, 4, 5, 6}}});
  });
}

TEST_P(EachFormat, KeepsHowCountersWereTakenAndComments) {
  box_.Write("t.klt", SyntheticSamples());
  ASSERT_TRUE(
      viewer::AppendToTrace(box_ / "t.klt", {Comment{"Slow.", "me", 7, "_Z3addPf", "Occupancy"}})
          .ok());
  RoundTrip("t.klt", GetParam());
  const viewer::Trace back = *viewer::LoadTrace({box_ / "back.klt"});
  EXPECT_EQ(back.KernelName(back.counters.at(1).kernel), "without values");
  const viewer::Counters& launch = back.counters.at(0);
  EXPECT_EQ(std::tuple(launch.cache, launch.ran_apart, launch.passes, launch.values[0]),
            std::tuple(CacheState::kCold, true, 3, 12.5));
  EXPECT_EQ(launch.method, CounterMethod::kLaterLaunches);
  EXPECT_EQ(back.ValueOf(launch, "absent"), std::nullopt);
  EXPECT_THAT(launch.clocks.sm_mhz, ElementsAre(1980, 1755));
  EXPECT_EQ(std::pair(launch.samples.start_ns, launch.samples.metrics.at(1).unit),
            std::pair(int64_t{-50}, std::string("byte")));
  EXPECT_THAT(launch.samples.durations_ns, ElementsAre(100, 100, 150));
  EXPECT_THAT(launch.samples.values, ElementsAre(1, 2, 3.25, 4, 5, 6));
  EXPECT_EQ(back.work[0].timing, viewer::Timing::kTraced);
  EXPECT_EQ(back.kernels[back.work[0].detail].code_variant, 2);
  const Comment& comment = back.comments.at(0);
  EXPECT_EQ(
      std::tuple(comment.text, comment.author, comment.unix_ns, comment.kernel, comment.section),
      std::tuple("Slow.", "me", 7, "_Z3addPf", "Occupancy"));
}

TEST_F(Export, LaysSamplesAndCountersOverTheirLaunch) {
  box_.Write("t.klt", SyntheticSamples());
  RoundTrip("t.klt", "chrome");
  const Json kernel = Events("X").at(0);
  EXPECT_EQ(kernel["cat"], "kernel");
  EXPECT_EQ(kernel["name"], "add(float*)");
  EXPECT_EQ(kernel["args"]["counters"], Json::parse(R"({"hits": 12.5, "absent": null})"));
  std::map<double, double> busy;
  for (const Json& point : Events("C")) {
    EXPECT_EQ(point["pid"], kernel["pid"]);
    if (point["name"] == "busy (%)") busy[point["ts"]] = point["args"]["value"];
  }
  EXPECT_EQ(busy, (std::map<double, double>{{1, 1}, {1.05, 3.25}, {1.15, 5}, {1.25, 0}}));
}

TEST_F(Export, GivesPerfettoSlicesThatNestAndFlowsThatBind) {
  box_.Write("t.klt",
             Synthetic(
                 [](ChunkBuilder& builder) {
                   builder.Add(RangeEvent{100, At(0, 500), "outer"});
                   builder.Add(RangeEvent{100, At(400, 600), "crosses", "other"});
                   builder.Add(RangeEvent{100, At(50, 150), "load", "", RangeStyle::kStartEnd});
                   builder.Add(CallEvent{100, At(100, 200), 1, "cudaGraphLaunch"});
                   for (const int start : {300, 350, 900})
                     builder.Add(Launch("k", At(start, start + 100), 1));
                 },
                 /*pid=*/102));
  RoundTrip("t.klt job.klt", "chrome");
  const auto track = [](const Json& event) { return Json{event["pid"], event["tid"]}; };
  const auto ns = [](const Json& microseconds) {
    return std::lround(microseconds.get<double>() * 1000);
  };
  std::map<Json, std::vector<int64_t>> open_ends;
  std::map<std::pair<Json, int64_t>, Json> by_start;
  for (const Json& slice : Events("X")) {
    const int64_t start = ns(slice["ts"]);
    std::vector<int64_t>& ends = open_ends[track(slice)];
    while (!ends.empty() && ends.back() <= start) ends.pop_back();
    EXPECT_TRUE(ends.empty() || start + ns(slice["dur"]) <= ends.back()) << slice;
    ends.push_back(start + ns(slice["dur"]));
    by_start[{track(slice), start}] = slice["args"];
  }
  const std::vector<Json> starts = Events("s");
  const std::vector<Json> finishes = Events("f");
  ASSERT_EQ(std::pair(starts.size(), finishes.size()), std::pair(size_t{11}, size_t{11}));
  std::set<Json> ids;
  for (size_t i = 0; i < starts.size(); ++i) {
    EXPECT_TRUE(starts[i]["id"] == finishes[i]["id"] && ids.insert(starts[i]["id"]).second);
    const Json call = by_start.at({track(starts[i]), ns(starts[i]["ts"])});
    const Json work = by_start.at({track(finishes[i]), ns(finishes[i]["ts"])});
    EXPECT_EQ(call.at("correlation"), work.at("correlation"));
    EXPECT_EQ(call.value("recording", 0), work.value("recording", 0));
  }
  EXPECT_EQ(Events("C").at(0)["args"]["value"], 4096);
  const std::string list = "timeline --format json ";
  EXPECT_EQ(Out(list + "back.klt"), Out(list + "t.klt job.klt"));
}

TEST_F(Export, GzipsOnRequestAndByName) {
  Out("export matmul.klt -o plain.json");
  Out("export matmul.klt -o named.json.gz");
  Out("export matmul.klt --to=chrome --gzip -o asked");
  EXPECT_EQ(
      box_.Run("zcat named.json.gz | cmp - plain.json && zcat <asked | cmp - plain.json").status,
      0);
}

TEST_F(Export, HasTheFindingsOfDiagnose) {
  for (const std::string filter : {"", " -k regex:."}) {
    const std::string trace = "\"$SOURCE/tests/recordings/stalls/pageable_copy.klt\"" + filter;
    std::string expected;
    for (const Json& finding : Rows("diagnose " + trace, "findings")) {
      expected += finding["rule"].get<std::string>() + " " + finding["saved_ns"].dump() + "\n";
    }
    Out("export -f -o t.sqlite " + trace);
    EXPECT_THAT(expected, HasSubstr("pageable_copy"));
    EXPECT_EQ(Query("SELECT rule, savedTime FROM KERNELIGHT_FINDINGS ORDER BY place"), expected);
  }
}

TEST_F(Export, JoinsCountersToTheirKernels) {
  Out("export matmul.klt -o t.sqlite");
  EXPECT_EQ(Query("SELECT s.value FROM KERNELIGHT_COUNTERS c JOIN CUPTI_ACTIVITY_KIND_KERNEL k "
                  "USING (globalPid, correlationId) JOIN StringIds s ON s.id = k.shortName "
                  "WHERE metric = 'gpu__time_duration.sum' AND c.value = k.end - k.start"),
            "matmul_naive\nmatmul_tiled\n");
}

TEST_F(Export, GivesNsightSystemsTheSameReports) {
  if (box_.Run("command -v \"${NSYS:-nsys}\"").status != 0) {
    GTEST_SKIP() << "nsys is neither on the PATH nor in $NSYS";
  }
  // Rows with equal totals come in either order.
  const auto lines = [](const std::string& text) {
    const std::vector<std::string_view> all = SplitList(text, "\n");
    return std::multiset<std::string>(all.begin(), all.end());
  };
  const auto compare = [&](const std::string& trace, const std::string& reports) {
    const std::string flags = "stats --format csv -r " + reports + " ";
    Out("export -f -o t.sqlite " + trace);
    EXPECT_EQ(lines(box_.Run("\"${NSYS:-nsys}\" " + flags + "-q t.sqlite").out),
              lines(Out(flags + trace)));
  };
  const std::string summaries =
      "cuda_gpu_kern_sum,cuda_api_sum,cuda_gpu_mem_time_sum,cuda_gpu_mem_size_sum,cuda_gpu_sum,"
      "nvtx_sum,nvtx_gpu_proj_sum,nvtx_kern_sum";
  compare("matmul.klt", summaries);
  // Some of its reports cannot tell hosts apart.
  box_.Write("job.klt", SyntheticRank("a", 0) + SyntheticRank("a", 1, /*pid=*/200));
  // Replays move the times before them, and have no launch latency.
  compare("job.klt", summaries + ",cuda_gpu_trace,cuda_api_trace,cuda_kern_exec_sum");
}

TEST_F(Export, MakesEveryNameValidText) {
  box_.Write("t.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(RangeEvent{100, At(1, 2), "'); DROP TABLE x; \xFF"});
             }));
  Out("export t.klt -o t.sqlite");
  EXPECT_EQ(Query("SELECT hex(substr(text, -1)), length(text) FROM NVTX_EVENTS"), "EFBFBD 19\n");
  RoundTrip("t.klt", "chrome");
  EXPECT_EQ(Events("X").at(0)["name"], "'); DROP TABLE x; \uFFFD");
}

}  // namespace
}  // namespace klt::test
