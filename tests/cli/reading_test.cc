// The reading commands on real recordings from an H100.
#include "common/base/text.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/render/terminal.h"

namespace klt::test {
namespace {

using Reading = Cli;

Json Find(const Json& rows, const std::string& key, const std::string& value) {
  for (const Json& row : rows) {
    if (row.at(key) == value) return row;
  }
  ADD_FAILURE() << "no row has " << key << " = " << value;
  return {};
}

TEST_F(Reading, RawHasTheCountsThatMatmulsSourceImplies) {
  EXPECT_THAT(
      Out("raw matmul.klt --format csv"),
      AllOf(StartsWith("Launch,Kernel,Metric,Unit,Value,PID,Rank\n"),
            HasSubstr("0,matmul_naive,smsp__inst_executed_op_global_ld.sum,inst,67108864,651,\n"),
            HasSubstr("0,matmul_naive,smsp__inst_executed_op_shared_ld.sum,inst,0,651,\n"),
            HasSubstr("6,matmul_tiled,smsp__inst_executed_op_global_ld.sum,inst,4194304,651,\n"),
            HasSubstr("6,matmul_tiled,smsp__inst_executed_op_shared_ld.sum,inst,41943040,651,\n")));
  EXPECT_THAT(Out("raw matmul.klt -k matmul_tiled"),
              AllOf(StartsWith("matmul_tiled, launch 6\n"), HasSubstr("41,943,040 inst"),
                    Not(HasSubstr("naive"))));
}

TEST_F(Reading, InfoListsDeviceAttributes) {
  const Json rows = Rows("info matmul.klt --attributes", "device_attributes");
  EXPECT_EQ(Find(rows, "attribute", "multiprocessor_count")["value"], 132);
  EXPECT_EQ(Find(rows, "attribute", "reserved_shared_memory_per_block")["value"], 1024);
}

TEST_F(Reading, CommentsAreKeptAndShownWhereTheyBelong) {
  const std::string counters = Out("counters matmul.klt --format json");
  Out("comment matmul.klt $'On \\e[31m all' --author ada");
  Out("comment matmul.klt -k matmul_tiled 'On tiles'");
  Out("comment matmul.klt -k regex:matmul --section occ --add matmul.klt");
  const Json rows = Rows("comment matmul.klt", "comments");
  ASSERT_EQ(rows.size(), 4);
  EXPECT_EQ(rows[0]["text"], "On \x1b[31m all");
  EXPECT_EQ(rows[1]["kernel"], "matmul_tiled");
  EXPECT_EQ(rows[2]["section"], "Occupancy");
  EXPECT_EQ(Rows("comment matmul.klt matmul.klt -k matmul_tiled", "comments").size(), 2);
  EXPECT_THAT(Out("info matmul.klt"), AllOf(HasSubstr("ada"), HasSubstr("On \\x1b[31m all")));
  EXPECT_THAT(Out("details matmul.klt -k matmul_tiled --section speed"),
              AllOf(HasSubstr(": On tiles"), Not(HasSubstr(": matmul.klt"))));
  EXPECT_THAT(Out("details matmul.klt -k matmul_naive"),
              AllOf(Not(HasSubstr("On tiles")), HasSubstr(": matmul.klt")));
  EXPECT_EQ(Out("counters matmul.klt --format json"), counters);
}

TEST_F(Reading, ARefusedOrFailedCommentLeavesTheFileAlone) {
  const std::string before = box_.Read("matmul.klt");
  box_.Write("notes.txt", "no trace");
  ExpectRefusal("comment notes.txt text", 1, "not a Kernelight trace");
  ExpectRefusal("comment matmul.klt ' '", 2, "empty");
  ExpectRefusal("comment matmul.klt -k matmul_fast text", 1, "no kernel");
  ExpectRefusal("comment matmul.klt --section cache text", 2, "no section");
  ExpectRefusal("comment matmul.klt vector_add.klt -m text", 2, "one trace");
  setup_ = "ulimit -f " + std::to_string(before.size() / 1024 + 1);
  ExpectRefusal("comment matmul.klt " + std::string(2000, 'x'), 1, "It is unchanged");
  setup_ = "exec 9<matmul.klt; flock 9";
  ExpectRefusal("comment matmul.klt text", 1, "still being written");
  setup_ = "chmod a-w matmul.klt";
  ExpectRefusal("comment matmul.klt text", 1, "Make it writable");
  EXPECT_EQ(box_.Read("matmul.klt"), before);
  EXPECT_EQ(box_.Read("notes.txt"), "no trace");
}

TEST_F(Reading, CommentsSurviveEachOtherAndACutTrace) {
  box_.Run("for i in {1..8}; do kernelight comment matmul.klt \"note $i\" & done; wait");
  EXPECT_EQ(Rows("comment matmul.klt", "comments").size(), 8);
  EXPECT_EQ(Run("info matmul.klt").err, "");
  box_.Run("head -c -5 matmul.klt >cut.klt; kernelight comment cut.klt last");
  EXPECT_EQ(Rows("comment cut.klt", "comments").at(7)["text"], "last");
}

TEST_F(Reading, CountersGiveVerdictsShapesAndRatesBesideThePeak) {
  const Json tiled = Find(Rows("counters matmul.klt", "kernels"), "kernel", "matmul_tiled");
  EXPECT_EQ(tiled["verdict"], "memory (L1)");
  EXPECT_EQ(tiled["static_shared_bytes"], 2048);
  EXPECT_EQ(tiled["launches"], 6);
  EXPECT_EQ(tiled["time_source"], "traced");
  const double operations = 2.0 * 1024 * 1024 * 1024;
  EXPECT_DOUBLE_EQ(tiled["fp32_gigaflops"], operations / tiled["replay_duration_ns"].get<double>());
  // NVIDIA's data sheet for the H100 SXM has 67 TFLOP/s and 3.35 TB/s.
  EXPECT_NEAR(tiled["peak_fp32_gigaflops"], 67'000, 1'000);
  EXPECT_NEAR(tiled["peak_dram_gigabytes_per_second"], 3'350, 20);

  const Json add = Rows("counters vector_add.klt", "kernels").at(0);
  EXPECT_EQ(add["grid"], "196");
  EXPECT_EQ(add["verdict"], "too small");
}

TEST_F(Reading, StatsCountReplayedLaunchesAndLeaveTheReplayOut) {
  const Json stats = Json::parse(Out("stats matmul.klt --format json"));
  const Json naive = stats["cuda_gpu_kern_sum"].at(0);
  EXPECT_EQ(naive["name"], "matmul_naive(float const*, float const*, float*, int)");
  EXPECT_EQ(naive["count"], 6);
  EXPECT_EQ(naive["replayed"], 1);
  EXPECT_LT(naive["max_ns"].get<double>() / naive["min_ns"].get<double>(), 1.05);

  const double kernel_ns =
      naive["total_ns"].get<double>() + stats["cuda_gpu_kern_sum"].at(1)["total_ns"].get<double>();
  const Json range = Find(stats["nvtx_sum"], "name", "Kernel Execution");
  EXPECT_GT(range["total_ns"], kernel_ns);
  EXPECT_LT(range["total_ns"], 1.3 * kernel_ns);
  EXPECT_GT(range["profiler_ns"], 50 * kernel_ns);
  const Json launches = Find(stats["cuda_api_sum"], "name", "cudaLaunchKernel");
  EXPECT_EQ(launches["count"], 12);
  EXPECT_LT(launches["total_ns"], 1e6);

  const Json upload =
      Find(stats["cuda_gpu_mem_size_sum"], "operation", "[CUDA memcpy Host-to-Device]");
  EXPECT_EQ(upload["total_bytes"], 8 << 20);
  EXPECT_EQ(upload["pageable"], 2);
}

TEST_F(Reading, CsvHasNsightSystemsHeaders) {
  const std::string statistics = "Avg (ns),Med (ns),Min (ns),Max (ns),StdDev (ns),";
  for (const auto& [report, header] : std::map<std::string, std::string>{
           {"cuda_gpu_kern_sum", "Time (%),Total Time (ns),Instances," + statistics + "Name\n"},
           {"cuda_api_sum", "Time (%),Total Time (ns),Num Calls," + statistics + "Name\n"},
           {"cuda_gpu_mem_time_sum",
            "Time (%),Total Time (ns),Count," + statistics + "Operation\n"},
           {"nvtx_sum", "Time (%),Total Time (ns),Instances," + statistics + "Style,Range\n"},
           {"cuda_gpu_mem_size_sum",
            "Total (MB),Count,Avg (MB),Med (MB),Min (MB),Max (MB),StdDev (MB),Operation\n"
            "8.389,2,4.194,4.194,4.194,4.194,0.000,[CUDA memcpy Host-to-Device]\n"}}) {
    EXPECT_THAT(Out("stats -r " + report + " matmul.klt --format=csv"), StartsWith(header));
  }
}

TEST_F(Reading, TimelineDrawsLanesAndFoldsTheProfilerAway) {
  setup_ = "export COLUMNS=160";
  EXPECT_THAT(Out("timeline matmul.klt"),
              AllOf(HasSubstr("├Matrix Multiplication─"), HasSubstr("├Kernel Execution─"),
                    HasSubstr("GPU 0 NVIDIA H100"), HasSubstr("█matmul_naive ×5█"),
                    HasSubstr("▒HtoD"), HasSubstr("of the profiler's own time")));
  EXPECT_THAT(Out("timeline matmul.klt --no-fold"),
              AllOf(HasSubstr("╳replay"), Not(HasSubstr("≈")), Not(HasSubstr("matmul_naive"))));
  EXPECT_THAT(Out("timeline matmul.klt --nvtx 'Memory Copy D2H'"),
              AllOf(HasSubstr("DtoH"), Not(HasSubstr("HtoD")), Not(HasSubstr("Matrix"))));
}

TEST_F(Reading, ATimeWindowKeepsWhatTouchesIt) {
  const Json events = Rows("timeline matmul.klt -k matmul_tiled", "events");
  const Json kernel = Find(events, "timing", "replayed");
  const int64_t start = kernel["start_ns"];
  const std::string window =
      " --time " + std::to_string(start + 10) + "ns:" + std::to_string(start + 20) + "ns";
  EXPECT_EQ(Rows("stats matmul.klt" + window, "cuda_gpu_kern_sum").at(0)["count"], 1);
  EXPECT_EQ(Rows("counters matmul.klt" + window, "kernels").size(), 1);
  EXPECT_THAT(Out("timeline matmul.klt" + window), StartsWith("Timeline of 10 ns"));
}

TEST_F(Reading, AFilterDoesNotChangeWhatIsTakenOutOfARange) {
  const auto execution = [&](const std::string& filter) {
    return Find(Rows("stats matmul.klt " + filter, "nvtx_sum"), "name", "Kernel Execution");
  };
  EXPECT_EQ(execution("-k matmul_tiled")["total_ns"], execution("")["total_ns"]);
}

TEST_F(Reading, EverythingFitsTheTerminal) {
  for (const size_t width : {80, 120, 160}) {
    setup_ = "export COLUMNS=" + std::to_string(width);
    for (const char* command : {"timeline", "timeline --list", "stats", "counters", "info"}) {
      const std::string text = Out(std::string(command) + " matmul.klt");
      for (const std::string_view line : SplitList(text, "\n")) {
        EXPECT_LE(viewer::DisplayWidth(line), width) << command << ": " << line;
      }
      EXPECT_THAT(text, Not(HasSubstr("\x1b")));
    }
  }
}

TEST_F(Reading, RecordingsNameNoHostOrPath) {
  for (const std::string name : {"matmul", "vector_add"}) {
    const Json process = Rows("info " + name + ".klt", "processes").at(0);
    EXPECT_EQ(process["host"], "gpu-host");
    EXPECT_EQ(process["command"], "./" + name);
    EXPECT_EQ(process["environment"], "");
    EXPECT_EQ(process["state"], "complete");
    EXPECT_EQ(Rows("info " + name + ".klt", "losses").size(), 0);
  }
  EXPECT_EQ(Rows("info matmul.klt", "devices").at(0)["sm_count"], 132);
}

TEST_F(Reading, ProtocAndDumpReadTheSameChunks) {
  const Outcome protoc =
      box_.Run("protoc -I \"$SOURCE/proto\" --decode=kernelight.Trace trace.proto < matmul.klt");
  ASSERT_EQ(protoc.status, 0) << protoc.err;
  EXPECT_THAT(protoc.out, HasSubstr("text: \"_Z12matmul_naivePKfS0_Pfi\""));
  // dump's text is Protobuf's own, so it encodes back into the same message.
  EXPECT_EQ(box_.Run("p() { protoc -I \"$SOURCE/proto\" \"$1\"=kernelight.Trace trace.proto; }\n"
                     "kernelight dump matmul.klt | p --encode | p --decode")
                .out,
            protoc.out);
  EXPECT_EQ(Rows("dump matmul.klt", "chunk").back()["last"], true);
}

TEST_F(Reading, ConcatenatedFilesMergeAndAChunkCountsOnce) {
  setup_ = "cat matmul.klt vector_add.klt matmul.klt > all.klt";
  EXPECT_EQ(Out("stats all.klt --format csv"), Out("stats matmul.klt vector_add.klt --format csv"));
  EXPECT_EQ(Rows("stats all.klt", "cuda_gpu_kern_sum").at(0)["count"], 6);
  EXPECT_EQ(Run("stats all.klt").err, "");
  const int pid = Rows("info vector_add.klt", "processes").at(0)["pid"];
  EXPECT_EQ(Rows("counters all.klt --pid " + std::to_string(pid), "kernels").size(), 1);
}

TEST_F(Reading, EveryCommandHasHelpWithExamples) {
  for (const std::string command : {"record", "timeline", "stats", "counters", "raw", "info",
                                    "dump", "import", "metrics", "doctor"}) {
    EXPECT_THAT(Out("--help"), HasSubstr("\n  " + command + " "));
    EXPECT_THAT(Out(command + " --help"), HasSubstr("Examples:\n  kernelight " + command));
  }
}

TEST_F(Reading, BadRequestsGetOneMessage) {
  ExpectRefusal("timline matmul.klt", 2, "Did you mean timeline?");
  ExpectRefusal("stats", 2, "name a trace file");
  ExpectRefusal("stats matmul.klt --wide", 2, "--wide");
  ExpectRefusal("stats matmul.klt -r kernels", 2, "cuda_gpu_kern_sum");
  ExpectRefusal("stats matmul.klt --format xml", 2, "table, csv or json");
  ExpectRefusal("stats matmul.klt --time 5:3", 2, "FROM:TO with units");
  ExpectRefusal("stats matmul.klt -k 'regex:('", 2, "not a valid regular expression");
  ExpectRefusal("stats matmul.klt -k matmul", 1, "The kernels are: matmul_naive, matmul_tiled");
  ExpectRefusal("stats matmul.klt --nvtx Kernel", 1, "Kernel Execution");
  ExpectRefusal("stats matmul.klt --nvtx 'Kernel Execution/1'", 1, "0 to 0");
  ExpectRefusal("stats matmul.klt --device 3", 1, "The devices are: 0");
  ExpectRefusal("stats matmul.klt > /dev/full", 1, "cannot write the output");
  ExpectRefusal("stats absent.klt", 1, "cannot read absent.klt");
  ExpectRefusal("stats .", 1, "not a regular file");
  ExpectRefusal("timeline matmul.klt --time 1h:", 1, "no events");
  box_.Write("notes.txt", "These are notes.");
  box_.Write("empty.klt", "");
  for (const std::string command : {"timeline", "stats", "counters", "raw", "info", "dump"}) {
    ExpectRefusal(command + " notes.txt", 1, "not a Kernelight trace");
    ExpectRefusal(command + " empty.klt", 1, "is empty");
  }
}

}  // namespace
}  // namespace klt::test
