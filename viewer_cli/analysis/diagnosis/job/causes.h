// Why a rank is late: what takes longer there than on the ranks that wait for it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "viewer_cli/analysis/diagnosis/job/job_rules.h"
#include "viewer_cli/model/statistics.h"

namespace klt::viewer::diagnosis {

using Ranks = std::vector<const Waits*>;

template <typename Figure>
double MedianOf(const Ranks& group, const Figure& figure) {
  std::vector<double> values;
  for (const Waits* each : group) values.push_back(static_cast<double>(std::invoke(figure, *each)));
  return Median(std::move(values)).value_or(0);
}

struct Cause {
  std::string evidence{};
  const char* advice = "";
  ranks::Line line{};
  // The others have next to none of it, so it can go and need not be spread.
  bool is_extra = false;
  const Cost* cost = nullptr;  // If one stands out.
};

inline constexpr const char* kHostAdvice =
    "Spread the input evenly, and look for work that only that rank does, such as logging and "
    "checkpoints.";

// A kernel, a copy or time on the CPU, if it explains `least_share` of the wait.
std::optional<Cause> FindCause(const Job& job, const Waits& slow, const Ranks& others,
                               double wait_ns, double least_share);
// Collectives that the waiting ranks take no part in.
std::optional<Cause> FindSlowTransfers(const Waits& slow, const Ranks& others, double wait_ns);
// The evidence on the first late rank that has another cause than `first`; empty if none has.
std::string OtherCause(const Job& job, const Ranks& late, const Ranks& others, const Cause& first);

}  // namespace klt::viewer::diagnosis
