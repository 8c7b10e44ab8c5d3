// PyTorch writes a file for each process, and other tools merge those into one. They mostly put a
// label before each pid, as in "[TP01] 4101". A GPU has a pid of its own.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/exchange/imported.h"

namespace klt::viewer {

// The last number in a text such as "stream 7"; 0 if it has none.
uint32_t LastNumberIn(std::string_view text);

struct RankOfFile {
  ImportedProcess process{};
  std::optional<int64_t> rank{};
  std::vector<std::string> host_pids{};  // As the file spells them.
};

class MergedRanks {
 public:
  // After each event: what was added to `all` since the last call had this pid.
  void Note(const std::string& pid, const ImportedProcess& all);

  // At least one, and just one unless the file was merged.
  std::vector<RankOfFile> Split(ImportedProcess all);

 private:
  struct Row {
    std::string pid{};
    bool has_calls = false;
    bool has_ranges = false;
    std::optional<size_t> owner{};
  };
  struct Origin {
    uint32_t row = 0;
    uint32_t position = 0;  // In the file.
    bool launches = false;  // Of a call.
  };
  struct Origins {
    std::vector<Origin> kernels, transfers, syncs, calls, ranges;
  };

  using CallsByCorrelation = absl::flat_hash_map<uint64_t, std::vector<Origin>>;

  static uint32_t NearestRow(const std::vector<Origin>& calls, Origin work);
  void FindHosts(const ImportedProcess& all);
  std::vector<RankOfFile> FindRanks();
  bool AssignGpus(const ImportedProcess& all, const CallsByCorrelation& calls);
  void Deal(const ImportedProcess& all, std::vector<RankOfFile>& ranks);

  absl::flat_hash_map<std::string, uint32_t> row_numbers_;
  std::vector<Row> rows_;
  Origins origins_;
  uint32_t position_ = 0;
};

}  // namespace klt::viewer
