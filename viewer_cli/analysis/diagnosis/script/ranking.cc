#include "viewer_cli/analysis/diagnosis/script/ranking.h"

#include <map>

namespace klt::viewer::diagnosis {
namespace {

constexpr size_t kMostSuspects = 20;
// However short the other fixes make a step, a finding must save this much of it as it is.
constexpr double kLeastShareOfAll = 0.001;
// What only a CUDA graph would uncover is a long way off.
constexpr double kLeastShareBehindLaunches = 0.15;

using Set = std::vector<const Suspect*>;

Set Without(Set set, const Suspect* suspect) {
  std::erase(set, suspect);
  return set;
}

// The work, the call or the CPU's time before it on which the fix saves most. The suspect's own
// line goes before the others that it changes.
std::optional<Interval> ExampleOf(const Script& script, const Suspect& suspect) {
  const auto is_on_line = [&](uint32_t stack) {
    return script.LineOf(script.SiteOf(stack).line()) == script.LineOf(suspect.source);
  };
  std::optional<Interval> example;
  std::pair<bool, int64_t> most{false, -1};
  const auto offer = [&](Interval time, bool is_own, int64_t ns) {
    if (std::pair(is_own, ns) < most) return;
    most = {is_own, ns};
    example = time;
  };
  for (const Change::Edit& edit : suspect.change.edits) {
    const Op& op = script.ops()[edit.op];
    if (edit.gpu_ns > edit.cpu_ns && !(edit.drops_wait && op.waits())) {
      for (uint32_t i = op.first_job; i < op.end_job; ++i) {
        const Job& job = script.jobs()[i];
        offer(job.item.time, is_on_line(job.stack), std::min(edit.gpu_ns, job.gpu_ns));
      }
    } else if (edit.cpu_ns > op.call_ns + kLongCpuNs) {
      // The op's own stack says nothing of the time before it, unless launching is the fault.
      offer(op.lead, std::string_view(suspect.rule) != "launch_bound", edit.cpu_ns);
    } else {
      const Interval call = script.model.calls[op.call].time;
      offer(call, is_on_line(op.stack), edit.drops_wait ? call.duration_ns() : edit.cpu_ns);
    }
  }
  return example;
}

class Ranking {
 public:
  explicit Ranking(const Script& script) : script_(script), whole_ns_(TimeWith({})) {}

  std::vector<Mistake> Of(const Suspects& suspects, bool judges_launches) {
    const Set all = Likeliest(suspects);
    Set listed = all;
    // Leaving one unfixed may hide another again.
    for (size_t before = 0; before != listed.size();) {
      before = listed.size();
      for (const Suspect* suspect : Set(listed.rbegin(), listed.rend())) {
        if (!MattersNow(suspect, listed) && !Matters(suspect, Without(listed, suspect))) {
          std::erase(listed, suspect);
        }
      }
    }
    const Set plain = listed;
    const Suspect launches = judges_launches ? FindLaunchBound(script_, listed) : Suspect{};
    // A graph is the last fix to make, so it gets only what the others leave.
    if (Matters(&launches, listed) || Matters(&launches, all)) {
      listed.push_back(&launches);
      for (const Suspect* suspect : all) {
        if (std::ranges::count(plain, suspect) == 0 &&
            Matters(suspect, listed, kLeastShareBehindLaunches) &&
            Saving(suspect, listed) >= kLeastShareBehindLaunches / 3 * TimeWith(plain)) {
          listed.push_back(suspect);
        }
      }
      if (!Matters(&launches, Without(listed, &launches))) listed = plain;
    }
    std::vector<Mistake> mistakes;
    for (const Suspect* suspect : listed) {
      const Set others = Without(std::ranges::count(plain, suspect) > 0 ? plain : listed, suspect);
      Mistake& mistake = mistakes.emplace_back(MistakeOf(suspect, others, listed));
      if (suspect == &launches)
        mistake.saved_ns = std::min(mistake.saved_ns, InAll(Saving(suspect, others)));
    }
    return mistakes;
  }

 private:
  int64_t InAll(int64_t ns) const { return static_cast<int64_t>(ns / script_.share); }

  int64_t TimeWith(Set fixed) {
    std::ranges::sort(fixed);
    const auto [known, is_new] = times_ns_.try_emplace(fixed);
    if (is_new) {
      std::vector<const Change*> changes;
      for (const Suspect* suspect : fixed) changes.push_back(&suspect->change);
      known->second = script_.schedule.Predict(changes);
    }
    return known->second;
  }

  int64_t Saving(const Suspect* suspect, Set fixed) {
    const int64_t before_ns = TimeWith(fixed);
    fixed.push_back(suspect);
    return before_ns - TimeWith(fixed);
  }

  bool Matters(const Suspect* suspect, const Set& fixed, double least_share = 0) {
    const auto saved_ns = static_cast<double>(Saving(suspect, fixed));
    return saved_ns > kLeastShareOfAll * whole_ns_ && saved_ns > script_.schedule.doubt_ns() &&
           saved_ns >= std::max(least_share, suspect->least_share) * TimeWith(fixed);
  }

  // Other mistakes may make the step so long that a real saving looks small beside it.
  bool MattersNow(const Suspect* suspect, const Set& listed) {
    const auto saved_ns = static_cast<double>(Saving(suspect, {}));
    return saved_ns >= suspect->least_share / 5 * whole_ns_ &&
           saved_ns > script_.schedule.doubt_ns() &&
           saved_ns >= suspect->least_share * std::min<double>(whole_ns_, 2.0 * TimeWith(listed));
  }

  // By the time that they take, which bounds the saving of all but waits and workers.
  Set Likeliest(const Suspects& suspects) const {
    std::multimap<int64_t, const Suspect*, std::greater<>> by_time;
    for (const Suspect& suspect : suspects) {
      int64_t ns = 0;
      bool is_unbounded = suspect.change.speeds_up_workers;
      for (const Change::Edit& edit : suspect.change.edits) {
        const Op& op = script_.ops()[edit.op];
        ns += edit.cpu_ns + edit.gpu_ns + (edit.drops_wait ? op.return_ns : 0);
        is_unbounded = is_unbounded || (edit.drops_wait && op.waits());
      }
      if (is_unbounded) ns += static_cast<int64_t>(suspect.least_share * whole_ns_);
      if (ns > kLeastShareOfAll * whole_ns_) by_time.emplace(ns, &suspect);
    }
    Set likeliest;
    for (const auto& [ns, suspect] : by_time) {
      if (likeliest.size() < kMostSuspects) likeliest.push_back(suspect);
    }
    return likeliest;
  }

  // It is hidden if it saves far more after the others, and then by as few as it takes to get that
  // figure. With only some of them fixed, it could also take the credit for the rest.
  Mistake MistakeOf(const Suspect* suspect, Set others, const Set& listed) {
    const int64_t alone_ns = Saving(suspect, {});
    const int64_t last_ns = Saving(suspect, others);
    if (5 * alone_ns >= 3 * last_ns) others.clear();
    for (const Suspect* other : Set(others.rbegin(), others.rend())) {
      if (5 * std::abs(Saving(suspect, Without(others, other)) - last_ns) <= last_ns) {
        std::erase(others, other);
      }
    }
    Mistake mistake{*suspect, InAll(Saving(suspect, others)), InAll(alone_ns),
                    InAll(whole_ns_ - TimeWith(others))};
    mistake.example = ExampleOf(script_, *suspect);
    mistake.suspect.change = {};
    for (const Suspect* other : others) {
      mistake.hidden_by.push_back(std::ranges::find(listed, other) - listed.begin());
    }
    return mistake;
  }

  const Script& script_;
  std::map<Set, int64_t> times_ns_;
  int64_t whole_ns_;
};

}  // namespace

std::vector<Mistake> FindMistakes(const Model& model, const HostCalls& calls,
                                  const ScriptFacts& facts, const Lane& lane, size_t most_jobs) {
  const auto is_slow = [](const KernelFacts& kernel) {
    return kernel.narrow_alignment != 0 || kernel.precision == Precision::kFp32 ||
           kernel.kind == KernelKind::kLayoutChange || kernel.kind == KernelKind::kPadding;
  };
  const bool shows_script = lane.shows_script();
  if (!lane.has_calls || (!shows_script && std::ranges::none_of(facts.kernels, is_slow))) return {};
  Script script(model, calls, facts, lane, most_jobs);
  if (script.ops().empty()) return {};
  Suspects suspects;
  if (shows_script) {
    FindHostPauses(script, suspects);
    FindInputPipeline(script, suspects);
    FindAllocations(script, suspects);
    FindTransfersAndWaits(script, suspects);
    FindTransfersOfJax(script, suspects);
    FindCpuWork(script, suspects);
    FindOptimizerLoops(script, suspects);
    FindUnfusedChains(script, suspects);
  }
  FindSlowProducts(script, suspects);
  FindLayoutCopies(script, suspects);
  return Ranking(script).Of(suspects, shows_script);
}

}  // namespace klt::viewer::diagnosis
