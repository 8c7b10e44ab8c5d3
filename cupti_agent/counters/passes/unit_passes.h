#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cupti_agent/counters/passes/pass_runner.h"

namespace klt::agent {

// What one set of values is about: a kernel launch, a graph launch, or an NVTX range from its first
// launch to its end.
struct Unit {
  Submission first{};
  std::string name{};
  bool is_group = false;
  uint64_t signature = 0;  // Of all its launches, in any order: threads may take other turns.
  uint64_t last_correlation = 0;

  // Makes the values this unit's.
  void Label(CountersEvent& counters) const;
};

// A schedule that measures one unit in each pass.
class UnitPasses : public PassSchedule {
 public:
  bool OnLaunch(const Submission& launch) final;
  void AfterLaunch(bool succeeded) final;
  void OnRange(bool begins) final;
  void OnInterruption() final;

 protected:
  UnitPasses(const RecordOptions& options, PassRunner& runner);

  // Before its first launch. Its signature is not yet known.
  virtual void BeginUnit(const Unit& unit) = 0;
  // Must end the pass, if one is open. A unit that is not whole has none open.
  virtual void EndUnit(const Unit& unit, bool is_whole) = 0;

  // Nothing if there was a group to measure, or none was asked for.
  std::optional<Notice> ExplainNoGroup() const;

  const CounterOptions& options() const { return options_; }
  PassRunner& runner() { return runner_; }

 private:
  void Begin(const Submission& launch, std::string name);
  void End(bool is_whole);

  const CounterOptions options_;
  PassRunner& runner_;
  bool uses_ranges_;
  bool awaits_first_launch_ = false;
  uint64_t groups_ = 0;
  std::optional<Unit> unit_;
};

}  // namespace klt::agent
