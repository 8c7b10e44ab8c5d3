// What comes with a launch's counters: values by instruction, samples and machine code.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "proto/trace.pb.h"
#include "viewer_cli/trace/outline.h"

namespace klt::viewer {

class ProfileLoader {
 public:
  ProfileLoader(Outline& outline, Trace& trace) : outline_(outline), trace_(trace) {}

  // These give false, or nothing, for a message that is malformed.
  bool Add(uint32_t process, const pb::InstructionColumns& block);
  bool Add(const pb::CubinPiece& piece);
  std::optional<Samples> SamplesOf(uint32_t process, const pb::Samples& samples);

  // Hands the instructions to the trace's counters, and the cubins that they name to the trace.
  void Finish();

 private:
  struct Cubin {
    uint64_t bytes = 0;
    std::map<uint64_t, std::string> pieces{};  // By offset.
  };

  // Null unless `values` are whole rows of that list.
  const std::vector<MetricInfo>* MetricsOf(uint32_t process, uint64_t list_id, size_t rows,
                                           size_t values);
  bool MayCopy(const std::vector<MetricInfo>& metrics, size_t other_bytes, size_t values);
  void JoinCubin(uint64_t id);

  Outline& outline_;
  Trace& trace_;
  // By the call, and the id of the graph's node.
  std::map<std::pair<CallKey, uint64_t>, std::vector<InstructionValues>> instructions_;
  std::map<uint64_t, Cubin> cubins_;
  size_t spare_copy_bytes_ = size_t{256} << 20;
};

}  // namespace klt::viewer
