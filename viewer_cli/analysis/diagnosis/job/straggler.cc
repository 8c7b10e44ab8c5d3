// Ranks that wait for a slower one. The slow one is the one that waits least: coming last does not
// tell, since a rank that was held up in one communicator is late in the next. With the work spread
// evenly, all would save the mean wait. Without host work that only the slow one has, they would
// save the whole of it.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <functional>
#include <map>
#include <span>

#include "viewer_cli/analysis/diagnosis/job/causes.h"
#include "viewer_cli/analysis/diagnosis/rules.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// Without those that only seem to wait little, since they spend the time in collectives whose
// waits are not known.
Ranks SurelyLate(Ranks late, const Ranks& others, double lead_ns) {
  const auto unexplained_ns = [](const Waits& each) { return each.exposed_ns - each.seen_ns(); };
  const double most_ns = MedianOf(others, unexplained_ns) + lead_ns / 2;
  late.erase(std::remove_if(late.begin() + 1, late.end(),
                            [&](const Waits* each) { return unexplained_ns(*each) > most_ns; }),
             late.end());
  return late;
}

// A first stage whose sends are buffered runs ahead, and never waits either. So of the stages that
// hardly wait, those with much less to do than the busiest go behind the rest.
void PutBusiestStagesFirst(const Job& job, Ranks& all) {
  const auto own_ns = [&](const Waits* each) {
    return job.costs[each->member].gpu_ns + job.costs[each->member].host_ns;
  };
  const auto waiting =
      std::ranges::upper_bound(all, all.front()->ns + all.back()->ns / 10, {}, &Waits::ns);
  const int64_t most_ns = own_ns(*std::ranges::max_element(all.begin(), waiting, {}, own_ns));
  const auto is_light = [&](const Waits* each) { return own_ns(each) < most_ns / 10 * 9; };
  const auto light = std::stable_partition(all.begin(), waiting, std::not_fn(is_light));
  std::rotate(light, waiting, all.end());
}

// Whether the rank that waits least is far slower than the rest, or a little while they are alike.
bool FirstStandsOut(std::span<const Waits* const> slow, double working_ns) {
  const int64_t middle_ns = slow[slow.size() / 2]->ns;
  const auto lead_ns = static_cast<double>(middle_ns - slow.front()->ns);
  const bool are_rest_alike = slow.size() > 3 && lead_ns > 2.0 * (slow.back()->ns - slow[1]->ns);
  return lead_ns > working_ns / (are_rest_alike ? 100 : 25);
}

// How many of the ranks, which are in the order of their waits, the others wait for.
ptrdiff_t CountLate(const Ranks& all, bool is_pipeline, double working_ns) {
  // Most ranks may be about equally slow, and the few others then do most of the waiting.
  const int64_t least_ns = all.front()->ns;
  int64_t all_ns = 0;
  for (const Waits* each : all) all_ns += each->ns;
  int64_t rest_ns = all_ns;
  for (ptrdiff_t count = 1; count < std::ssize(all) && !is_pipeline; ++count) {
    const int64_t last_ns = all[count - 1]->ns;
    rest_ns -= last_ns;
    if (2 * count > std::ssize(all) && 2 * rest_ns > all_ns && all[count]->ns > 4 * last_ns &&
        !FirstStandsOut(std::span(all).first(count), working_ns)) {
      return count;
    }
  }
  // A slow host makes all its ranks equally late, and far later than the rest.
  const int64_t middle_ns = all[all.size() / 2]->ns;
  const int64_t near_ns = 4 * least_ns < middle_ns ? least_ns + middle_ns / 20 : -1;
  return std::find_if(all.begin() + 1, all.begin() + std::ssize(all) / 2,
                      [&](const Waits* each) { return each->ns > near_ns; }) -
         all.begin();
}

bool SharesGpu(const Job& job, const Ranks& all) {
  std::map<std::string, int> users;
  return std::ranges::any_of(all, [&](const Waits* each) {
    const std::string& gpu = job.members()[each->member].gpu;
    return !gpu.empty() && ++users[gpu] > 1;
  });
}

std::string Constancy(const Waits& slow) {
  if (slow.meetings == 0) return "";
  const bool is_always = 10 * slow.spread_when_last_ns >= 9 * slow.spread_ns;
  return absl::StrCat(is_always ? " It is always the same rank" : " It is not always that rank",
                      ": it came last in ", NumberText(1.0 * slow.came_last), " of ",
                      CountOf(slow.meetings, "collective", "collectives"), ", which had ",
                      ShareText(slow.spread_when_last_ns, std::max<int64_t>(slow.spread_ns, 1)),
                      " of the waiting.");
}

Finding FindingWith(const Job& job, const Ranks& suspects, int64_t saved_ns, std::string evidence,
                    std::string advice) {
  const Waits& worst = **std::ranges::max_element(suspects, {}, &Waits::example_ns);
  return {.rule = "straggler_rank",
          .title = "Ranks wait for a slower one",
          .saved_ns = saved_ns,
          .evidence = std::move(evidence),
          .advice = std::move(advice),
          .moment = job.MomentOf(worst.member, worst.example)};
}

Finding Blame(const Job& job, const Ranks& late, const Ranks& others, int64_t saved_ns,
              const std::optional<Cause>& cause) {
  const Waits& slow = *late.front();
  const ranks::Member& member = job.members()[slow.member];
  std::vector<size_t> members;
  for (const Waits* each : late) members.push_back(each->member);
  const std::vector<uint32_t> numbers = job.RanksOf(members);
  const auto time_of = [](const Waits* each) { return DurationText(1.0 * each->seen_ns()); };
  std::string evidence = absl::StrCat(
      "The job waits for ", numbers.empty() ? NameOf(member) : RanksText(numbers), ": ",
      others.size() == 1 ? job.gpus[others[0]->member].name : "a typical other rank", " spent ",
      DurationText(MedianOf(others, &Waits::seen_ns)), slow.meetings > 0 ? " in collectives" : "",
      " waiting, and ", NameOf(member), slow.seen_ns() > 0 ? " only " + time_of(&slow) : " no time",
      ".");
  if (others.size() > 1 && 2 * others.front()->ns < MedianOf(others, &Waits::ns) + slow.ns) {
    absl::StrAppend(&evidence, " Next comes ", job.gpus[others.front()->member].name, ", with ",
                    time_of(others.front()), ".");
  }
  absl::StrAppend(&evidence, late.size() == 1 ? Constancy(slow) : "", " ",
                  cause ? cause->evidence : "The trace does not show what takes longer there.",
                  cause ? OtherCause(job, late, others, *cause) : "");
  Finding finding = FindingWith(
      job, slow.example_ns > 0 ? late : others, saved_ns, evidence,
      absl::StrCat(cause ? cause->advice : kHostAdvice,
                   slow.has_messages ? " In a pipeline, give its stage fewer layers."
                   : 2 * MedianOf(others, &Waits::plain_ns) < MedianOf(others, &Waits::ns)
                       ? " If it holds experts, balance the tokens that they get."
                       : "",
                   " To see it alone, add ", member.rank ? "--rank " : "--pid ",
                   member.rank.value_or(member.pid), "."));
  finding.ranks = numbers;
  if (cause) finding.source = SourceOf(cause->line);
  return finding;
}

Finding SuspectAbsentRank(const Job& job, const Waits& slow, double lead_ns, int64_t saved_ns) {
  return FindingWith(
      job, {&slow}, saved_ns,
      absl::StrCat("The slow rank may be one that the traces lack. A typical rank waits ",
                   DurationText(lead_ns), " longer than ", job.gpus[slow.member].name,
                   ", which instead spends ", DurationText(1.0 * slow.doubtful_ns),
                   " in collectives with such ranks."),
      kReadAllRanks);
}

}  // namespace

std::optional<Finding> StragglerRank(const Job& job, const std::vector<Waits>& circle,
                                     std::vector<std::string>& notes) {
  Ranks all;
  int64_t waited_ns = 0;
  int64_t plain_ns = 0;
  for (const Waits& each : circle) {
    all.push_back(&each);
    waited_ns += each.seen_ns();
    plain_ns += each.seen_plain_ns();
  }
  if (waited_ns == 0) return std::nullopt;
  std::ranges::stable_sort(all, {}, &Waits::ns);
  const bool is_pipeline = std::ranges::any_of(circle, &Waits::has_messages);
  if (is_pipeline) PutBusiestStagesFirst(job, all);
  const Waits& slow = *all.front();
  const double working_ns = 1.0 * job.gpus[slow.member].breakdown.working_ns();
  const auto first_other = all.begin() + CountLate(all, is_pipeline, working_ns);
  Ranks late(all.begin(), first_other);
  const Ranks others(first_other, all.end());

  const bool takes_turns_on_gpu = slow.meetings > 0 && SharesGpu(job, all);
  const double usual_ns = MedianOf(others, &Waits::ns);
  double lead_ns = usual_ns - slow.ns;
  // A bubble shows on one stage in a message and on another in a collective, so only sums compare.
  if (is_pipeline)
    lead_ns = std::min(lead_ns, MedianOf(others, &Waits::exposed_ns) - slow.exposed_ns);
  const bool is_plain = !is_pipeline && !takes_turns_on_gpu;
  // Where much of the waiting is nobody's fault, only the difference between the ranks is.
  const int64_t saved_ns = is_plain ? waited_ns : waited_ns - slow.seen_ns() * std::ssize(all);
  if (lead_ns > 0 && (3 * lead_ns >= usual_ns || 10 * lead_ns >= working_ns)) {
    const std::optional<Cause> cause = FindCause(job, slow, others, lead_ns,
                                                 is_plain      ? 0.25
                                                 : is_pipeline ? 0.5
                                                               : 1.0 / 3);
    const bool is_evident =
        is_plain && 3 * (MedianOf(others, &Waits::plain_ns) - slow.plain_ns) >= lead_ns;
    // Not beside the typical rank: an absent one may have met most in one communicator or another.
    const double doubtful_ns =
        slow.doubtful_ns - std::ranges::min(others, {}, &Waits::doubtful_ns)->doubtful_ns;
    if (!cause && is_evident && 2 * doubtful_ns >= lead_ns)
      return SuspectAbsentRank(job, slow, lead_ns, saved_ns);
    if (cause) late = SurelyLate(std::move(late), others, lead_ns);
    if (cause && cause->is_extra && !is_pipeline) {
      const auto whole_ns =
          static_cast<int64_t>(MedianOf(others, &Waits::seen_ns)) - slow.seen_ns();
      return Blame(job, late, others, std::max(saved_ns, whole_ns * std::ssize(all)), cause);
    }
    if (cause) return Blame(job, late, others, saved_ns, cause);
    if (is_evident)
      return Blame(job, late, others, saved_ns, FindSlowTransfers(slow, others, lead_ns));
  }
  if (!is_plain || 2 * plain_ns < waited_ns) {
    if (10 * usual_ns < working_ns) return std::nullopt;
    notes.push_back(absl::StrCat("A typical rank waits ", DurationText(usual_ns), " for others, ",
                                 takes_turns_on_gpu ? "as ranks do that share a GPU"
                                 : is_pipeline
                                     ? "as the stages of a pipeline do"
                                     : "mostly in all-to-alls, as experts with uneven loads do",
                                 ". Nothing shows that one rank is to blame."));
    return std::nullopt;
  }
  const auto wait_of = [&](const Waits* each) {
    return absl::StrCat(DurationText(1.0 * each->seen_ns()), " (", job.gpus[each->member].name,
                        ")");
  };
  // All ranks wait for a slow communicator, which has a finding of its own.
  const int64_t slowness_ns = std::ranges::max(circle, {}, &Waits::excused_ns).excused_ns;
  int64_t in_turns_ns = 0;
  for (const Waits& each : circle)
    in_turns_ns += std::max<int64_t>(each.seen_ns() + each.excused_ns - slowness_ns, 0);
  return FindingWith(
      job, all, in_turns_ns,
      absl::StrCat("The ranks take turns at being late: each waited between ", wait_of(all.front()),
                   " and ", wait_of(all.back()), slow.meetings > 0 ? " in collectives" : "",
                   " for another."),
      "Make the steps equally long on all ranks: batch inputs of like size together, prefetch "
      "them, and run garbage collection and logging in the same step on all.");
}

}  // namespace klt::viewer::diagnosis
