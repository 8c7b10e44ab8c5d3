// Seeded properties of random synthetic recordings. A failure names its seed.
#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <sstream>

#include "tests/cli/fixture.h"
#include "viewer_cli/trace/load.h"

namespace klt::test {
namespace {

constexpr uint32_t kSeeds = 12;

// An event in words, with its times counted from the start of its recording.
template <typename... Fields>
std::string EventLine(uint32_t pid, Interval time, int64_t origin_ns, const Fields&... fields) {
  std::ostringstream line;
  line << pid << ' ' << time.start_ns - origin_ns << ' ' << time.duration_ns();
  ((line << ' ' << fields), ...);
  return line.str();
}

struct Made {
  std::vector<std::string> chunks;
  std::multiset<std::string> events;
  std::map<std::string, std::vector<int64_t>> kernel_durations;

  std::string Bytes() const {
    std::string bytes;
    for (const std::string& chunk : chunks) bytes += chunk;
    return bytes;
  }
};

class Maker {
 public:
  // Three processes on two hosts, whose clocks drift.
  explicit Maker(uint32_t seed) : random_(seed) {
    for (pid_ = 1; pid_ <= 3; ++pid_) AddRecording();
  }

  Made made;

 private:
  // Of any magnitude, since the columns are varints.
  uint64_t Number(int most_bits) { return random_() >> (64 - 1 - random_() % most_bits); }
  uint32_t Below(uint32_t end) { return random_() % end; }

  std::string Name() {
    const uint32_t which = Below(8);
    return std::string(which * which * which, "abc\"\\,\n'"[which]) + std::to_string(which);
  }

  void AddRecording() {
    const auto read_clock = [&] { return ClockSnapshot{kStart + pid_, 2 * kStart + Below(1000)}; };
    const auto write = [&](std::string_view chunk) { made.chunks.emplace_back(chunk); };
    ChunkBuilder builder(pid_, /*run_id=*/1, {read_clock, write});
    builder.description().SetProcess(
        {.pid = pid_, .clock_domain = 1 + pid_ % 2, .start_ns = kStart});
    for (uint32_t left = 50 + Below(300); left > 0; --left) {
      AddEvent(builder);
      if (Below(40) == 0) builder.Flush();
    }
    builder.Finish();
  }

  void AddEvent(ChunkBuilder& builder) {
    const auto start_ns = static_cast<int64_t>(Number(40));
    const Interval time = At(start_ns, start_ns + static_cast<int64_t>(Number(40)));
    const StreamWork work{{Below(2), 1, Below(4)}, time, Below(2) == 0 ? Below(30) : Number(62)};
    const std::string name = Name();
    const uint32_t thread = 1 + Below(2);
    const auto note = [&](const auto&... fields) {
      made.events.insert(EventLine(pid_, time, kStart, fields...));
    };
    switch (Below(4)) {
      case 0: {
        const uint32_t blocks = 1 + Below(3);
        builder.Add(KernelEvent{work, name, {.grid = {blocks, 1, 1}}});
        note("kernel", work.stream.device, work.stream.id, work.correlation, name, blocks);
        made.kernel_durations[name].push_back(time.duration_ns());
        break;
      }
      case 1: {
        const Transfer transfer{Number(50), static_cast<TransferKind>(Below(10))};
        builder.Add(TransferEvent{work, transfer});
        note("copy", work.stream.device, work.stream.id, work.correlation, transfer.bytes,
             static_cast<int>(transfer.kind));
        break;
      }
      case 2: {
        const auto result = static_cast<uint32_t>(Number(12));
        builder.Add(CallEvent{thread, time, work.correlation, name, result});
        note("call", thread, work.correlation, name, result);
        break;
      }
      default: {
        const std::string domain = Below(2) == 0 ? "" : Name();
        const uint32_t style = Below(2);
        builder.Add(RangeEvent{thread, time, name, domain, static_cast<RangeStyle>(style)});
        note("range", thread, name, domain, style);
      }
    }
  }

  std::mt19937_64 random_;
  uint32_t pid_ = 0;
};

std::multiset<std::string> EventsOf(const viewer::Trace& trace) {
  std::multiset<std::string> events;
  const auto note = [&](uint32_t process, Interval time, const auto&... fields) {
    const ProcessInfo& info = trace.processes[process].info;
    events.insert(EventLine(info.pid, time, info.start_ns, fields...));
  };
  for (const viewer::GpuWork& item : trace.work) {
    const auto& [process, stream, stream_name] = trace.streams[item.stream];
    if (item.is_kernel) {
      note(process, item.time, "kernel", stream.device, stream.id, item.correlation,
           trace.KernelName(item.detail), trace.kernels[item.detail].shape.grid[0]);
    } else {
      const Transfer& transfer = trace.transfers[item.detail];
      note(process, item.time, "copy", stream.device, stream.id, item.correlation, transfer.bytes,
           static_cast<int>(transfer.kind));
    }
  }
  for (const viewer::Call& call : trace.calls) {
    const viewer::Thread& thread = trace.threads[call.thread];
    note(thread.process, call.time, "call", thread.id, call.correlation, trace.texts[call.name],
         call.result);
  }
  for (const viewer::Range& range : trace.ranges) {
    const viewer::Thread& thread = trace.threads[range.thread];
    note(thread.process, range.time, "range", thread.id, trace.texts[range.name],
         trace.texts[range.domain], static_cast<int>(range.style));
  }
  return events;
}

std::map<uint32_t, int64_t> StartsOf(const viewer::Trace& trace) {
  std::map<uint32_t, int64_t> starts;
  for (const viewer::Process& process : trace.processes) {
    starts[process.info.pid] = trace.origin_unix_ns + process.info.start_ns;
  }
  return starts;
}

class Property : public Cli {
 protected:
  void ForEachSeed(const std::function<void(Made&, uint32_t seed)>& check) {
    for (uint32_t seed = 1; seed <= kSeeds && !HasFailure(); ++seed) {
      SCOPED_TRACE("seed " + std::to_string(seed));
      Maker maker(seed);
      box_.Write("synthetic.klt", maker.made.Bytes());
      check(maker.made, seed);
    }
  }

  viewer::Trace Load(const std::string& name = "synthetic.klt") const {
    viewer::Trace trace = viewer::LoadTrace({box_ / name}).value();
    EXPECT_THAT(trace.file_problems, ::testing::IsEmpty());
    return trace;
  }
};

TEST_F(Property, WhatIsWrittenIsRead) {
  ForEachSeed([&](Made& made, uint32_t) { EXPECT_EQ(EventsOf(Load()), made.events); });
}

TEST_F(Property, WhatIsExportedIsImported) {
  ForEachSeed([&](Made& made, uint32_t) {
    for (const std::string file : {"t.sqlite", "t.json.gz"}) {
      Out("export -f synthetic.klt -o " + file + " && kernelight import -f -o back.klt " + file);
      EXPECT_EQ(EventsOf(Load("back.klt")), made.events) << file;
      EXPECT_EQ(StartsOf(Load("back.klt")), StartsOf(Load())) << file;
    }
  });
}

TEST_F(Property, TheOrderOfChunksAndTheirCopiesChangeNothing) {
  ForEachSeed([&](Made& made, uint32_t seed) {
    const std::vector<std::string> copies(made.chunks.begin(), made.chunks.begin() + 3);
    made.chunks.insert(made.chunks.end(), copies.begin(), copies.end());
    std::shuffle(made.chunks.begin(), made.chunks.end(), std::mt19937(seed));
    box_.Write("shuffled.klt", made.Bytes());
    const viewer::Trace shuffled = Load("shuffled.klt");
    EXPECT_EQ(EventsOf(shuffled), made.events);
    EXPECT_EQ(StartsOf(shuffled), StartsOf(Load()));
    const std::string stats = "stats --format csv -r cuda_gpu_kern_sum,cuda_api_sum,nvtx_sum ";
    EXPECT_EQ(Out(stats + "shuffled.klt | sort"), Out(stats + "synthetic.klt | sort"));
  });
}

TEST_F(Property, StatisticsAgreeWithANaiveVersion) {
  ForEachSeed([&](Made& made, uint32_t) {
    const Json rows = Rows("stats synthetic.klt -r cuda_gpu_kern_sum", "cuda_gpu_kern_sum");
    ASSERT_EQ(rows.size(), made.kernel_durations.size());
    for (const Json& row : rows) {
      std::vector<int64_t> all = made.kernel_durations.at(row["name"]);
      std::sort(all.begin(), all.end());
      const size_t count = all.size();
      long double sum = 0;
      long double squares = 0;
      for (const long double value : all) sum += value, squares += value * value;
      const auto deviation = static_cast<double>(
          count < 2 ? 0 : std::sqrt((squares - sum * sum / count) / (count - 1)));
      EXPECT_EQ(row["count"], count);
      EXPECT_EQ(row["total_ns"], static_cast<int64_t>(sum));
      EXPECT_EQ(row["min_ns"], all.front());
      EXPECT_EQ(row["max_ns"], all.back());
      EXPECT_EQ(row["median_ns"], static_cast<double>(all[count / 2] + all[(count - 1) / 2]) / 2);
      EXPECT_DOUBLE_EQ(row["avg_ns"], static_cast<double>(sum / count));
      EXPECT_NEAR(row["stddev_ns"], deviation, 1e-9 * deviation);
    }
  });
}

}  // namespace
}  // namespace klt::test
