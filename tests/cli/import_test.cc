// import, and the reports on imported traces. The public traces, and what `nsys stats` printed for
// one of them, are not part of the project: those tests skip unless ../shared/data has them.
#include <filesystem>

#include "common/base/text.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/render/terminal.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

const std::string kData = KERNELIGHT_SOURCE_DIR "/../shared/data/";

class Import : public Cli {
 protected:
  std::pair<int, int64_t> KernelsAndTime(const std::string& trace) const {
    std::pair<int, int64_t> totals;
    for (const Json& row : Rows("stats -r cuda_gpu_kern_sum " + trace, "cuda_gpu_kern_sum")) {
      totals.first += row["count"].get<int>();
      totals.second += row["total_ns"].get<int64_t>();
    }
    return totals;
  }

  void MakeDatabase(const std::string& statements) const {
    box_.Write("make.sql", statements);
    ASSERT_EQ(box_.Run("python3 -c \"import sqlite3; sqlite3.connect('synthetic.sqlite')"
                       ".executescript(open('make.sql').read())\"")
                  .status,
              0);
  }
};

class PublicTraces : public Import {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(kData)) GTEST_SKIP() << "there is no " << kData;
  }
  void Convert(const std::string& name) const {
    Out("import -f -o t.klt " + JoinWords({kData + name}));
  }
};

TEST_F(PublicTraces, EveryReportEqualsNsightSystems) {
  Convert("nsys/power_iteration.sqlite");
  int reports = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(kData + "nsys/power_iteration.expected")) {
    const std::string report = entry.path().stem();
    const std::string expected = ReadFile(entry.path());
    std::string ours = Out("stats t.klt --format csv -r " + report);
    if (report.ends_with("_trace")) ours.resize(expected.size());  // Only its head was kept.
    EXPECT_EQ(ours, expected) << report;
    ++reports;
  }
  EXPECT_EQ(reports, 11);
}

TEST_F(PublicTraces, HaveTheirKnownTotals) {
  for (const auto& [name, totals] :
       std::map<std::string, std::pair<int, int64_t>>{{"alexnet", {79, 10'692'000}},
                                                      {"rank0", {1154, 606'519'000}},
                                                      {"rank1", {1104, 651'026'000}},
                                                      {"cpu_only", {0, 0}}}) {
    Convert("kineto/" + name + ".json.gz");
    EXPECT_EQ(KernelsAndTime("t.klt"), totals) << name;
    EXPECT_THAT(Out("timeline t.klt"), HasSubstr("NVTX"));
  }
  for (const auto& [name, kernels] : {std::pair("before", 4010), {"after", 3587}}) {
    Convert(std::string("nsys/two_gpu_") + name + ".sqlite");
    EXPECT_EQ(KernelsAndTime("t.klt").first, kernels);
    EXPECT_EQ(Rows("info t.klt", "devices").size(), 2);
  }
}

TEST_F(Import, CarriesRanksAndGraphs) {
  MakeDatabase(R"(
    CREATE TABLE StringIds(id, value); INSERT INTO StringIds VALUES (1, 'add');
    CREATE TABLE META_DATA_CAPTURE(name, value);
    INSERT INTO META_DATA_CAPTURE VALUES ('PROCESS_0:ENVIRONMENT_VARIABLE', 'TOKEN="secret"'),
                                         ('PROCESS_0:ENVIRONMENT_VARIABLE', 'RANK="3"');
    CREATE TABLE NVTX_EVENTS(start, end, eventType, text, globalTid);
    INSERT INTO NVTX_EVENTS VALUES (0, 9, 59, 'capture', 5), (0, 9, 59, 'other thread', 6),
                                   (15, 25, 59, 'instantiate', 5);
    CREATE TABLE CUDA_GRAPH_NODE_EVENTS(start, globalTid, graphNodeId, originalGraphNodeId);
    INSERT INTO CUDA_GRAPH_NODE_EVENTS VALUES (4, 5, 11, NULL), (20, 5, 22, NULL), (21, 5, 22, 11);
    CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL(start, end, shortName, graphNodeId);
    INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES (30, 40, 1, 22);
    CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE(start, end, graphId);
    INSERT INTO CUPTI_ACTIVITY_KIND_GRAPH_TRACE VALUES (50, 350, 2);)");
  Out("import synthetic.sqlite -o t.klt");
  viewer::Trace trace = *viewer::LoadTrace({box_ / "t.klt"});
  EXPECT_THAT(trace.processes.at(0).info.environment, ::testing::ElementsAre("RANK=3"));
  const viewer::GraphNode node = trace.graph_nodes[trace.work[0].graph_node];
  EXPECT_EQ(node.id, 22);
  ASSERT_EQ(trace.scopes[node.scope].size(), 1);
  EXPECT_EQ(trace.texts[trace.scopes[node.scope][0].name], "capture");
  EXPECT_EQ(KernelsAndTime("t.klt"), (std::pair<int, int64_t>(1, 10)));
  setup_ = "export COLUMNS=200";
  EXPECT_THAT(Out("stats t.klt -r cuda_gpu_kern_sum"),
              AllOf(HasSubstr("300 ns in 1 launch"), HasSubstr("[CUDA graph 2]")));

  box_.Write("t.json", R"({"distributedInfo": {"rank": 2}, "traceEvents": [{"ph": "X",
    "cat": "kernel", "name": "add", "ts": 1, "dur": 1, "args": {"graph node id": 4294967297}}]})");
  Out("import -f t.json -o t.klt");
  trace = *viewer::LoadTrace({box_ / "t.klt"});
  EXPECT_EQ(trace.processes.at(0).rank, 2);
  EXPECT_EQ(trace.graph_nodes[trace.work[0].graph_node].id, 4294967297);
}

TEST_F(Import, RefusesToCountAProcessAgainThroughItsExport) {
  for (const std::string format : {"sqlite", "chrome"}) {
    Out("export matmul.klt -o " + format + " --to " + format);
    Out("import " + format + " -o " + format + ".klt");
    Out("summarize " + format + ".klt -o " + format + ".kls");
    ExpectRefusal("stats matmul.klt " + format + ".klt", 1, format + ".klt both have process");
  }
  ExpectRefusal("diagnose sqlite.klt chrome.klt", 1, "could count twice");
  ExpectRefusal("stats sqlite.kls chrome.kls", 1, "could count twice");
  EXPECT_EQ(KernelsAndTime("sqlite.klt sqlite.klt"), KernelsAndTime("matmul.klt"));

  box_.Run("cat matmul.klt chrome.klt > both.klt");
  const auto merged = Run("stats both.klt");
  EXPECT_EQ(merged.status, 0);
  EXPECT_THAT(merged.err, HasSubstr("both.klt has process 651 twice"));
}

TEST_F(Import, TellsRunsWithTheSameProcessIdApart) {
  const auto import_at = [&](const std::string& name, const std::string& us) {
    box_.Write(name + ".json", R"({"traceEvents": [{"ph": "X", "cat": "kernel", "name": ")" + name +
                                   R"(", "dur": 9000, "ts": )" + us + "}]}");
    Out("import " + name + ".json -o " + name + ".klt");
  };
  import_at("first", "1700000000000000");
  import_at("later", "1700000000001000");
  import_at("no_clock", "5");
  import_at("none_either", "5");
  EXPECT_EQ(KernelsAndTime("first.klt later.klt no_clock.klt none_either.klt").first, 4);
}

TEST_F(Import, ReadsGzipAndPipesOfEitherKind) {
  for (const std::string format : {"sqlite", "chrome"}) {
    Out("export -f matmul.klt -o file --to " + format);
    box_.Run("gzip < file > 'a name'");
    for (const std::string source : {"'a name'", "<(cat file)", "<(gzip < file)"}) {
      Out("import -f -o t.klt " + source);
      EXPECT_EQ(KernelsAndTime("t.klt"), KernelsAndTime("matmul.klt")) << format << source;
    }
  }
}

TEST_F(Import, RefusesWhatPassesALimitUnderACapOnMemory) {
  box_.Run(R"(
    { printf '[{"name": "'; head -c 20M /dev/zero | tr '\0' a; } > long.json
    { printf '{"other": ['; yes '0,' | head -c 40M; } | gzip > bomb.gz)");
  MakeDatabase(R"(
    CREATE TABLE StringIds(id, value AS (zeroblob(id)));
    CREATE VIEW NVTX_EVENTS AS WITH RECURSIVE endless(start) AS
      (SELECT 1 UNION ALL SELECT start FROM endless) SELECT start FROM endless;)");
  setup_ = "ulimit -v 300000";
  ExpectRefusal("import -o t.klt long.json", 1, "over 16 MiB");
  ExpectRefusal("import -o t.klt bomb.gz", 1, "over 300 times its size");
  ExpectRefusal("import -o t.klt synthetic.sqlite", 1, "no CUDA or NVTX events");
  MakeDatabase("INSERT INTO StringIds(id) VALUES (900000000);");
  ExpectRefusal("import -o t.klt synthetic.sqlite", 1, "over 16 MiB");
}

using RecordedReports = Cli;

TEST_F(RecordedReports, LeaveTheProfilerOutAndFitTheTerminal) {
  const Json projected =
      Rows("stats matmul.klt -r nvtx_gpu_proj_sum --nvtx 'Kernel Execution'", "nvtx_gpu_proj_sum")
          .at(0);
  EXPECT_EQ(projected["gpu_operations"], 12);
  EXPECT_NEAR(projected["total_ns"], 4.3e6, 0.5e6);
  for (const Json& row : Rows("stats matmul.klt -r cuda_kern_exec_sum", "cuda_kern_exec_sum")) {
    EXPECT_EQ(row["count"], 5);  // The sixth launch was replayed.
  }
  setup_ = "export COLUMNS=80";
  const std::string text =
      Out("stats matmul.klt -r cuda_gpu_sum,cuda_gpu_trace,cuda_api_trace,"
          "cuda_kern_exec_sum,nvtx_gpu_proj_sum,nvtx_kern_sum");
  for (const std::string_view line : SplitList(text, "\n"))
    EXPECT_LE(viewer::DisplayWidth(line), 80) << line;
}

}  // namespace
}  // namespace klt::test
