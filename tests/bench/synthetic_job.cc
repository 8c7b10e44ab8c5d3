// Writes a synthetic job, with one file for each rank, and with two planted faults.
//   synthetic_job RANKS LAUNCHES FOLDER
// RANKS is a multiple of 8, and LAUNCHES is for each of them. The 8 ranks of a host all-reduce
// after each layer, and those with the same place on their hosts at the end of a step. Rank 13 runs
// an extra kernel in each step, and the transfers of the last host take four times as long. The
// hosts' clocks are some milliseconds apart.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <utility>
#include <vector>

#include "common/base/text.h"
#include "proto/chunk_builder.h"
#include "proto/slice_kinds.h"

namespace klt {
namespace {

constexpr uint32_t kHostRanks = 8;
constexpr uint32_t kLayers = 20;
constexpr uint32_t kLayerKernels = 49;
constexpr uint32_t kStepLaunches = kLayers * (kLayerKernels + 1);
constexpr uint32_t kStraggler = 13;
constexpr int64_t kExtraNs = 6'000'000;
constexpr int64_t kStartNs = 1'000'000'000;
constexpr int64_t kUnixOffsetNs = 1'700'000'000'000'000'000;
constexpr uint32_t kStepsOfChunk = 16;  // Half a second, as the agent has it.

// Any rank can work out any other's times.
uint64_t Mixed(uint64_t a, uint64_t b) {
  uint64_t bits = (a + 1) * 0x9E3779B97F4A7C15 + b;
  for (int round = 0; round < 2; ++round) bits = (bits ^ bits >> 31) * 0xBF58476D1CE4E5B9;
  return bits ^ bits >> 29;
}

int64_t KernelTime(uint32_t rank, uint64_t layer, uint32_t kernel) {
  return 8'000 + 500 * kernel + static_cast<int64_t>(Mixed(rank, layer * 64 + kernel) % 1'000);
}

bool HasExtra(uint32_t rank, uint64_t layer) { return rank == kStraggler && layer % kLayers == 0; }

// When each collective ends. Layers are counted through all steps.
struct Schedule {
  Schedule(uint32_t ranks, uint64_t steps) : layer_ends_ns(ranks / kHostRanks) {
    int64_t start_ns = kStartNs + 1'000'000;
    for (uint64_t step = 0; step < steps; ++step) {
      int64_t last_ns = 0;
      for (uint32_t host = 0; host < layer_ends_ns.size(); ++host) {
        int64_t now_ns = start_ns;
        for (uint64_t layer = step * kLayers; layer < (step + 1) * kLayers; ++layer) {
          now_ns +=
              LongestLayer(host, layer) + (host + 1 == layer_ends_ns.size() ? 240'000 : 60'000);
          layer_ends_ns[host].push_back(now_ns);
        }
        last_ns = std::max(last_ns, now_ns);
      }
      start_ns = step_ends_ns.emplace_back(last_ns + 400'000);
    }
  }

  static int64_t LongestLayer(uint32_t host, uint64_t layer) {
    int64_t longest_ns = 0;
    for (uint32_t rank = host * kHostRanks; rank < (host + 1) * kHostRanks; ++rank) {
      int64_t ns = HasExtra(rank, layer) ? kExtraNs : 0;
      for (uint32_t kernel = 0; kernel < kLayerKernels; ++kernel)
        ns += KernelTime(rank, layer, kernel);
      longest_ns = std::max(longest_ns, ns);
    }
    return longest_ns;
  }

  std::vector<std::vector<int64_t>> layer_ends_ns;  // By host.
  std::vector<int64_t> step_ends_ns;
};

class Rank {
 public:
  Rank(uint32_t rank, uint32_t ranks, std::ostream& out)
      : rank_(rank),
        ranks_(ranks),
        builder_(1 + rank, 1 + rank / kHostRanks,
                 {.read_clock =
                      [this] {
                        const auto skew_ns =
                            static_cast<int64_t>(Mixed(rank_ / kHostRanks, 0) % 5'000'000);
                        return ClockSnapshot{gpu_ns_, gpu_ns_ + kUnixOffsetNs + skew_ns};
                      },
                  .write = [&out](std::string_view chunk) { out << chunk; }}) {
    builder_.description().SetProcess(
        {.pid = Pid(),
         .host = "synthetic" + std::to_string(rank / kHostRanks),
         .clock_domain = 1 + rank / kHostRanks,
         .arguments = {"synthetic_job"},
         .environment = {"RANK=" + std::to_string(rank), "WORLD_SIZE=" + std::to_string(ranks)},
         .producer = "synthetic",
         .start_ns = kStartNs});
    builder_.description().SetDevice({.name = "Synthetic GPU"});
    for (uint32_t line = 0; line < kLayerKernels + 3; ++line) {
      names_.push_back("synthetic_kernel_" + std::to_string(line));
      stacks_.push_back(std::make_shared<const PythonFrameInfo>(
          PythonFrameInfo{nullptr, "/job/train.py", "step", 1 + line}));
    }
  }

  void Run(const Schedule& schedule) {
    const uint32_t host = rank_ / kHostRanks;
    for (uint64_t step = 0; step < schedule.step_ends_ns.size(); ++step) {
      const int64_t start_ns = cpu_ns_;
      for (uint64_t layer = step * kLayers; layer < (step + 1) * kLayers; ++layer) {
        if (HasExtra(rank_, layer)) Launch("log_gradients", gpu_ns_ + kExtraNs, kLayerKernels);
        for (uint32_t kernel = 0; kernel < kLayerKernels; ++kernel) {
          Launch(names_[kernel], gpu_ns_ + KernelTime(rank_, layer, kernel), kernel);
        }
        AllReduce(Mixed(host, 1), kHostRanks, layer, schedule.layer_ends_ns[host][layer], 1);
      }
      AllReduce(Mixed(rank_ % kHostRanks, 2), ranks_ / kHostRanks, step,
                schedule.step_ends_ns[step], 2);
      // The next step's first launch is made while the last kernel still runs.
      const Interval wait{cpu_ns_, gpu_ns_ - 100'000};
      builder_.Add(
          CallEvent{Pid(), wait, ++correlation_, "cudaEventSynchronize", 0, stacks_.back()});
      cpu_ns_ = wait.end_ns;
      builder_.Add(RangeEvent{Pid(), {start_ns, cpu_ns_}, "step"});
      if (step % kStepsOfChunk == kStepsOfChunk - 1) builder_.Flush();
    }
    builder_.Finish();
  }

 private:
  // Each host counts its own, as containers do.
  uint32_t Pid() const { return 100 + rank_ % kHostRanks; }

  void Launch(std::string_view name, int64_t end_ns, uint32_t line) {
    builder_.Add(CallEvent{
        Pid(), {cpu_ns_, cpu_ns_ + 3'000}, ++correlation_, "cudaLaunchKernel", 0, stacks_[line]});
    cpu_ns_ += 5'000;
    builder_.Add(KernelEvent{{{0, 1, 7}, {std::exchange(gpu_ns_, end_ns), end_ns}, correlation_},
                             name,
                             {.grid = {1056, 1, 1}, .block = {256, 1, 1}}});
  }

  void AllReduce(uint64_t communicator, uint32_t size, uint64_t sequence, int64_t end_ns,
                 uint32_t level) {
    const std::vector<Argument> arguments = {
        {slice::kBytes, ArgumentType::kBytes, uint64_t{level} * 16'000'000},
        {slice::kCommunicator, ArgumentType::kAddress, communicator},
        {slice::kRanks, ArgumentType::kUnsigned, size},
        {slice::kSequence, ArgumentType::kUnsigned, sequence}};
    builder_.Add(SliceEvent{.track = {.kind = slice::kCollective, .thread = Pid()},
                            .time = {cpu_ns_, cpu_ns_},
                            .name = "AllReduce",
                            .arguments = arguments});
    Launch("ncclDevKernel_AllReduce_Sum_bf16_RING_LL", end_ns, kLayerKernels + level);
  }

  const uint32_t rank_;
  const uint32_t ranks_;
  int64_t cpu_ns_ = kStartNs + 900'000;
  int64_t gpu_ns_ = kStartNs + 1'000'000;
  uint64_t correlation_ = 0;
  std::vector<std::string> names_;
  std::vector<PythonStack> stacks_;
  ChunkBuilder builder_;
};

}  // namespace
}  // namespace klt

int main(int argc, char** argv) {
  const auto ranks = static_cast<uint32_t>(argc == 4 ? klt::ParseCount(argv[1]).value_or(0) : 0);
  const uint64_t steps = ranks > 0 ? klt::ParseCount(argv[2]).value_or(0) / klt::kStepLaunches : 0;
  if (steps == 0 || ranks % klt::kHostRanks != 0) {
    std::cerr << "usage: synthetic_job RANKS LAUNCHES FOLDER, with RANKS a multiple of 8, and at "
                 "least 1000 launches\n";
    return 2;
  }
  const klt::Schedule schedule(ranks, steps);
  std::error_code ignored;
  std::filesystem::create_directories(argv[3], ignored);
  for (uint32_t rank = 0; rank < ranks; ++rank) {
    const std::string path = std::string(argv[3]) + "/rank" + std::to_string(rank) + ".klt";
    std::ofstream out(path, std::ios::binary);
    klt::Rank(rank, ranks, out).Run(schedule);
    if (out.flush()) continue;
    std::cerr << "synthetic_job: cannot write " << path << "\n";
    return 1;
  }
}
