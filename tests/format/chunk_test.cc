// What ChunkBuilder writes, as the real Protobuf parser reads it.
#include <gmock/gmock.h>

#include <cmath>

#include "common/base/text.h"
#include "proto/chunk_builder.h"
#include "proto/chunk_frame.h"
#include "tests/format/recording.h"

namespace klt::test {
namespace {

namespace pb = kernelight;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::Pair;

class Chunks : public testing::Test {
 protected:
  Recording Finish() {
    builder.Finish();
    return DecodeRecording(Join(frames, ""));
  }

  std::vector<std::string> frames;
  ChunkBuilder builder{11,
                       22,
                       {.read_clock =
                            [] {
                              return ClockSnapshot{33, 44};
                            },
                        .write = [this](std::string_view frame) { frames.emplace_back(frame); }}};
};

TEST_F(Chunks, CarryIdsClockAndBounds) {
  builder.Add(CallEvent{.time = {200, 900}});
  builder.Add(CallEvent{.time = {100, 300}});
  builder.Flush();
  const Recording recording = Finish();
  ASSERT_EQ(recording.trace->chunk_size(), 2);
  const pb::Chunk& first = recording.trace->chunk(0);
  const pb::Chunk& last = recording.trace->chunk(1);
  EXPECT_EQ(first.magic(), 0x0A1A0A0D544C4B89U);
  EXPECT_THAT(std::tuple(first.major_version(), first.recording_id(), first.run_id()),
              FieldsAre(1, 11, 22));
  EXPECT_THAT(std::tuple(first.clock().monotonic_ns(), first.clock().unix_ns()), FieldsAre(33, 44));
  EXPECT_THAT(std::tuple(first.sequence(), first.start_ns(), first.end_ns(), first.last()),
              FieldsAre(0, 100, 900, false));
  EXPECT_THAT(std::tuple(last.sequence(), last.start_ns(), last.end_ns(), last.last()),
              FieldsAre(1, 0, 0, true));
}

TEST_F(Chunks, KeepEveryColumnOfGpuWork) {
  const StreamKey stream{1, 2, 3};
  const uint64_t wide = uint64_t{1} << 40;
  builder.Add(KernelEvent{
      {stream, {500, 600}, wide, 9}, "a", {{1, 2, 3}, {4, 5, 6}, {7, 8, 9}, 10, 11, 12, 13, 14}});
  builder.Add(KernelEvent{{stream, {100, 550}, 5, 0}, "b"});  // Every difference is negative.
  builder.Add(TransferEvent{
      {stream, {7, 8}, 6, 4},
      {wide, TransferKind::kPeerToPeer, MemoryKind::kDevice, MemoryKind::kManaged, 1, 2, 8}});
  const Recording recording = Finish();
  EXPECT_THAT(
      recording.kernels,
      ElementsAre(
          FieldsAre(FieldsAre(stream, Interval{500, 600}, wide, 9), "a",
                    FieldsAre(Dim3{1, 2, 3}, Dim3{4, 5, 6}, Dim3{7, 8, 9}, 10, 11, 12, 13, 14), 0),
          FieldsAre(FieldsAre(stream, Interval{100, 550}, 5, 0), "b", testing::_, 0)));
  EXPECT_THAT(recording.transfers,
              ElementsAre(FieldsAre(FieldsAre(stream, Interval{7, 8}, 6, 4),
                                    FieldsAre(wide, TransferKind::kPeerToPeer, MemoryKind::kDevice,
                                              MemoryKind::kManaged, 1, 2, 8))));
}

TEST_F(Chunks, KeepEveryColumnOfHostEvents) {
  const Interval time{10, 20};
  builder.Add(SyncEvent{time, 1, SyncKind::kStream, 2, 3});
  builder.Add(CallEvent{4, time, 5, "cudaMalloc", 2});
  builder.Add(RangeEvent{4, time, "\xff\xfe", "domain", RangeStyle::kStartEnd});
  builder.Add(SpanEvent{SpanKind::kKernelReplay, 4, time, 6});
  EXPECT_TRUE(builder.AddOpenRange({4, time, "open"}));
  const Recording recording = Finish();
  EXPECT_THAT(recording.syncs, ElementsAre(FieldsAre(time, 1, SyncKind::kStream, 2, 3)));
  EXPECT_THAT(recording.calls, ElementsAre(FieldsAre(4, time, 5, "cudaMalloc", 2, nullptr)));
  EXPECT_THAT(recording.ranges, ElementsAre(FieldsAre(4, time, "\xff\xfe", "domain",
                                                      RangeStyle::kStartEnd, testing::_)));
  EXPECT_THAT(recording.spans, ElementsAre(FieldsAre(SpanKind::kKernelReplay, 4, time, 6)));
  EXPECT_THAT(recording.open_ranges,
              ElementsAre(FieldsAre(4, time, "open", "", RangeStyle::kPushPop, testing::_)));
}

TEST_F(Chunks, KeepCountersAndTheirGaps) {
  builder.Add(CountersEvent{1,
                            2,
                            "k",
                            3,
                            CounterMethod::kKernelReplay,
                            9,
                            CacheState::kWarm,
                            {{"a.sum", "ns"}, {"b.pct", "%"}},
                            {1.5, NAN},
                            true,
                            {},
                            {},
                            5,
                            0.25F,
                            6,
                            7});
  builder.Add(DeviceSamples{1, 100, {{{"a.sum", "ns"}}, 50, {100, 300}, {1, 2}}});
  builder.AddCodeVariant(1, 4);
  const Recording recording = Finish();
  EXPECT_THAT(
      recording.counters,
      ElementsAre(FieldsAre(1, 2, "k", 3, CounterMethod::kKernelReplay, 9, CacheState::kWarm,
                            ElementsAre(FieldsAre("a.sum", "ns"), FieldsAre("b.pct", "%")),
                            ElementsAre(1.5, testing::IsNan()), true, testing::_, testing::_, 5,
                            0.25F, 6, 7)));
  EXPECT_THAT(recording.samples,
              ElementsAre(FieldsAre(1, 100,
                                    FieldsAre(ElementsAre(FieldsAre("a.sum", "ns")), 50,
                                              ElementsAre(100, 300), ElementsAre(1, 2)))));
  EXPECT_THAT(recording.code_variants, ElementsAre(Pair(1, 4)));
}

TEST_F(Chunks, DescribeTheRecording) {
  Description& description = builder.description();
  description.SetProcess({1, 2, "host", 3, {"a", ""}, {"RANK=0"}, "-q", "me", 4, 5, 6});
  description.SetChip(1, "GH100");
  description.SetDevice(
      {.index = 1, .name = "H100", .memory_bytes = 80, .attributes = {{16, 132}}});
  description.NameThread(7, "main");
  description.AddNotice({"code", "message"});
  description.CountLoss(loss::kBacklog, 2);
  builder.Flush();
  description.CountLoss(loss::kBacklog, 3);
  const Recording recording = Finish();
  EXPECT_EQ(recording.process.ShortDebugString(),
            R"(pid: 1 parent_pid: 2 host: "host" clock_domain: 3 argument: "a" argument: "" )"
            R"(environment: "RANK=0" options: "-q" producer: "me" start_ns: 4 cupti_version: 5 )"
            R"(driver_version: 6)");
  EXPECT_EQ(recording.devices.at(1).ShortDebugString(),
            R"(index: 1 name: "H100" chip: "GH100" memory_bytes: 80 )"
            R"(attribute { key: 16 value: 132 })");
  EXPECT_THAT(recording.thread_names, ElementsAre(Pair(7, "main")));
  EXPECT_THAT(recording.notices, ElementsAre(Pair("code", "message")));
  EXPECT_THAT(recording.losses, ElementsAre(Pair("backlog_dropped_records", 5)));
}

TEST_F(Chunks, ListUntimedRowsAndLeaveThemOutOfTheBounds) {
  for (const Interval time : {Interval{0, 0}, {100, 200}, {300, 0}, {50, 40}, {400, 400}}) {
    builder.Add(KernelEvent{{.time = time}, "k"});
  }
  const Recording recording = Finish();
  const pb::Chunk& chunk = recording.trace->chunk(0);
  EXPECT_THAT(chunk.kernels(0).times().untimed_row(), ElementsAre(0, 2, 3));
  EXPECT_EQ(recording.kernels.at(4).work.time, (Interval{400, 400}));
  EXPECT_THAT(std::tuple(chunk.start_ns(), chunk.end_ns()), FieldsAre(100, 400));
}

TEST_F(Chunks, RepeatDefinitionsSoThatALostChunkOrphansNoOther) {
  for (uint64_t i = 0; i < kRepeatEveryChunks + 2; ++i) {
    builder.Add(KernelEvent{.name = "k"});
    builder.Flush();
  }
  frames.erase(frames.begin());
  const Recording recording = Finish();
  EXPECT_EQ(recording.kernels.size(), kRepeatEveryChunks + 1);
  std::vector<uint64_t> defining;
  std::vector<uint64_t> describing;
  for (const pb::Chunk& chunk : recording.trace->chunk()) {
    if (chunk.text_size() == 1 && chunk.kernel_size() == 1) defining.push_back(chunk.sequence());
    if (chunk.has_process()) describing.push_back(chunk.sequence());
  }
  EXPECT_THAT(defining, ElementsAre(1, kRepeatEveryChunks + 1));
  EXPECT_THAT(describing, ElementsAre(1, kRepeatEveryChunks));
}

TEST_F(Chunks, SplitWhenFullAndRestartTheirDifferences) {
  constexpr int64_t kEvents = 150'000;
  for (int64_t i = 1; i <= kEvents; ++i) builder.Add(CallEvent{1, {i, i + 1}, uint64_t(i), "call"});
  builder.Flush();
  ASSERT_EQ(frames.size(), 2);
  EXPECT_EQ(DecodeRecording(frames[0] + frames[1]).calls.size(), kEvents);
  EXPECT_THAT(DecodeRecording(frames[1]).calls.back(),
              FieldsAre(1, Interval{kEvents, kEvents + 1}, kEvents, "call", 0, nullptr));
}

TEST_F(Chunks, StaySmallWhateverTheNames) {
  // Together these overflow the table of definitions, so the first comes again under a new id.
  for (int i = 0; i <= 20; ++i) {
    builder.Add(
        RangeEvent{.name = std::string(kMaxTextBytes + 1, static_cast<char>('a' + i % 20))});
  }
  const Recording recording = Finish();
  ASSERT_EQ(recording.ranges.size(), 21);
  EXPECT_EQ(recording.ranges.front().name.size(), kMaxTextBytes);
  EXPECT_TRUE(recording.ranges.front().name == recording.ranges.back().name);
  for (const std::string& frame : frames) EXPECT_LT(frame.size(), 3 * kMaxTextBytes);
}

TEST_F(Chunks, RefuseOpenRangesPastTheFormatsLimit) {
  size_t accepted = 0;
  while (accepted < 100 &&
         builder.AddOpenRange({.name = std::string(kMaxTextBytes, static_cast<char>(accepted))}))
    ++accepted;
  EXPECT_EQ(Finish().open_ranges.size(), accepted);
  EXPECT_LT(frames.at(0).size(), kMaxChunkBodyBytes);
}

TEST_F(Chunks, HaveAHeaderThatSizesAndChecksTheBody) {
  builder.Add(RangeEvent{.name = std::string(300, 'x')});
  const Recording recording = Finish();
  const pb::Chunk& chunk = recording.trace->chunk(0);
  std::string bytes = frames.at(0).substr(ChunkPrefixBytes(chunk.body_size()));
  const std::string body = bytes.substr(kChunkHeaderBytes);
  EXPECT_THAT(ParseChunkHeader(bytes), testing::Optional(FieldsAre(body.size(), Crc32(body))));
  EXPECT_EQ(chunk.checksum(), Crc32(body));
  EXPECT_EQ(PeekRunId(frames[0].substr(0, 128)), 22);

  EXPECT_FALSE(PeekRunId(frames[0].substr(0, 30)));
  EXPECT_FALSE(PeekRunId("no trace"));
  EXPECT_FALSE(ParseChunkHeader(bytes.substr(0, kChunkHeaderBytes - 1)));
  EXPECT_FALSE(ParseChunkHeader(bytes.substr(1)));
  bytes[kChunkMarker.size() + 4] = '\x7f';  // The highest byte of the size.
  EXPECT_FALSE(ParseChunkHeader(bytes));
}

TEST(Crc32, IsZlibs) {
  EXPECT_EQ(Crc32(""), 0);
  EXPECT_EQ(Crc32("123456789"), 0xCBF43926);
  EXPECT_EQ(Crc32("The quick brown fox jumps over the lazy dog"), 0x414FA339);
}

// `values` are in the .proto's order.
template <typename Enum>
void ExpectSameNumbers(const google::protobuf::EnumDescriptor* proto,
                       std::initializer_list<Enum> values) {
  std::vector<int> ours;
  std::vector<int> theirs(proto->value_count());
  for (const Enum value : values) ours.push_back(static_cast<int>(value));
  for (int i = 0; i < proto->value_count(); ++i) theirs[i] = proto->value(i)->number();
  EXPECT_EQ(ours, theirs) << proto->name();
}

TEST(Enums, HaveTheNumbersOfTheProto) {
  using T = TransferKind;
  ExpectSameNumbers(pb::TransferKind_descriptor(),
                    {T::kUnknown, T::kHostToDevice, T::kDeviceToHost, T::kHostToArray,
                     T::kArrayToHost, T::kArrayToArray, T::kArrayToDevice, T::kDeviceToArray,
                     T::kDeviceToDevice, T::kHostToHost, T::kPeerToPeer, T::kMemset});
  using M = MemoryKind;
  ExpectSameNumbers(pb::MemoryKind_descriptor(),
                    {M::kUnknown, M::kPageable, M::kPinned, M::kDevice, M::kArray, M::kManaged,
                     M::kDeviceStatic, M::kManagedStatic});
  ExpectSameNumbers(pb::SyncKind_descriptor(),
                    {SyncKind::kUnknown, SyncKind::kEvent, SyncKind::kStreamWaitsEvent,
                     SyncKind::kStream, SyncKind::kContext});
  ExpectSameNumbers(pb::RangeStyle_descriptor(),
                    {RangeStyle::kPushPop, RangeStyle::kStartEnd, RangeStyle::kMark});
  ExpectSameNumbers(pb::SpanKind_descriptor(),
                    {SpanKind::kUnknown, SpanKind::kProfilerSetup, SpanKind::kKernelReplay,
                     SpanKind::kWaitBeforeReplay, SpanKind::kCudaStartup, SpanKind::kCounterPasses,
                     SpanKind::kWaitBeforeUpload});
  using C = CounterMethod;
  ExpectSameNumbers(pb::CounterMethod_descriptor(),
                    {C::kUnknown, C::kKernelReplay, C::kLaterLaunches, C::kSteps, C::kRepetitions,
                     C::kApplicationRuns, C::kSampled});
  ExpectSameNumbers(pb::CacheState_descriptor(),
                    {CacheState::kUnknown, CacheState::kWarm, CacheState::kCold});
  using I = InstructionMethod;
  ExpectSameNumbers(pb::InstructionMethod_descriptor(), {I::kUnknown, I::kSampled, I::kCounted});
}

}  // namespace
}  // namespace klt::test
