// Writes a synthetic trace that is shaped like a training run: steps of the same launches, some
// hundreds of distinct kernels on four streams, each with its call, and a few copies and ranges.
//   synthetic LAUNCHES OUTPUT.klt
#include <algorithm>
#include <array>
#include <cmath>
#include <fstream>
#include <iostream>
#include <random>

#include "common/base/text.h"
#include "proto/chunk_builder.h"

namespace klt {
namespace {

constexpr size_t kKernelNames = 300;
constexpr size_t kLaunchesPerStep = 1000;
constexpr uint32_t kStreams = 4;
constexpr uint32_t kPid = 4242;
constexpr int64_t kStartNs = 1'000'000'000;
constexpr int64_t kUnixOffsetNs = 1'700'000'000'000'000'000;
// As the agent does.
constexpr int64_t kChunkPeriodNs = 500'000'000;

struct Launch {
  std::string name{};
  LaunchShape shape{};
  uint32_t stream = 0;
  double typical_ns = 0;
};

class Program {
 public:
  explicit Program(std::ostream& out)
      : builder_(1, 1,
                 {.read_clock =
                      [this] {
                        return ClockSnapshot{now_ns_, now_ns_ + kUnixOffsetNs};
                      },
                  .write = [&out](std::string_view chunk) { out << chunk; }}) {
    builder_.description().SetProcess({.pid = kPid,
                                       .host = "synthetic",
                                       .arguments = {"synthetic"},
                                       .producer = "synthetic",
                                       .start_ns = kStartNs});
    builder_.description().SetDevice({.name = "Synthetic GPU"});
    for (size_t i = 0; i < kLaunchesPerStep; ++i) step_.push_back(MakeLaunch(i));
  }

  void Run(uint64_t launches) {
    for (int64_t flushed_ns = now_ns_; launches > 0;) {
      const size_t count = std::min<uint64_t>(launches, step_.size());
      RunStep(count);
      launches -= count;
      if (now_ns_ - flushed_ns < kChunkPeriodNs) continue;
      builder_.Flush();
      flushed_ns = now_ns_;
    }
    builder_.Finish();
  }

 private:
  Launch MakeLaunch(size_t place) {
    // Every name is used, and a few of them often.
    const size_t id = place < kKernelNames ? place : random_() % (1 + random_() % kKernelNames);
    return {.name = "_ZN9synthetic6native18elementwise_kernelILi" + std::to_string(id) +
                    "ENS0_13BinaryFunctorIfffEESt5arrayIPcLm3EEEEviT0_T1_",
            .shape = {.grid = {uint32_t{32} << (random_() % 4), 1, 1},
                      .block = {128, 1, 1},
                      .registers_per_thread = static_cast<uint32_t>(16 + id % 64)},
            .stream = random_() % 4 == 0 ? static_cast<uint32_t>(random_() % kStreams) : 0,
            .typical_ns = 1500 * std::pow(1.012, static_cast<double>(id))};
  }

  int64_t Around(double typical_ns) { return std::llround(typical_ns * spread_(random_)); }

  Interval Call(std::string_view name, int64_t duration_ns) {
    const int64_t start_ns = now_ns_ + Around(6000);
    now_ns_ = start_ns + duration_ns;
    correlation_ += 1 + random_() % 12;  // Calls that are not recorded take ids too.
    builder_.Add(CallEvent{kPid, {start_ns, now_ns_}, correlation_, name});
    return {start_ns, now_ns_};
  }

  StreamWork Submit(std::string_view call, uint32_t stream, double typical_ns) {
    const int64_t ready_ns = Call(call, Around(4000)).end_ns;
    const int64_t start_ns = std::max(ready_ns, stream_ends_ns_[stream]) + Around(1000);
    stream_ends_ns_[stream] = start_ns + Around(typical_ns);
    return {{0, 1, 7 + stream}, {start_ns, stream_ends_ns_[stream]}, correlation_};
  }

  void RunStep(size_t launches) {
    const int64_t start_ns = now_ns_;
    builder_.Add(TransferEvent{
        Submit("cudaMemcpyAsync", 0, 200'000),
        {4'816'896, TransferKind::kHostToDevice, MemoryKind::kPinned, MemoryKind::kDevice}});
    size_t next = 0;
    for (const auto& [phase, end] : {std::pair("forward", launches / 3),
                                     {"backward", launches * 9 / 10},
                                     {"update", launches}}) {
      const int64_t phase_start_ns = ++now_ns_;
      for (; next < end; ++next) {
        const Launch& launch = step_[next];
        builder_.Add(KernelEvent{Submit("cudaLaunchKernel", launch.stream, launch.typical_ns),
                                 launch.name, launch.shape});
      }
      builder_.Add(RangeEvent{kPid, {phase_start_ns, ++now_ns_}, phase});
    }
    const int64_t idle_ns = *std::max_element(stream_ends_ns_.begin(), stream_ends_ns_.end());
    const Interval wait = Call("cudaDeviceSynchronize", std::max<int64_t>(idle_ns - now_ns_, 2000));
    builder_.Add(SyncEvent{wait, correlation_, SyncKind::kContext, 1});
    builder_.Add(RangeEvent{kPid, {start_ns, ++now_ns_}, "step"});
  }

  std::mt19937_64 random_{1};
  std::uniform_real_distribution<double> spread_{0.8, 1.2};
  int64_t now_ns_ = kStartNs;
  uint64_t correlation_ = 0;
  std::array<int64_t, kStreams> stream_ends_ns_{};
  std::vector<Launch> step_;
  ChunkBuilder builder_;
};

}  // namespace
}  // namespace klt

int main(int argc, char** argv) {
  const std::optional<uint64_t> launches = argc == 3 ? klt::ParseCount(argv[1]) : std::nullopt;
  if (!launches) {
    std::cerr << "usage: synthetic LAUNCHES OUTPUT.klt\n";
    return 2;
  }
  std::ofstream out(argv[2], std::ios::binary);
  klt::Program(out).Run(*launches);
  out.close();
  if (!out) std::cerr << "synthetic: cannot write " << argv[2] << "\n";
  return out ? 0 : 1;
}
