#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "cupti_agent/counters/profilers/range_profiler.h"

namespace klt::agent {

// Where the runs of application replay keep their passes. The launcher makes and removes it.
// Each process has a part of it, which the process in its place finds again in the next run.
class PassFolder {
 public:
  struct Entry {
    uint64_t signature = 0;
    uint64_t order = 0;  // Among the units of its process.
    RangeProfiler::Progress progress{};
    CountersEvent counters{};  // As far as the passes go.

    // Its work did not end by itself, so it gets no pass.
    bool is_skipped() const { return progress.taken.empty(); }
  };

  // Whether the launcher has made one.
  static bool Exists();
  // The last run takes no pass, so that its times are true.
  static bool IsLastRun();

  // These throw Failure.
  PassFolder();
  std::optional<Entry> Load(uint64_t unit) const;
  void Store(uint64_t unit, const Entry& entry) const;
  // Tells the launcher how many runs to make, by an entry named as in "10.passes". A trial counts
  // as a pass.
  void AskForPasses(uint32_t passes) const;

  size_t CountEntries() const;

 private:
  const std::string root_;
  std::string path_;
};

}  // namespace klt::agent
