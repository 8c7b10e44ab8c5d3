// Slices, arguments, batches and streams' names in every view, from one synthetic trace.
#include <array>

#include "proto/chunk_frame.h"
#include "proto/slice_kinds.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/io/sqlite_reader.h"

namespace klt::test {
namespace {

using ::testing::ElementsAre;

constexpr StreamKey kStream{0, 1, 7};

Interval Ms(int64_t start, int64_t end) { return At(start * kMs, end * kMs); }

void AddMigration(ChunkBuilder& builder, Interval time, uint64_t bytes, uint32_t device = 0) {
  const std::array<Argument, 3> arguments = {{{slice::kBytes, ArgumentType::kBytes, bytes},
                                              {slice::kCause, ArgumentType::kText, 0, "page fault"},
                                              {slice::kAddress, ArgumentType::kAddress, 0x7000}}};
  builder.Add(
      SliceEvent{{slice::kMigration, TrackUse::kCopy, TrackOwner::kDevice, 0, {.device = device}},
                 time,
                 0,
                 slice::kMigrationNames[0],
                 arguments});
}

// In milliseconds: a kernel until 10, in which pages migrate for 2; a host function until 30; a
// migration until 35; a batch until 40; and a kernel until 50.
void Fill(ChunkBuilder& builder) {
  builder.description().SetDevice({.index = 0});
  builder.description().SetDevice({.index = 1});
  builder.description().NameStream(kStream, "solver");
  builder.description().NameCategory("", 4, "physics");
  for (uint64_t call = 1; call <= 4; ++call) {
    builder.Add(CallEvent{1,
                          At(static_cast<int64_t>(call) * 10, static_cast<int64_t>(call) * 10 + 5),
                          call, "cudaLaunch"});
  }
  builder.Add(Launch("first", Ms(0, 10), 1));
  AddMigration(builder, Ms(2, 4), 1000);
  builder.Add(SliceEvent{{slice::kHostFunction, TrackUse::kHost, TrackOwner::kStream, 0, kStream},
                         Ms(10, 30),
                         2,
                         slice::kHostFunction});
  AddMigration(builder, Ms(30, 35), 3000);
  AddMigration(builder, Ms(45, 46), 500, /*device=*/1);
  builder.Add(TransferEvent{{kStream, Ms(35, 40), 3},
                            {.bytes = 800, .kind = TransferKind::kHostToDevice, .copy_count = 8}});
  builder.Add(Launch("second", Ms(40, 50), 4));
  builder.Add(SliceEvent{
      {"of the future", TrackUse::kNone, TrackOwner::kThread, 1}, Ms(1, 3), 0, "unheard of"});
  const std::array<Argument, 3> plain = {
      {{"category", ArgumentType::kCategory, 4},
       {"color", ArgumentType::kColor, 0xFF76B900},
       {slice::kPayload, ArgumentType::kSigned, static_cast<uint64_t>(-5)}}};
  builder.Add(RangeEvent{1, Ms(0, 5), "early", "", RangeStyle::kPushPop, plain});
  const std::array<Argument, 2> structured = {
      {{"size", ArgumentType::kUnsigned, 1}, {"size", ArgumentType::kText, 0, "\"\xff"}}};
  builder.Add(RangeEvent{1, Ms(29, 36), "late", "", RangeStyle::kPushPop, structured});
}

class Slices : public Cli {
 protected:
  Slices() { box_.Write("t.klt", Synthetic(Fill)); }

  // The start of each slice in milliseconds.
  std::vector<int64_t> Starts(const std::string& filter) const {
    std::vector<int64_t> starts;
    for (const Json& row : Rows("timeline t.klt " + filter, "events")) {
      if (row["kind"] == "migration" || row["kind"] == "host function" ||
          row["kind"] == "of the future") {
        starts.push_back(row["start_ns"].get<int64_t>() / kMs);
      }
    }
    return starts;
  }

  // Each row's columns, joined by spaces.
  std::vector<std::string> Select(const std::string& table,
                                  const std::vector<std::string>& columns) const {
    std::vector<std::string> rows;
    viewer::SqliteReader(box_ / "t.sqlite").ForEachRow(table, [&](const auto& row) {
      std::string& text = rows.emplace_back();
      for (const std::string& column : columns)
        text += (text.empty() ? "" : " ") + row.Text(column).value_or("-");
    });
    return rows;
  }
};

TEST_F(Slices, TheTimelineDrawsEachInItsLane) {
  setup_ = "export COLUMNS=120";
  EXPECT_THAT(Out("timeline t.klt"),
              AllOf(testing::ContainsRegex(
                        "\n  stream 7 .solver. [^\n]*first[^\n]*▞host function[^\n]*second"),
                    testing::ContainsRegex("\n  migration +▞"),
                    testing::ContainsRegex("\n  of the future +▞"),
                    HasSubstr("▞ host function, migration, of the future")));
}

TEST_F(Slices, FiltersApply) {
  EXPECT_THAT(Starts(""), ElementsAre(1, 2, 10, 30, 45));
  EXPECT_THAT(Starts("--time 31ms:44ms"), ElementsAre(30));
  EXPECT_THAT(Starts("--device 1"), ElementsAre(1, 45));
  EXPECT_THAT(Starts("--nvtx early"), ElementsAre(1, 2, 10));  // The last by its call.
  EXPECT_THAT(Starts("--nvtx late"), ElementsAre(30));
  EXPECT_THAT(Starts("-k first"), ElementsAre());
}

TEST_F(Slices, ReportsCountMigrationsAsNsightSystemsDoesAndEachCopyOfABatch) {
  const Json sizes = Rows("stats t.klt", "cuda_gpu_mem_size_sum");
  ASSERT_EQ(sizes.size(), 2);
  EXPECT_EQ(sizes[0]["operation"], "[CUDA memcpy Unified Host-to-Device]");
  EXPECT_EQ(sizes[0]["total_bytes"], 4500);
  EXPECT_EQ(sizes[1]["count"], 1);
  EXPECT_EQ(sizes[1]["copies"], 8);
  EXPECT_EQ(Rows("stats t.klt", "cuda_gpu_mem_time_sum")[0]["total_ns"], 8 * kMs);
  EXPECT_EQ(Rows("stats t.klt -r cuda_gpu_sum", "cuda_gpu_sum").size(), 4);
  std::vector<int64_t> starts;
  for (const Json& row : Rows("stats t.klt -r cuda_gpu_trace", "cuda_gpu_trace")) {
    starts.push_back(row["start_ns"].get<int64_t>() / kMs);
  }
  EXPECT_THAT(starts, ElementsAre(0, 2, 30, 35, 40, 45));
  EXPECT_EQ(Rows("stats t.klt -r cuda_other_sum", "cuda_other_sum")[0]["name"], "host function");
  EXPECT_THAT(Out("stats t.klt"), AllOf(HasSubstr("Copies  "), HasSubstr("unheard of")));
}

TEST_F(Slices, DiagnoseDoesNotTakeThemForAnIdleGpu) {
  const Json diagnosis = Json::parse(Out("diagnose t.klt --format json"));
  Json parts;
  for (const Json& part : diagnosis["breakdown"]) {
    if (part["time_ns"] != 0) parts[part["part"]] = part["time_ns"].get<int64_t>() / kMs;
  }
  EXPECT_EQ(parts, R"({"kernels": 20, "copies": 10, "idle_host_functions": 20})"_json);
}

TEST_F(Slices, MigrationsDuringAReplayAreTheProfilers) {
  box_.Write("t.klt", Synthetic([](ChunkBuilder& builder) {
               builder.Add(SpanEvent{SpanKind::kKernelReplay, 1, Ms(10, 20), 1});
               for (const int64_t start : {5, 15, 25})
                 AddMigration(builder, Ms(start, start + 1), 1);
             }));
  EXPECT_THAT(Starts(""), ElementsAre(5, 25));
}

TEST_F(Slices, TheSqliteExportFillsNsightSystemsColumns) {
  Out("export t.klt -o t.sqlite");
  EXPECT_THAT(
      Select("CUPTI_ACTIVITY_KIND_MEMCPY",
             {"copyKind", "bytes", "copyCount", "migrationCause", "virtualAddress"}),
      ElementsAre("1 800 8 - -", "11 1000 1 2 28672", "11 3000 1 2 28672", "11 500 1 2 28672"));
  EXPECT_THAT(
      Select("NVTX_EVENTS", {"eventType", "text", "category", "color", "int64Value", "jsonText"}),
      ElementsAre("33 physics 4 - - -", "59 early 4 4285970688 -5 -",
                  R"json(59 late - - - {"size":1,"size (2)":"\"\ufffd"})json"));
  EXPECT_THAT(Select("KERNELIGHT_SLICES", {"kind", "streamId", "correlationId"}),
              ElementsAre("of the future - -", "host function 7 2"));
  EXPECT_THAT(Select("KERNELIGHT_STREAM_NAMES", {"streamId", "name"}), ElementsAre("7 solver"));

  Out("import t.sqlite -o back.klt");
  EXPECT_EQ(Rows("stats back.klt", "cuda_gpu_mem_size_sum"),
            Rows("stats t.klt", "cuda_gpu_mem_size_sum"));
}

TEST_F(Slices, TheJsonExportHasThemWithTheirArguments) {
  Out("export t.klt -o t.json");
  const Json file = Json::parse(box_.Read("t.json"));
  std::map<std::string, Json> arguments;
  std::vector<std::string> tracks;
  for (const Json& event : file["traceEvents"]) {
    if (event["name"] == "thread_name") tracks.push_back(event["args"]["name"]);
    if (event["ph"] == "X") arguments.emplace(event["name"], event["args"]);
  }
  EXPECT_THAT(tracks,
              testing::IsSupersetOf({"stream 7 (solver)", "stream 7 (solver), host function",
                                     "migration", "thread 1, of the future"}));
  EXPECT_EQ(
      arguments["early"]["arguments"],
      R"({"category": 4, "category name": "physics", "color": "#76b900", "payload": -5})"_json);
  EXPECT_EQ(arguments["Unified Host-to-Device"]["arguments"]["bytes"], 1000);
  EXPECT_EQ(arguments["host function"]["correlation"], 2);
  EXPECT_EQ(arguments["Memcpy HtoD (Unknown -> Unknown)"]["copies"], 8);
}

TEST_F(Slices, ArgumentsThatDoNotAddUpAreSkippedAndTheirRangesKept) {
  ASSERT_THAT(Out("dump t.klt"), HasSubstr("count: [3, 2]"));
  // That column, with its tag and length.
  std::string bytes = box_.Read("t.klt");
  const size_t column = bytes.find("\x0a\x02\x03\x02");
  ASSERT_NE(column, std::string::npos);
  bytes[column + 3] = 100;
  const size_t body = bytes.find(kChunkMarker) + 19;
  box_.Write("t.klt", FrameChunk(bytes.substr(body)));
  const Outcome outcome = Run("timeline t.klt --list");
  EXPECT_THAT(outcome.err, HasSubstr("malformed"));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("early"), Not(HasSubstr("physics"))));
}

}  // namespace
}  // namespace klt::test
