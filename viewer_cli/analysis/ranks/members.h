// What is kept of a rank's communication once its trace has been put away: a few bytes for each
// collective, and no index into the trace.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "viewer_cli/analysis/source/python_sources.h"
#include "viewer_cli/model/collectives.h"
#include "viewer_cli/model/intervals.h"
#include "viewer_cli/model/model.h"

namespace klt::viewer::ranks {

inline constexpr int64_t kUnknown = -1;

// A line of the user's Python code; empty if there is none.
struct Line {
  std::string place{};  // "train.py:42".
  std::string file{};
  uint32_t number = 0;
  std::string text{};

  auto Fields() { return std::tie(place, file, number, text); }
};

// What many of a member's collectives have in common. Ranks are those of the communicator.
struct Pattern {
  std::string operation{};
  std::optional<uint64_t> communicator{};
  std::string process_group{};  // Other jobs have one of the same name, unlike NCCL's hash.
  int64_t ranks = kUnknown;
  int64_t rank = kUnknown;
  int64_t source = kUnknown;
  int64_t destination = kUnknown;
  std::string algorithm{};
  std::string protocol{};
  Line line{};
  bool is_of_graph = false;
  bool is_backward = false;
  bool shares_stream = false;  // With kernels that compute.

  auto Fields() {
    return std::tie(operation, communicator, process_group, ranks, rank, source, destination,
                    algorithm, protocol, line, is_of_graph, is_backward, shares_stream);
  }
  bool has_peer() const { return source != kUnknown || destination != kUnknown; }
  // A root may have finished before another rank begins, and so may the sender of a message.
  bool ends_together() const {
    return !has_peer() && operation != "Broadcast" && operation != "Reduce" &&
           operation != "Gather" && operation != "Scatter";
  }
  // Between two ranks, as the stages of a pipeline talk.
  bool is_message() const {
    return operation == "Send" || operation == "Recv" || operation == "SendRecv";
  }
  // As the experts of a mixture exchange their tokens, in amounts that differ.
  bool is_uneven() const {
    return operation == "AlltoAll" || operation == "Dispatch" || operation == "Combine";
  }
};

// "3f9a01c2" or "group 0"; empty if it is not known.
std::string CommunicatorName(std::optional<uint64_t> communicator, const std::string& group);

// One kernel that communicates.
struct Exchange {
  Interval time{};
  uint32_t pattern = 0;
  int64_t bytes = kUnknown;
  int64_t sequence = kUnknown;
  int64_t send_sequence = kUnknown;
  uint32_t replay = 0;
  uint32_t operations = 1;
  int64_t exposed_ns = 0;      // In which no kernel computed, nor an earlier one communicated.
  int64_t hidden_tail_ns = 0;  // After the last such moment.
  bool counts = false;         // The others are kept only to be matched.

  constexpr auto Fields() {
    return std::tie(time, pattern, bytes, sequence, send_sequence, replay, operations, exposed_ns,
                    hidden_tail_ns, counts);
  }
};

// One process's use of one GPU. Times are those of its trace.
struct Member {
  std::optional<uint32_t> rank{};
  std::optional<uint32_t> job_size{};
  uint32_t pid = 0;
  uint32_t device = 0;
  std::string clock{};  // As ClockName has it.
  std::string gpu{};    // The same for members that share a GPU; empty if it is not known.
  int64_t origin_unix_ns = 0;
  std::vector<Interval> windows{};
  bool has_all_replays = false;  // So their numbers are the same on all ranks.
  int64_t computing_ns = 0;
  std::vector<Pattern> patterns{};
  Packed<Exchange> exchanges{};  // By start.

  auto Fields() {
    return std::tie(rank, job_size, pid, device, clock, gpu, origin_unix_ns, windows,
                    has_all_replays, computing_ns, patterns, exchanges);
  }
};

// "rank 3", or "process 703 GPU 0" without a rank.
std::string NameOf(const Member& member);

Line LineOf(const Model& model, uint32_t frame, PythonSources& sources);

// A GPU of a process, and the time that counts on it. Without one, the selected work counts.
struct Place {
  uint32_t process = 0;
  uint32_t device = 0;
  const IntervalSet* counted = nullptr;
};

// Those that have selected work, by rank.
std::vector<Place> PlacesOf(const Model& model);

// One for each place.
std::vector<Member> FindMembers(const Model& model, const std::vector<Collective>& collectives,
                                const std::vector<Place>& places);
inline std::vector<Member> FindMembers(const Model& model) {
  return FindMembers(model, FindCollectives(model), PlacesOf(model));
}

}  // namespace klt::viewer::ranks
