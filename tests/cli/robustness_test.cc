// Damaged files, other versions and hostile names, in synthetic traces.
#include <protozero/pbf_writer.hpp>

#include "proto/chunk_frame.h"
#include "proto/fields.h"
#include "proto/trace_paths.h"
#include "tests/cli/fixture.h"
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
    ASSERT_EQ(trace->work.size(), whole) << size;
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
    ASSERT_GE(trace->work.size(), kChunks - 1) << at;
    ASSERT_TRUE(trace->work.size() == kChunks || !trace->file_problems.empty()) << at;
    // Even when the chunk that first defined the name is the one that is lost.
    ASSERT_EQ(trace->KernelName(trace->work.at(0).detail), "step") << at;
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

}  // namespace
}  // namespace klt::test
