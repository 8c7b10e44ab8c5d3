#include "viewer_cli/analysis/diagnosis/job/causes.h"

#include <absl/strings/str_cat.h>

#include <algorithm>

#include "common/base/kernel_name.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

constexpr const char* kGpuAdvice =
    "Spread the GPU work evenly. If it is even, check that rank's GPU for throttling and for other "
    "users.";

std::string Against(double own_ns, double usual_ns, bool is_bound = false) {
  return absl::StrCat(DurationText(own_ns), ", against ", is_bound ? "at most " : "",
                      usual_ns > 0 ? DurationText(usual_ns) : "none", " on the others.");
}

Cause Describe(const Cost& cost, double usual_ns, bool is_bound) {
  const std::string place = cost.line.place.empty() ? "" : " at " + cost.line.place;
  const std::string times = Against(static_cast<double>(cost.ns), usual_ns, is_bound);
  switch (cost.kind) {
    case Cost::Kind::kKernel:
      return {absl::StrCat("Its kernel ", FunctionName(cost.what), place, " takes ", times),
              kGpuAdvice, cost.line};
    case Cost::Kind::kCopy:
      return {absl::StrCat("Its ", cost.what, place, " takes ", times),
              "Check that it copies no more than the others, from pinned memory, and that it runs "
              "on the CPUs next to its GPU.",
              cost.line};
    case Cost::Kind::kLoader:
      return {
          absl::StrCat("Its GPU is idle while it waits for its data loader", cost.what, place,
                       " for ", times),
          "Check that rank's share of the data and the disk that it lies on, and give its loader "
          "more workers.",
          cost.line};
    case Cost::Kind::kHost:
      break;
  }
  return {absl::StrCat("Its GPU is idle while its CPU ", cost.what, place, " for ", times),
          kHostAdvice, cost.line};
}

bool IsSame(const Cost& a, const Cost& b) {
  return a.kind == b.kind && a.what == b.what && a.line.place == b.line.place;
}

}  // namespace

std::optional<Cause> FindCause(const Job& job, const Waits& slow, const Ranks& others,
                               double wait_ns, double least_share) {
  const Costs& own = job.costs[slow.member];
  // The ranks' spans may hold a different number of steps.
  const auto usual = [&](const auto& figure) {
    return MedianOf(others, [&](const Waits& other) {
      const Costs& theirs = job.costs[other.member];
      return 1.0 * std::invoke(figure, theirs) * own.span_ns / std::max<int64_t>(theirs.span_ns, 1);
    });
  };
  // A cost that is not among a rank's largest is known only to be no larger than they are.
  const auto usual_of = [&](const Cost& cost, bool takes_bound) {
    return usual([&](const Costs& theirs) {
      const auto same = std::ranges::find_if(theirs.largest,
                                             [&](const Cost& each) { return IsSame(each, cost); });
      return same != theirs.largest.end() ? same->ns : takes_bound ? theirs.most_of_rest_ns : 0;
    });
  };
  const double gpu_excess_ns = own.gpu_ns - usual(&Costs::gpu_ns);
  // Without collectives, the others' waits are a part of their CPUs' time.
  const double host_excess_ns = own.host_ns - usual(&Costs::host_ns) +
                                (job.members()[slow.member].exchanges.empty() ? wait_ns : 0);
  const double most_ns = std::max(gpu_excess_ns, host_excess_ns);
  if (most_ns < least_share * wait_ns) return std::nullopt;
  const Cost* largest = nullptr;
  double largest_excess_ns = 0;
  for (const Cost& cost : own.largest) {
    const double excess_ns = cost.ns - usual_of(cost, /*takes_bound=*/true);
    // Stages of a pipeline have different kernels that take the same time.
    const double whole_ns = cost.kind <= Cost::Kind::kCopy ? gpu_excess_ns : host_excess_ns;
    if (excess_ns <= largest_excess_ns || whole_ns < least_share * wait_ns) continue;
    largest = &cost;
    largest_excess_ns = excess_ns;
  }
  if (largest != nullptr && 3 * largest_excess_ns >= most_ns) {
    const double usual_ns = usual_of(*largest, /*takes_bound=*/true);
    Cause cause =
        Describe(*largest, usual_ns, usual_ns > usual_of(*largest, /*takes_bound=*/false));
    cause.cost = largest;
    cause.is_extra = largest->kind > Cost::Kind::kCopy && 10 * usual_ns < 1.0 * largest->ns;
    return cause;
  }
  if (gpu_excess_ns > host_excess_ns) {
    return Cause{"No one kernel stands out, but all its kernels and copies take " +
                     Against(1.0 * own.gpu_ns, own.gpu_ns - gpu_excess_ns),
                 kGpuAdvice};
  }
  return Cause{"No one line stands out, but its GPU waits for its CPU for " +
                   Against(1.0 * own.host_ns, own.host_ns - host_excess_ns),
               kHostAdvice};
}

std::optional<Cause> FindSlowTransfers(const Waits& slow, const Ranks& others, double wait_ns) {
  const double usual_ns = MedianOf(others, &Waits::exposed_transfer_ns);
  if (2 * (slow.exposed_transfer_ns - usual_ns) < wait_ns) return std::nullopt;
  return Cause{"Its own transfers take " + Against(1.0 * slow.exposed_transfer_ns, usual_ns),
               "Check the links between the late ranks (nvidia-smi nvlink -s, and the network's "
               "error counters), and that they exchange no more than the others."};
}

std::string OtherCause(const Job& job, const Ranks& late, const Ranks& others, const Cause& first) {
  constexpr size_t kMostCompared = 8;
  if (first.cost == nullptr) return "";
  for (size_t i = 1; i < std::min(late.size(), kMostCompared); ++i) {
    const std::optional<Cause> cause =
        FindCause(job, *late[i], others, MedianOf(others, &Waits::ns) - late[i]->ns, 0.5);
    if (cause && cause->cost != nullptr && !IsSame(*cause->cost, *first.cost)) {
      return absl::StrCat(" The cause differs on ", job.gpus[late[i]->member].name, ". ",
                          cause->evidence);
    }
  }
  return "";
}

}  // namespace klt::viewer::diagnosis
