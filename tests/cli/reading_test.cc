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

TEST_F(Reading, InfoListsDeviceAttributes) {
  const Json rows = Rows("info matmul.klt --attributes", "device_attributes");
  EXPECT_EQ(Find(rows, "attribute", "multiprocessor_count")["value"], 132);
  EXPECT_EQ(Find(rows, "attribute", "reserved_shared_memory_per_block")["value"], 1024);
}

TEST_F(Reading, CommentsAreKeptWithTheirKernelAndSection) {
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
  EXPECT_EQ(Out("counters matmul.klt --format json"), counters);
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

TEST_F(Reading, ATimeWindowKeepsWhatTouchesIt) {
  const Json events = Rows("timeline matmul.klt -k matmul_tiled", "events");
  const Json kernel = Find(events, "timing", "replayed");
  const int64_t start = kernel["start_ns"];
  const std::string window =
      " --time " + std::to_string(start + 10) + "ns:" + std::to_string(start + 20) + "ns";
  EXPECT_EQ(Rows("stats matmul.klt" + window, "cuda_gpu_kern_sum").at(0)["count"], 1);
  EXPECT_EQ(Rows("counters matmul.klt" + window, "kernels").size(), 1);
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

}  // namespace
}  // namespace klt::test
