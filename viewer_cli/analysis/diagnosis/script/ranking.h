// Runs the rules for scripts on one lane, and works out what each fix saves.
#pragma once

#include <cstdint>
#include <vector>

#include "viewer_cli/analysis/diagnosis/script/script.h"

namespace klt::viewer::diagnosis {

// Its times are of the whole lane, and its suspect has no change left.
struct Mistake {
  Suspect suspect{};
  int64_t saved_ns = 0;  // Once those that hide it are fixed.
  int64_t saved_alone_ns = 0;
  int64_t saved_before_ns = 0;      // By fixing those that hide it.
  std::vector<size_t> hidden_by{};  // Places in the list.
  std::optional<Interval> example{};
};

// Those that matter. A lane that does not show a script is only judged by the names of its kernels.
std::vector<Mistake> FindMistakes(const Model& model, const HostCalls& calls,
                                  const ScriptFacts& facts, const Lane& lane, size_t most_jobs);

}  // namespace klt::viewer::diagnosis
