// Damaged files, other versions and hostile names, in synthetic traces.
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "common/run/trace_paths.h"
#include "proto/chunk_frame.h"
#include "proto/fields.h"
#include "tests/cli/fixture.h"
#include "viewer_cli/analysis/stats/reports.h"
#include "viewer_cli/io/csv_writer.h"
#include "viewer_cli/trace/append.h"
#include "viewer_cli/trace/load.h"
#include "viewer_cli/trace/sort_events.h"

namespace klt::test {
namespace {

constexpr int kChunks = 4;

// One launch of "step" in each chunk, then the final chunk.
class Damage : public Cli {
 protected:
  Damage() {
    for (size_t at = 0; (at = bytes_.find(kChunkMarker, at)) != std::string::npos; ++at) {
      const size_t body = ParseChunkHeader(std::string_view(bytes_).substr(at))->body_size;
      ends_.push_back(at + kChunkHeaderBytes + body);
    }
  }

  absl::StatusOr<viewer::Trace> Load(const std::string& bytes) {
    box_.Write("synthetic.klt", bytes);
    return viewer::LoadTrace({box_ / "synthetic.klt"});
  }

  const std::string bytes_ = Synthetic([](ChunkBuilder& builder) {
    for (int i = 1; i <= kChunks; ++i) {
      builder.Add(Launch("step", At(100 * i, 100 * i + 50), i));
      builder.Flush();
    }
  });
  std::vector<size_t> ends_;
};

TEST_F(Damage, ACutAtAnyByteKeepsTheWholeChunksBeforeIt) {
  for (size_t size = 0; size < bytes_.size(); ++size) {
    const size_t whole = std::upper_bound(ends_.begin(), ends_.end(), size) - ends_.begin();
    const auto trace = Load(bytes_.substr(0, size));
    ASSERT_EQ(trace.ok(), whole > 0) << size;
    if (whole == 0) continue;
    ASSERT_EQ(trace->work.count(), whole) << size;
    ASSERT_FALSE(trace->processes.at(0).complete);
    ASSERT_EQ(trace->file_problems.empty(), size == ends_[whole - 1]) << size;
  }
}

TEST_F(Damage, AChangedByteCostsAtMostItsOwnChunk) {
  for (size_t at = 0; at < bytes_.size(); ++at) {
    std::string changed = bytes_;
    changed[at] ^= 0x40;
    const auto trace = Load(changed);
    ASSERT_TRUE(trace.ok()) << at;
    ASSERT_GE(trace->work.count(), kChunks - 1) << at;
    ASSERT_TRUE(trace->work.count() == kChunks || !trace->file_problems.empty()) << at;
    // Even when the chunk that first defined the name is the one that is lost.
    ASSERT_EQ(trace->KernelName(trace->work[0].detail), "step") << at;
    ASSERT_EQ(trace->processes.at(0).info.pid, 100) << at;
  }
}

TEST_F(Damage, IsAWarningAndNoFailure) {
  std::string changed = bytes_;
  changed[ends_[1] - 1] ^= 1;
  box_.Write("synthetic.klt", changed.substr(0, changed.size() - 1));
  const Outcome outcome = Run("stats synthetic.klt");
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("is damaged"), HasSubstr("is cut"), HasSubstr("incomplete"),
                    HasSubstr("chunks missing from the file: 1")));
}

std::string ChunkOfVersion(uint32_t major, uint32_t minor) {
  std::string body;
  protozero::pbf_writer chunk(body);
  chunk.add_uint32(field::chunk::kMajorVersion, major);
  chunk.add_uint32(field::chunk::kMinorVersion, minor);
  chunk.add_fixed64(field::chunk::kRecordingId, 100);
  chunk.add_uint64(field::chunk::kSequence, kChunks + 1);
  chunk.add_string(900, "a field from the future");
  return FrameChunk(body);
}

TEST_F(Damage, ANewerMinorVersionReadsAndANewerMajorIsRefusedByName) {
  box_.Write("minor.klt", bytes_ + ChunkOfVersion(1, 7));
  EXPECT_EQ(Rows("stats minor.klt", "cuda_gpu_kern_sum").at(0)["count"], kChunks);
  EXPECT_EQ(Run("stats minor.klt").err, "");
  box_.Write("major.klt", ChunkOfVersion(2, 0));
  ExpectRefusal("stats major.klt", 1, "format version 2");
}

TEST_F(Damage, LeftoverPartsOfTheSameRunAreRead) {
  const std::string other =
      Synthetic([](auto& builder) { builder.Add(Launch("step", At(1, 2), 1)); }, 101);
  box_.Write(PartPath("synthetic.klt", 1, 101), other);
  EXPECT_EQ(Rows("stats synthetic.klt", "cuda_gpu_kern_sum").at(0)["count"], 1);
  box_.Write("synthetic.klt", bytes_);
  box_.Write(PartPath("synthetic.klt", 2, 7), box_.Read("matmul.klt"));
  EXPECT_EQ(Rows("stats synthetic.klt", "cuda_gpu_kern_sum").size(), 1);
  EXPECT_EQ(Rows("stats synthetic.klt", "cuda_gpu_kern_sum").at(0)["count"], kChunks + 1);
  EXPECT_THAT(Run("stats synthetic.klt").err, HasSubstr("left from another run"));
}

using Limits = Cli;

std::string ChunkWith(const std::function<void(protozero::pbf_writer&)>& fill) {
  std::string body;
  protozero::pbf_writer chunk(body);
  chunk.add_uint32(field::chunk::kMajorVersion, kMajorVersion);
  chunk.add_fixed64(field::chunk::kRecordingId, 1);
  fill(chunk);
  return FrameChunk(body);
}

TEST_F(Limits, AChunkOfTooManyEntriesIsSkippedUnderACapOnMemory) {
  const std::string crowded = ChunkWith([](protozero::pbf_writer& chunk) {
    for (int i = 0; i < 3'000'000; ++i) chunk.add_message(field::chunk::kCounters, "", 0);
  });
  box_.Write("alone.klt", crowded);
  box_.Write("first.klt", crowded + box_.Read("matmul.klt"));
  setup_ = "ulimit -v 200000";
  ExpectRefusal("stats alone.klt", 1, "over 2000000 entries");
  EXPECT_EQ(Out("stats first.klt"), Out("stats matmul.klt"));
}

TEST_F(Limits, ATraceOfThreeGigabytesIsReadUnderACapOnMemory) {
  // The padding is left as holes in the file, so that it takes no disk.
  constexpr size_t kPaddingBytes = 16 << 20;
  const std::string padded = ChunkWith(
      [](protozero::pbf_writer& chunk) { chunk.add_bytes(900, std::string(kPaddingBytes, '\0')); });
  std::ofstream file(box_ / "synthetic.klt", std::ios::binary);
  for (int i = 0; i < 192; ++i) {
    file.write(padded.data(), std::ssize(padded) - kPaddingBytes)
        .seekp(kPaddingBytes, std::ios::cur);
  }
  file << box_.Read("matmul.klt") << std::flush;
  setup_ = "ulimit -v 200000";
  const std::string report = "stats -r cuda_gpu_kern_sum ";
  const Outcome outcome = Run(report + "synthetic.klt");
  EXPECT_EQ(outcome.out, Out(report + "matmul.klt"));
  EXPECT_THAT(outcome.err, Not(HasSubstr("damaged")));
}

TEST_F(Limits, FalseHeadersDoNotHideTheChunksAfterThem) {
  // Checking each would take 140 GB of checksums.
  const std::string header = FrameChunk(std::string(2 << 20, 'x')).substr(0, 32);
  std::string bytes;
  while (bytes.size() < (4 << 20)) bytes += header;
  box_.Write("synthetic.klt", bytes + box_.Read("matmul.klt"));
  EXPECT_EQ(Out("stats synthetic.klt"), Out("stats matmul.klt"));
}

TEST_F(Limits, ALongNameIsCutWithAWarning) {
  box_.Write("synthetic.klt", ChunkWith([](protozero::pbf_writer& chunk) {
               protozero::pbf_writer(chunk, field::chunk::kText)
                   .add_bytes(field::text::kText, std::string(2 * kMaxTextBytes, 'a'));
             }));
  const viewer::Trace trace = *viewer::LoadTrace({box_ / "synthetic.klt"});
  EXPECT_EQ(trace.texts.at(1).size(), kMaxTextBytes);
  EXPECT_THAT(trace.file_problems.at(0), HasSubstr("over 1 MiB"));
}

TEST_F(Limits, DeepRangesAndManyStreamsAreReadUnderACapOnMemory) {
  // A push without its pop in every step, and a stream for each.
  constexpr int kSteps = 30'000;
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               for (int i = 1; i <= kSteps; ++i) {
                 builder.Add(RangeEvent{100, At(10 * i, 30 * kSteps - i), "step"});
                 builder.Add(CallEvent{100, At(10 * i + 1, 10 * i + 3), static_cast<uint64_t>(i),
                                       "cudaLaunchKernel"});
                 KernelEvent launch = Launch("add", At(10 * i + 4, 10 * i + 4 + kSteps), i);
                 launch.work.stream.id = i;
                 builder.Add(launch);
               }
             }));
  setup_ = "ulimit -v 400000";
  EXPECT_EQ(Rows("stats synthetic.klt", "nvtx_sum").at(0)["count"], kSteps);
  for (const std::string command :
       {"stats -r nvtx_tree", "timeline", "diagnose", "export -o t.json"}) {
    Out(command + " synthetic.klt");
  }
  ExpectRefusal("stats -r nvtx_kern_sum synthetic.klt", 1, "nest up to 30000 deep");
}

using Options = Cli;

TEST_F(Options, AreTakenAsPeopleTypeThem) {
  box_.Run("mkdir 'a b'; cp matmul.klt 'a b/c d.klt'");
  EXPECT_EQ(Out("stats 'a b/c d.klt' --format=csv --report='nvtx_sum, cuda_api_sum,' --time=0s:"),
            Out("stats --format csv -r nvtx_sum -r cuda_api_sum --time 0s: matmul.klt"));
  EXPECT_EQ(Out("raw matmul.klt --metrics ' gpu__time_duration.sum, smsp__inst_executed.sum, '"),
            Out("raw matmul.klt --metrics=gpu__time_duration.sum,smsp__inst_executed.sum"));
}

using Dump = Cli;

TEST_F(Dump, KeepsCubinsShortAndSourceReadable) {
  box_.Write("synthetic.klt", Synthetic([](ChunkBuilder& builder) {
               builder.AddCubin(1, std::string(100'000, '\xFE') + "\n\"");
             }));
  ASSERT_TRUE(
      viewer::AppendToTrace(box_ / "synthetic.klt", {SourceFile{"a.cu", "one\n\ttwo\x1b"}}).ok());
  const std::string text = Out("dump synthetic.klt");
  EXPECT_LT(text.size(), 2000);
  EXPECT_THAT(text, AllOf(HasSubstr("# 100002 bytes"),
                          HasSubstr("\n      \"one\\n\"\n      \"\\ttwo\\033\"\n")));
  const Outcome same = box_.Run(
      "p() { protoc -I \"$SOURCE/proto\" trace.proto $1=kernelight.Trace; }\n"
      "kernelight dump --cubins synthetic.klt | p --encode | p --decode | cmp - <(p --decode < "
      "synthetic.klt)");
  EXPECT_EQ(same.status, 0) << same.err;
  EXPECT_EQ(Rows("dump synthetic.klt", "chunk").at(0)["cubin_piece"][0]["cubin_bytes"], "100002");
}

TEST(SortByStart, AgreesWithAStableSort) {
  // Two long recordings that overlap throughout, with many ties, then events in no order.
  std::vector<viewer::Sync> events;
  for (uint64_t i = 0; i < 300'000; ++i) {
    const auto start_ns = static_cast<int64_t>((i < 290'000 ? i : i * 7919) % 145'000 / 3);
    events.push_back({{start_ns, start_ns + start_ns % 2 * static_cast<int64_t>(i / 145'000)}, i});
  }
  std::vector<viewer::Sync> expected = events;
  std::stable_sort(expected.begin(), expected.end(), [](const auto& a, const auto& b) {
    return std::pair(a.time.start_ns, -a.time.end_ns) < std::pair(b.time.start_ns, -b.time.end_ns);
  });
  viewer::SortByStart(events);
  EXPECT_TRUE(
      std::equal(events.begin(), events.end(), expected.begin(),
                 [](const auto& a, const auto& b) { return a.correlation == b.correlation; }));
}

using UsersText = Cli;

TEST_F(UsersText, StaysTextInEveryOutput) {
  const std::string name = "=a\"b\\c,d\ne\x1b[31m\xff 日本";
  box_.Write(
      "synthetic.klt", Synthetic([&](ChunkBuilder& builder) {
        builder.description().NameThread(5, name);
        builder.Add(RangeEvent{.thread = 5, .time = At(0, 1000), .name = name});
        builder.Add(Launch(name, At(0, 1000), 1));
        builder.Add(CountersEvent{
            .correlation = 1, .kernel_name = name, .metrics = {{name, name}}, .values = {1}});
      }));
  EXPECT_EQ(Rows("stats synthetic.klt", "nvtx_sum").at(0)["name"],
            "=a\"b\\c,d\ne\x1b[31m\uFFFD 日本");
  EXPECT_THAT(Out("stats synthetic.klt -r cuda_gpu_kern_sum --format csv"),
              HasSubstr(",\"'=a\"\"b\\c,d\ne\x1b[31m\xff 日本\"\n"));
  for (const std::string command : {"stats", "timeline", "timeline --list", "raw", "counters"}) {
    EXPECT_THAT(Out(command + " synthetic.klt"),
                AllOf(HasSubstr("d\\ne\\x1b[31m\\xff 日本"), Not(HasSubstr("\x1b")),
                      Not(HasSubstr("\xff"))))
        << command;
  }
}

// Every text that a trace takes from its user is `name`.
std::string SyntheticWithName(const std::string& name) {
  return Synthetic([&](ChunkBuilder& builder) {
    builder.description().SetProcess({.pid = 100,
                                      .host = name,
                                      .arguments = {name},
                                      .environment = {name},
                                      .options = name,
                                      .start_ns = kStart});
    builder.description().SetDevice({.name = name, .chip = name});
    builder.description().NameThread(5, name);
    builder.description().AddNotice({name, name});
    const ModuleInfo module{name, name};
    builder.Add(RangeEvent{5, At(0, 9000), name, name});
    builder.Add(RangeEvent{5, At(1, 8000), name});
    builder.Add(CallEvent{5, At(10, 20), 1, name});
    builder.Add(CallStackEvent{1, {{&module, 1}}});
    builder.Add(AllocationEvent{kStart + 15, 1, 0x7000, 4096, 0, MemoryKind::kDevice});
    builder.Add(Launch(name, At(100, 1100), 1));
    builder.Add(CountersEvent{.correlation = 1,
                              .kernel_name = name,
                              .metrics = {{name, name}, {"gpu__time_duration.sum", "ns"}},
                              .values = {-1.5, 1000},
                              .ran_apart = true});
  });
}

TEST_F(UsersText, IsNoFormulaAndSteersNoTerminal) {
  const std::string name = "=evil()\x1b[2J\xc2\x9b";
  box_.Write("synthetic.klt", SyntheticWithName(name));
  ASSERT_TRUE(viewer::AppendToTrace(box_ / "synthetic.klt", {Comment{name, name, 1, name}}).ok());
  std::vector<std::string> commands = {
      "timeline", "timeline --list", "counters",  "details", "raw",
      "info",     "diagnose",        "occupancy", "comment", "diff synthetic.klt"};
  for (const viewer::Report& report : viewer::Reports()) {
    commands.push_back("stats -r " + std::string(report.name));
  }
  for (const std::string& command : commands) {
    const std::string line = command + " synthetic.klt --format ";
    const auto on_terminal = [&](const char* format) {
      return box_.Run("NO_COLOR=1 script -qc 'kernelight " + line + format + "' /dev/null").out;
    };
    for (const std::string& shown :
         {on_terminal("table"), on_terminal("csv"), on_terminal("json")}) {
      EXPECT_THAT(shown, AllOf(Not(""), Not(HasSubstr("\x1b")), Not(HasSubstr("\xc2\x9b"))))
          << command;
    }
    EXPECT_THAT(Run(line + "csv").out, Not(::testing::ContainsRegex("(^|[,\n])\"?=evil")))
        << command;
  }
  EXPECT_THAT(Out("raw synthetic.klt --format csv"), ::testing::ContainsRegex(",\"?-1.5"));
}

TEST(Spreadsheets, GetAnApostropheBeforeFormulasOnly) {
  for (const std::string text : {"=1", "+a", "-1+2", "@a", "\t=1", " =1", "\r=1", "-"}) {
    EXPECT_EQ(viewer::DefusedForSpreadsheets(text), "'" + text);
  }
  for (const std::string text : {"", " ", "a=1", "-1", "-2.5"}) {
    EXPECT_EQ(viewer::DefusedForSpreadsheets(text), text);
  }
}

}  // namespace
}  // namespace klt::test
