// PyTorch describes a collective on the operator record_param_comms, and newer releases also on
// its kernel. Older traces have only an annotation such as "nccl:all_reduce", with the input's
// size.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <tuple>

#include "viewer_cli/exchange/imported.h"
#include "viewer_cli/io/json_reader.h"

namespace klt::viewer {

class PytorchCollectives {
 public:
  explicit PytorchCollectives(Imported& imported) : imported_(imported) {}

  void NoteRange(const RangeEvent& range, const json::Json& arguments);
  void NoteKernel(const KernelEvent& kernel, const json::Json& arguments);

  // Gives each launch of NCCL's the slices that the agent would have written.
  void AddSlices(std::optional<int64_t> job_rank, ImportedProcess& process);

 private:
  struct Facts {
    std::string_view operation{};
    bool is_annotation = false;
    std::string group{};
    std::optional<uint64_t> bytes{};
    std::optional<uint64_t> ranks{};
    std::optional<uint64_t> rank{};
    std::optional<uint64_t> peer{};
    std::optional<uint64_t> sequence{};
  };

  static Facts Describe(const json::Json& arguments);
  std::optional<uint64_t> OwnRankIn(const Facts& facts, uint32_t thread,
                                    std::optional<int64_t> job_rank) const;
  void AddSlice(const Facts& facts, uint64_t operations, const CallEvent& call,
                std::optional<int64_t> job_rank, ImportedProcess& process);

  Imported& imported_;
  std::map<std::pair<uint32_t, std::string>, uint64_t>
      own_ranks_;  // By thread and the group's name.
  std::map<std::tuple<uint32_t, int64_t, int64_t, bool>, Facts> ranges_;  // By thread and time.
  std::map<std::pair<uint64_t, int64_t>, Facts> kernels_;  // By correlation and start.
};

}  // namespace klt::viewer
