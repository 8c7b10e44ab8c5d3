#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cupti_agent/counters/passes/pass_folder.h"
#include "cupti_agent/counters/passes/unit_passes.h"

namespace klt::agent {

// --replay-mode application and app-range, in one of the program's runs. Each run but the last
// takes one pass of each chosen unit, or a kernel's trial. The last is traced undisturbed, and gets
// the values.
//
// A unit is the same one in another run if it has the same name and shape, and as many chosen
// ones of that kind came before it.
class RerunPasses : public UnitPasses {
 public:
  RerunPasses(const RecordOptions& options, PassRunner& runner) : UnitPasses(options, runner) {}

  std::vector<Notice> Conclude() override;

 private:
  struct Chosen {
    uint64_t id = 0;
    uint64_t order = 0;
    std::optional<PassFolder::Entry> earlier{};
    Measurement measurement{};
  };

  void BeginUnit(const Unit& unit) override;
  void EndUnit(const Unit& unit, bool is_whole) override;
  void BeginPass(const Unit& unit, Chosen& chosen, const PassFolder& folder);
  void EndPass(const Unit& unit, Chosen& chosen);
  void Store(const Unit& unit, const Chosen& chosen, const RangeProfiler::Progress& progress,
             const CountersEvent& counters);
  void FileUnder(const Unit& unit, CountersEvent counters);

  const bool is_last_run_ = PassFolder::IsLastRun();
  std::optional<PassFolder> folder_;
  std::map<uint64_t, uint64_t> counts_;  // By key.
  uint64_t chosen_count_ = 0;
  std::optional<Chosen> chosen_;

  uint64_t found_entries_ = 0;
  std::set<std::string> unmatched_;
  bool order_differs_ = false;
};

}  // namespace klt::agent
