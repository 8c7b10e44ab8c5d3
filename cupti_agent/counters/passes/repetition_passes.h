#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "cupti_agent/counters/passes/unit_passes.h"

namespace klt::agent {

// --replay-mode range: each repetition of a range or graph launch is one pass. Those with other
// kernels or shapes are another group, with passes of their own.
class RepetitionPasses : public UnitPasses {
 public:
  RepetitionPasses(const RecordOptions& options, PassRunner& runner)
      : UnitPasses(options, runner), quiet_(options.quiet) {}

  std::vector<Notice> Conclude() override;

 private:
  struct Group {
    Unit traced{};  // The repetition that the values are filed under.
    uint64_t sightings = 0;
    uint64_t successor = 0;  // The signature that followed it last time.
    std::optional<Measurement> measurement{};
    uint32_t wasted_passes = 0;
    bool is_closed = false;  // It gets no more passes.
  };

  void BeginUnit(const Unit& unit) override;
  void EndUnit(const Unit& unit, bool is_whole) override;
  Group* Guess(const Unit& unit);
  void StartMeasuring(Group& group);
  void NoteSighting(const Unit& unit, bool was_traced);
  // For a group whose work does not end by itself.
  void GiveUp(Group& group);
  void Close(Group& group);

  const bool quiet_;
  std::map<uint64_t, Group> groups_;  // By signature.
  std::map<uint64_t, uint64_t> latest_by_first_key_;
  uint64_t latest_signature_ = 0;
  Group* in_pass_ = nullptr;
  std::map<std::string, uint32_t> name_counts_;
  uint64_t begun_ = 0;
  uint64_t unfinished_ = 0;
  std::set<std::string> partial_;
};

}  // namespace klt::agent
