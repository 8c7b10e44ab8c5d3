// A job that hung: some ranks entered a collective and stayed there, and others never came.
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <map>
#include <set>

#include "viewer_cli/analysis/diagnosis/job/job_rules.h"
#include "viewer_cli/model/processes.h"
#include "viewer_cli/model/wording.h"

namespace klt::viewer::diagnosis {
namespace {

// A recording that ends this soon after the others began to wait shows nothing of the hang.
constexpr int64_t kSoonNs = 1'000'000'000;

using Endings = std::vector<const Ending*>;

std::string NamesOf(const Endings& endings) {
  std::vector<uint32_t> numbers;
  for (const Ending* each : endings) {
    if (each->rank) numbers.push_back(*each->rank);
  }
  return numbers.empty() ? absl::StrCat("process ", endings.front()->pid) : RanksText(numbers);
}

// Who came to one collective.
struct Roll {
  const Ending* waiter = nullptr;
  const Turn* turn = nullptr;
  Endings present{};
  Endings absent{};
  std::vector<uint32_t> without_trace{};
  std::map<uint64_t, Endings> by_bytes{};

  // A rank that is itself stuck elsewhere is not where the trouble began.
  bool has_free_absentee() const {
    return std::ranges::any_of(absent, [](const Ending* each) {
      return std::ranges::all_of(each->stuck, &Turn::has_ended);
    });
  }
};

Roll CallRoll(std::span<const Ending> endings, const Ending& waiter, const Turn& turn) {
  Roll roll{&waiter, &turn, {&waiter}};
  // In a communicator of the whole job, even a rank that has not used it yet is known to belong.
  const bool is_whole = turn.ranks && turn.ranks == waiter.job_size && turn.rank == waiter.rank;
  std::set<uint32_t> known = {waiter.rank.value_or(0)};
  std::map<uint32_t, const Ending*> silent;
  if (turn.bytes) roll.by_bytes[*turn.bytes].push_back(&waiter);
  for (const Ending& other : endings) {
    if (&other == &waiter || other.job_size != waiter.job_size) continue;
    const auto is_of_communicator = [&](const Turn& each) {
      return each.communicator == turn.communicator;
    };
    const auto is_of_channel = [&](const Turn& each) {
      return is_of_communicator(each) && each.channel == turn.channel;
    };
    const auto any = std::ranges::find_if(other.latest, is_of_communicator);
    if (any == other.latest.end()) {
      if (other.rank && other.latest.empty()) silent.try_emplace(*other.rank, &other);
      continue;
    }
    known.insert(other.rank.value_or(0));
    if (turn.peer && any->rank != turn.peer) continue;
    const auto last = std::ranges::find_if(other.latest, is_of_channel);
    const bool has_come = last != other.latest.end() && last->number >= turn.number;
    (has_come ? roll.present : roll.absent).push_back(&other);
    for (const Turn& each : other.stuck) {
      if (is_of_channel(each) && each.number == turn.number && each.bytes)
        roll.by_bytes[*each.bytes].push_back(&other);
    }
  }
  constexpr uint32_t kLargestJob = 1 << 20;
  for (uint32_t rank = 0; is_whole && rank < std::min(*turn.ranks, kLargestJob); ++rank) {
    if (known.contains(rank) || turn.peer.value_or(rank) != rank) continue;
    if (silent.contains(rank)) {
      roll.absent.push_back(silent[rank]);
    } else {
      roll.without_trace.push_back(rank);
    }
  }
  // The collective did end, so a rank that is not seen in it had only stopped recording.
  if (turn.has_ended) {
    std::erase_if(roll.absent,
                  [&](const Ending* each) { return each->end_ns < turn.entered_ns + kSoonNs; });
  }
  return roll;
}

std::optional<Roll> FindRoll(std::span<const Ending> endings) {
  std::set<std::tuple<std::optional<uint64_t>, std::string_view, uint64_t>> seen;
  std::optional<Roll> best;
  const auto merit = [](const Roll& roll) {
    return std::tuple(roll.has_free_absentee(), !roll.absent.empty(), roll.by_bytes.size() > 1,
                      -roll.turn->entered_ns);
  };
  for (const Ending& ending : endings) {
    for (const Turn& turn : ending.stuck) {
      if (!seen.emplace(turn.communicator, turn.channel, turn.number).second) continue;
      Roll roll = CallRoll(endings, ending, turn);
      if (roll.absent.empty() && (turn.has_ended || ending.is_complete)) continue;
      if (!best || merit(roll) > merit(*best)) best = std::move(roll);
    }
  }
  return best;
}

std::string Whereabouts(const Ending& absentee, const Turn& turn) {
  const std::string name = NamesOf({&absentee});
  const auto elsewhere = std::ranges::find(absentee.stuck, false, &Turn::has_ended);
  std::string text;
  if (absentee.end_ns < turn.entered_ns + kSoonNs) {
    text = absl::StrCat(
        " The recording of ", name, " ends about then: it ",
        absentee.is_complete ? "exited." : "crashed or was killed, or its file is cut.");
  } else if (elsewhere != absentee.stuck.end()) {
    text = absl::StrCat(" Instead, ", name, " waited in ", elsewhere->name,
                        elsewhere->line.place.empty() ? "" : " at ", elsewhere->line.place, ".");
  }
  if (absentee.threads.empty()) return text;
  return absl::StrCat(text, " On ", name, ", ", absentee.threads, ".");
}

void Explain(const Roll& roll, Finding& finding) {
  constexpr size_t kMostDescribed = 3;
  if (!roll.absent.empty()) {
    absl::StrAppend(&finding.evidence, ", but ", NamesOf(roll.absent), " never entered it.");
    std::set<std::string_view> described;
    for (const Ending* each : roll.absent) {
      if (each->rank) finding.ranks.push_back(*each->rank);
      if (described.size() < kMostDescribed && described.insert(each->threads).second)
        finding.evidence += Whereabouts(*each, *roll.turn);
    }
    finding.advice =
        "Every rank must call the same collectives in the same order. Look for what kept that rank "
        "away: a branch that only it takes, data that ran out early, an exception, or a wait for "
        "a file or a lock.";
  } else if (roll.by_bytes.size() > 1 && !roll.turn->peer &&
             !roll.turn->channel.starts_with("AlltoAll")) {
    const auto& [fewest, of_fewest] = *roll.by_bytes.begin();
    const auto& [most, of_most] = *roll.by_bytes.rbegin();
    absl::StrAppend(&finding.evidence, ", with different sizes: ", fewest, " bytes on ",
                    NamesOf(of_fewest), ", and ", most, " on ", NamesOf(of_most), ".");
    finding.advice = "Give the collective tensors of the same size and type on every rank.";
  } else {
    absl::StrAppend(&finding.evidence, ", and it never ended.");
    finding.advice =
        absl::StrCat(kReadAllRanks,
                     " If every rank entered it, look for a broken link or GPU: run with "
                     "NCCL_DEBUG=WARN, and check the hosts' logs for Xid errors.");
  }
  if (roll.without_trace.empty()) return;
  absl::StrAppend(&finding.evidence, " There is no trace of ", RanksText(roll.without_trace), ".");
}

}  // namespace

std::optional<Finding> HungCollective(std::span<const Ending> endings) {
  const std::optional<Roll> roll = FindRoll(endings);
  if (!roll) return std::nullopt;
  const Turn& turn = *roll->turn;
  Finding finding{.rule = kHungCollective,
                  .title = "The job hangs in a collective",
                  .evidence = absl::StrCat(
                      "For the last ", DurationText(1.0 * (roll->waiter->end_ns - turn.entered_ns)),
                      ", ", NamesOf(roll->present), " had been in ", turn.name,
                      turn.bytes ? " (" + BytesText(1.0 * *turn.bytes) + ")" : "",
                      turn.line.place.empty() ? "" : " at ", turn.line.place)};
  const Ending& waiter = *roll->waiter;
  finding.moment = {waiter.rank.value_or(waiter.pid),
                    {turn.entered_ns - waiter.origin_ns, waiter.end_ns - waiter.origin_ns}};
  Explain(*roll, finding);
  if (!roll->absent.empty()) finding.source = SourceOf(roll->absent.front()->line);
  if (const std::optional<SourceLine> call = SourceOf(turn.line)) {
    finding.source ? finding.related.push_back(*call) : static_cast<void>(finding.source = call);
  }
  return finding;
}

}  // namespace klt::viewer::diagnosis
