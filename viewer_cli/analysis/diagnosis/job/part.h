// What is kept of the diagnosis of one rank, so that it can be joined with those of the others
// after its trace has been put away. Times are those of that trace.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "viewer_cli/analysis/diagnosis/diagnosis.h"
#include "viewer_cli/analysis/ranks/members.h"

namespace klt::viewer::diagnosis {

// Something that a rank spends its own time on, as opposed to communicating.
struct Cost {
  enum class Kind : uint8_t { kKernel, kCopy, kHost, kLoader };

  Kind kind = Kind::kKernel;
  std::string what{};  // A kernel's symbol, or words that follow "its CPU" or "its data loader".
  ranks::Line line{};
  int64_t ns = 0;

  auto Fields() { return std::tie(kind, what, line, ns); }
};

// From the end of the first collective to that of the last, which is the same time on all ranks.
struct Costs {
  int64_t span_ns = 0;
  int64_t gpu_ns = 0;
  int64_t host_ns = 0;
  std::vector<Cost> largest{};
  int64_t most_of_rest_ns = 0;  // What one that is not among them may have taken.

  auto Fields() { return std::tie(span_ns, gpu_ns, host_ns, largest, most_of_rest_ns); }
};

// A long gap that the CPU spent outside CUDA.
struct Pause {
  Interval time{};
  uint32_t next = 0;  // As in Gap.
  int64_t cpu_ns = 0;

  constexpr auto Fields() { return std::tie(time, next, cpu_ns); }
};

// What tells waits on the CPU, of a rank that has no collectives.
struct CpuMeetings {
  bool is_main = false;                 // It is the busiest lane of its rank.
  std::optional<int64_t> barrier_ns{};  // In ranges that are named as barriers are.
  Packed<Pause> pauses{};
  Packed<int64_t> ends_ns{};  // Of all its items.

  auto Fields() { return std::tie(is_main, barrier_ns, pauses, ends_ns); }
};

// A collective that a process entered or ran, as far as a hang is concerned.
struct Turn {
  std::optional<uint64_t> communicator{};
  std::string channel{};  // Tells it from the communicator's others, with `number`.
  uint64_t number = 0;
  std::optional<uint32_t> rank{};  // In the communicator, as is the peer.
  std::optional<uint32_t> peer{};
  std::optional<uint32_t> ranks{};
  std::optional<uint64_t> bytes{};
  std::string name{};  // "AllReduce number 7 on communicator 3f9a01c2".
  ranks::Line line{};
  int64_t entered_ns = 0;
  bool has_ended = false;

  auto Fields() {
    return std::tie(communicator, channel, number, rank, peer, ranks, bytes, name, line, entered_ns,
                    has_ended);
  }
};

// How the recording of a process ends. Times are Unix times.
struct Ending {
  std::optional<uint32_t> rank{};
  std::optional<uint32_t> job_size{};
  uint32_t pid = 0;
  int64_t end_ns = 0;
  bool is_complete = false;
  std::vector<Turn> stuck{};   // It spent seconds in these, in order.
  std::vector<Turn> latest{};  // Of each channel.
  std::string threads{};       // "its main thread was blocked at train.py:42 in train".
  ranks::Line line{};          // Of the first of them.
  int64_t origin_ns = 0;       // Of its trace.

  auto Fields() {
    return std::tie(rank, job_size, pid, end_ns, is_complete, stuck, latest, threads, line,
                    origin_ns);
  }
};

struct RankDiagnosis {
  std::optional<uint32_t> rank{};
  Diagnosis own{};
  int64_t least_ns = 0;  // That a finding must save.
  bool puts_kernels_first = false;
  // These go with Diagnosis::gpus. They are empty for one lane that is no part of a job.
  std::vector<ranks::Member> members{};
  std::vector<Costs> costs{};
  std::vector<CpuMeetings> cpu_meetings{};
  std::vector<Ending> endings{};

  auto Fields() {
    return std::tie(rank, own, least_ns, puts_kernels_first, members, costs, cpu_meetings, endings);
  }
};

// As Diagnose, but without what only the whole job can tell.
absl::StatusOr<RankDiagnosis> DiagnoseRank(const Model& measured, const Filter& filter,
                                           bool has_other_ranks);

}  // namespace klt::viewer::diagnosis
