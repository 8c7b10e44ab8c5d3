#include "viewer_cli/model/loops/anchor.h"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>
#include <set>
#include <span>

namespace klt::viewer {
namespace {

// The processes of a large job share the first, down to the second for each.
constexpr size_t kLongestSample = 1 << 18;
constexpr size_t kShortestSample = 1 << 16;
// The symbols of one loop have counts within this ratio.
constexpr double kLevelRatio = 1.5;
constexpr double kRegularRatio = 1.15;

// What lies between two places, as a difference of running sums.
struct Content {
  double gpu_ns = 0;
  uint32_t forward = 0;
  uint32_t backward = 0;
  uint32_t optimizer = 0;
  uint32_t host = 0;
  uint32_t tuning = 0;
  uint32_t graphs = 0;
};

enum class Training : uint8_t { kNone, kBothPasses, kWithOptimizer };

// A symbol that recurs. A round lasts from one of its places to the next.
struct Candidate {
  uint32_t symbol = 0;
  std::span<const uint32_t> places{};
  size_t least_distance = 0;
  Stretch round{};     // The last of median length.
  size_t regular = 0;  // Rounds of nearly that length, and that much GPU time.
  // Of the rounds that have between half and twice as much of both.
  double launches = 0;
  double gpu_ns = 0;
  double time_ns = 0;
  // Of most rounds.
  Training training = Training::kNone;
  bool meets_host = false;
  // Of `round`.
  bool has_kernels = false;
  bool has_graphs = false;
  bool is_after_forward = false;  // It has launches of the backward pass or the optimizer.
  double round_gpu_ns = 0;

  size_t count() const { return places.size(); }
  bool IsRegular(double share) const {
    return static_cast<double>(regular) >= share * static_cast<double>(count() - 1);
  }
  size_t CountBefore(size_t place) const {
    return std::ranges::lower_bound(places, place) - places.begin();
  }
};

using Level = std::span<const Candidate>;

double Ratio(double a, double b) { return (std::max(a, b) + 1e-3) / (std::min(a, b) + 1e-3); }

template <typename Value>
Value MiddleOf(std::vector<Value> values) {
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::nth_element(values.begin(), middle, values.end());
  return *middle;
}

// A few rounds may be slow, since they load and compile. Many are a phase in their own right,
// unless as many follow that take a good share of the time.
bool MayWarmUpFor(const Candidate& earlier, const Candidate& later) {
  constexpr size_t kFewRounds = 20;
  if (earlier.count() <= kFewRounds)
    return later.count() >= std::max<size_t>(3, earlier.count() / 2);
  return later.count() >= earlier.count() && later.time_ns >= earlier.time_ns / 4;
}

class Search {
 public:
  Search(const Trace& trace, const Submissions& submissions, Stretch sample)
      : trace_(trace),
        submissions_(submissions),
        first_(sample.begin),
        symbols_(submissions.symbols),
        text_(sample.size()),
        starts_(symbols_.size() + 1),
        sums_(1) {
    submissions.text.Read(sample.begin, text_);
    for (const auto letter : text_) {
      const Symbol& symbol = symbols_[letter];
      const Content& sum = sums_.back();
      const bool is_forward = symbol.is_kernel && !symbol.is_backward && !symbol.is_optimizer;
      sums_.push_back(
          {sum.gpu_ns + static_cast<double>(symbol.gpu_ns) / static_cast<double>(symbol.count),
           sum.forward + is_forward, sum.backward + symbol.is_backward,
           sum.optimizer + symbol.is_optimizer, sum.host + symbol.meets_host,
           sum.tuning + symbol.is_tuning, sum.graphs + symbol.is_graph});
      ++starts_[letter + 1];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    places_.resize(text_.size());
    std::vector<uint32_t> next = starts_;
    for (uint32_t place = 0; place < text_.size(); ++place) places_[next[text_[place]]++] = place;
  }

  std::optional<Anchor> Find() {
    // An optimizer may launch each of its kernels many times. Other bursts are the last resort.
    std::optional<Anchor> anchor = ChooseAmong(Candidates(/*takes_all_bursts=*/false));
    return anchor ? anchor : ChooseAmong(Candidates(/*takes_all_bursts=*/true));
  }

 private:
  std::optional<Anchor> ChooseAmong(std::vector<Candidate> candidates) const {
    const std::vector<Candidate> family = HeaviestFamily(std::move(candidates));
    const Candidate* chosen = nullptr;
    Level chosen_level;
    for (auto first = family.begin(); first != family.end();) {
      const auto end = std::find_if(first, family.end(), [&](const Candidate& each) {
        return static_cast<double>(each.count()) >=
               kLevelRatio * static_cast<double>(first->count());
      });
      const Level level(first, end);
      const Candidate& best = BestOf(level);
      if (chosen == nullptr || IsWholeStep(best, *chosen, chosen_level)) {
        chosen = &best;
        chosen_level = level;
      }
      first = end;
    }
    if (chosen == nullptr || IsTrifle(*chosen) || IsInsideOneStep(*chosen)) return std::nullopt;
    size_t head = 0;
    while (head + 1 < chosen->round.size() &&
           CountOf(text_[chosen->round.end - head - 1]) != chosen->count()) {
      ++head;
    }
    return Anchor{chosen->symbol, chosen->round, head, chosen->least_distance, chosen->has_kernels};
  }

  size_t CountOf(uint32_t symbol) const { return starts_[symbol + 1] - starts_[symbol]; }

  Candidate AllOf(uint32_t symbol) const {
    return {symbol, std::span(places_).subspan(starts_[symbol], CountOf(symbol))};
  }

  // The first of each burst. Most of the text lies in rounds of about the length between two
  // bursts.
  Candidate BurstsOf(uint32_t symbol) {
    const std::span<const uint32_t> places = AllOf(symbol).places;
    std::vector<uint32_t> lengths(places.size());
    std::adjacent_difference(places.begin(), places.end(), lengths.begin());
    lengths.front() = 0;
    std::ranges::sort(lengths, std::greater());
    size_t longest = 0;
    for (size_t covered = lengths[0]; 4 * covered < places.back() - places.front();) {
      covered += lengths[++longest];
    }
    const size_t least_distance = lengths[longest] / 2 + 1;
    std::vector<uint32_t>& firsts = bursts_.emplace_back(1, places[0]);
    for (size_t i = 1; i < places.size(); ++i) {
      if (places[i] - places[i - 1] >= least_distance) firsts.push_back(places[i]);
    }
    return {symbol, firsts, least_distance};
  }

  // The median of a few, from the last on, since the first may compile.
  double CpuNsOfRound(std::span<const uint32_t> places) const {
    constexpr size_t kRounds = 7;
    const auto start_ns = [&](size_t i) {
      return submissions_.TimeOf(trace_, first_ + places[i]).start_ns;
    };
    const size_t stride = 1 + places.size() / (kRounds + 2);
    std::vector<int64_t> times_ns;
    for (size_t i = places.size() - 1; times_ns.empty() || i > 1; i -= std::min(i, stride)) {
      times_ns.push_back(start_ns(i) - start_ns(i - 1));
    }
    return static_cast<double>(MiddleOf(times_ns));
  }

  std::optional<Candidate> Measure(Candidate result) const {
    const std::span<const uint32_t> places = result.places;
    std::vector<size_t> lengths;
    std::vector<double> gpu_ns;
    for (size_t i = 1; i < places.size(); ++i) {
      lengths.push_back(places[i] - places[i - 1]);
      gpu_ns.push_back(sums_[places[i]].gpu_ns - sums_[places[i - 1]].gpu_ns);
    }
    const size_t median = MiddleOf(lengths);
    const double median_gpu_ns = MiddleOf(gpu_ns);
    size_t typical = 0;
    size_t both_passes = 0;
    size_t with_optimizer = 0;
    size_t with_host = 0;
    size_t with_tuning = 0;
    for (size_t i = 0; i < lengths.size(); ++i) {
      const Content& from = sums_[places[i]];
      const Content& to = sums_[places[i + 1]];
      const bool trains = to.forward > from.forward && to.backward > from.backward;
      both_passes += trains;
      with_optimizer += trains && to.optimizer > from.optimizer;
      with_tuning += to.tuning > from.tuning;
      with_host += to.host > from.host;
      if (lengths[i] == median) result.round = {places[i], places[i + 1]};
      const double unlikeness =
          std::max(Ratio(static_cast<double>(lengths[i]), static_cast<double>(median)),
                   Ratio(gpu_ns[i], median_gpu_ns));
      result.regular += unlikeness <= kRegularRatio;
      if (unlikeness > 2) continue;
      ++typical;
      result.launches += static_cast<double>(lengths[i]);
      result.gpu_ns += gpu_ns[i];
    }
    const auto are_most = [&](size_t rounds) { return 4 * rounds >= 3 * lengths.size(); };
    result.training = are_most(with_optimizer) ? Training::kWithOptimizer
                      : are_most(both_passes)  ? Training::kBothPasses
                                               : Training::kNone;
    result.meets_host = are_most(with_host);
    const Content& from = sums_[result.round.begin];
    const Content& to = sums_[result.round.end];
    result.has_graphs = to.graphs > from.graphs;
    result.is_after_forward = to.backward + to.optimizer > from.backward + from.optimizer;
    result.round_gpu_ns = median_gpu_ns;
    result.has_kernels = result.is_after_forward || to.forward > from.forward;
    result.time_ns = std::max(result.gpu_ns, CpuNsOfRound(places) * static_cast<double>(typical));
    const bool is_even = 5 * typical >= 3 * lengths.size();
    if (result.gpu_ns <= 0 || (places.size() > 2 && are_most(with_tuning)) ||
        (!is_even && result.training == Training::kNone))
      return std::nullopt;
    return result;
  }

  std::vector<Candidate> Candidates(bool takes_all_bursts) {
    std::vector<Candidate> candidates;
    std::map<size_t, size_t> pairs;  // By the length of their one round.
    const auto add = [&](const std::optional<Candidate>& candidate) {
      if (!candidate) return;
      candidates.push_back(*candidate);
      if (candidate->count() == 2) ++pairs[candidate->round.size()];
    };
    for (uint32_t symbol = 0; symbol < symbols_.size(); ++symbol) {
      if (CountOf(symbol) < 2 || symbols_[symbol].is_tuning) continue;
      add(Measure(AllOf(symbol)));
      if (!takes_all_bursts && !symbols_[symbol].is_optimizer) continue;
      const Candidate bursts = BurstsOf(symbol);
      if (2 * bursts.count() <= CountOf(symbol)) add(Measure(bursts));
    }
    // Anything may happen twice. Two steps show in many symbols.
    constexpr size_t kFewestPairs = 10;
    std::erase_if(candidates, [&](const Candidate& each) {
      return each.count() == 2 && pairs[each.round.size()] < kFewestPairs;
    });
    return candidates;
  }

  // The loop that takes most of the time with those around it and in it, the outermost first.
  std::vector<Candidate> HeaviestFamily(std::vector<Candidate> candidates) const {
    if (candidates.empty()) return {};
    // Uploading a model is a loop too.
    if (std::ranges::any_of(candidates, &Candidate::has_kernels)) {
      std::erase_if(candidates, [](const Candidate& each) { return !each.has_kernels; });
    }
    const auto heaviest_of = [](const std::vector<Candidate>& all) {
      return *std::ranges::max_element(all, {}, &Candidate::time_ns);
    };
    Candidate heaviest = heaviest_of(candidates);
    // Where no stack says so, autotuning is known as a loop of a few launches before the real one.
    constexpr size_t kLongestTuningRound = 3;
    std::vector<Candidate> later = candidates;
    std::erase_if(later, [&](const Candidate& each) {
      return each.places.front() < heaviest.places.back() ||
             each.round.size() <= 2 * kLongestTuningRound || each.time_ns < heaviest.time_ns / 50;
    });
    // cuDNN tunes under the stack of the module that calls it.
    const Symbol& symbol = symbols_[heaviest.symbol];
    const bool may_tune = heaviest.round.size() <= kLongestTuningRound && !heaviest.has_graphs &&
                          (symbol.python_stack == 0 || symbol.model_call != 0);
    if (may_tune && !later.empty()) heaviest = heaviest_of(later);
    // A program may warm up in a loop of its own, before it times the same steps or replays them
    // as a graph.
    later = candidates;
    std::erase_if(later, [&](const Candidate& each) {
      const bool is_same = each.round.size() > kLongestTuningRound &&
                           Ratio(static_cast<double>(each.round.size()),
                                 static_cast<double>(heaviest.round.size())) <= kRegularRatio &&
                           Ratio(each.round_gpu_ns, heaviest.round_gpu_ns) <= kLevelRatio;
      const bool is_replay = each.has_graphs && !heaviest.has_graphs &&
                             Ratio(each.round_gpu_ns, heaviest.round_gpu_ns) <= 2;
      return each.places.front() < heaviest.places.back() || !(is_same || is_replay) ||
             !MayWarmUpFor(heaviest, each);
    });
    if (!later.empty()) heaviest = heaviest_of(later);
    std::erase_if(candidates, [&](const Candidate& each) {
      return (each.time_ns < heaviest.time_ns / 4 && each.launches < heaviest.launches / 2) ||
             each.places.back() < heaviest.places.front() ||
             each.places.front() > heaviest.places.back();
    });
    std::ranges::stable_sort(candidates, {}, &Candidate::count);
    return candidates;
  }

  // Symbols that also come outside the loop have other counts than most. Of the rest, the first.
  // A wait is the last choice, since the same call may also end the set-up and the program.
  const Candidate& BestOf(Level level) const {
    std::map<size_t, size_t> votes;
    for (const Candidate& each : level) votes[each.count()] += each.regular;
    return *std::ranges::max_element(level, {}, [&](const Candidate& each) {
      return std::tuple(each.training, each.least_distance == 0,
                        !symbols_[each.symbol].fetches_result, votes[each.count()],
                        -int64_t{each.places.front()});
    });
  }

  // Whether most of what happens in a round of the outer loop happens in every one of the inner.
  bool Fills(const Candidate& inner, const Candidate& outer) const {
    size_t common = 0;
    for (size_t place = outer.round.begin; place < outer.round.end; ++place) {
      common += kLevelRatio * static_cast<double>(CountOf(text_[place])) >=
                static_cast<double>(inner.count());
    }
    return inner.IsRegular(0.7) && 2 * inner.launches >= outer.launches &&
           2 * inner.gpu_ns >= outer.gpu_ns && 5 * common >= 3 * outer.round.size();
  }

  // Ten layers and a head repeat just as ten steps and their logging do. What tells them apart is
  // what the rounds hold, and where the rest of the outer loop's work comes from.
  bool IsWholeStep(const Candidate& inner, const Candidate& outer, Level outer_level) const {
    if (inner.training != outer.training) return inner.training > outer.training;
    if (inner.training != Training::kNone) {
      // Two networks that take turns, as in a GAN, make one step.
      return 2 * inner.count() >= 5 * outer.count() || inner.IsRegular(0.9);
    }
    const size_t rounds = inner.CountBefore(outer.round.end) - inner.CountBefore(outer.round.begin);
    if (!Fills(inner, outer)) return false;
    // The outer loop adds nothing: it is only the order in which some shapes come.
    if (rounds * inner.round.size() == outer.round.size()) return true;
    const Symbol& own = symbols_[inner.symbol];
    bool has_prologue = false;
    for (const Candidate& each : outer_level) {
      const Symbol& other = symbols_[each.symbol];
      if (own.model_call != 0 && other.model_call == own.model_call) return false;
      if (own.python_stack != 0 && other.python_stack == own.python_stack) return false;
      has_prologue =
          has_prologue || (!other.fetches_result && each.places.front() < inner.places.front());
    }
    if (own.model_call != 0 || inner.meets_host) return true;
    if (has_prologue) return false;
    // A few launches over and over, and then a wait, are one step.
    constexpr size_t kShortestStep = 4;
    const size_t before = inner.CountBefore(outer.places.front());
    return inner.round.size() >= kShortestStep || outer.count() < kShortestStep ||
           (before != rounds && before != 0);
  }

  bool IsTrifle(const Candidate& loop) const {
    double launches = 0;
    double gpu_ns = 0;
    for (size_t place = 0; place < text_.size(); ++place) {
      if (symbols_[text_[place]].is_tuning) continue;
      ++launches;
      gpu_ns += sums_[place + 1].gpu_ns - sums_[place].gpu_ns;
    }
    return loop.launches < launches / 10 && loop.gpu_ns < gpu_ns / 20;
  }

  // The layers of a single step repeat too. That shows in its backward pass, or in that the call of
  // the model goes on after them.
  bool IsInsideOneStep(const Candidate& loop) const {
    if (loop.training != Training::kNone) return false;
    const bool trains = 10 * size_t{sums_.back().backward} > text_.size();
    if (trains && !loop.has_graphs &&
        (loop.is_after_forward || 2 * loop.gpu_ns < sums_.back().gpu_ns))
      return true;
    if (symbols_[loop.symbol].python_stack == 0) return LiesInsideModel(loop);
    const uint32_t model_call = symbols_[loop.symbol].model_call;
    std::set<uint32_t> stacks;
    for (size_t place = loop.round.begin; place < loop.round.end; ++place) {
      const Symbol& symbol = symbols_[text_[place]];
      if (model_call == 0 || symbol.model_call != model_call) return false;
      stacks.insert(symbol.python_stack);
    }
    return std::any_of(text_.begin() + loop.places.back(), text_.end(), [&](uint32_t each) {
      return symbols_[each].model_call == model_call &&
             !stacks.contains(symbols_[each].python_stack);
    });
  }

  // Without stacks, layers are known by the embedding right before them or the head right after,
  // and by never meeting the host.
  bool LiesInsideModel(const Candidate& loop) const {
    constexpr size_t kLongestPrologue = 64;
    constexpr size_t kMostProductsOfHead = 2;
    const auto count = [&](Stretch part, const auto& holds) {
      return static_cast<size_t>(
          std::ranges::count_if(std::span(text_).subspan(part.begin, part.size()),
                                [&](uint32_t each) { return holds(symbols_[each].kernel); }));
    };
    const auto is_product = [](const KernelFacts& kernel) { return kernel.is_product(); };
    const auto is_lookup = [](const KernelFacts& kernel) {
      return kernel.kind == KernelKind::kLookup;
    };
    const size_t products = count(loop.round, is_product);
    if (loop.meets_host || products == 0 || count(loop.round, is_lookup) > 0) return false;
    const size_t first = loop.places.front();
    if (count({first - std::min(first, kLongestPrologue), first}, is_lookup) > 0) return true;
    Stretch last{loop.places.back(), loop.places.back()};
    while (last.end < text_.size() && !symbols_[text_[last.end]].meets_host) ++last.end;
    const size_t with_head = count(last, is_product);
    return with_head > products && with_head <= products + kMostProductsOfHead;
  }

  const Trace& trace_;
  const Submissions& submissions_;
  size_t first_;  // Where text_ starts in all of the text.
  const std::vector<Symbol>& symbols_;
  std::vector<uint32_t> text_;
  std::vector<uint32_t> starts_;  // By symbol, into places_.
  std::vector<uint32_t> places_;
  std::deque<std::vector<uint32_t>> bursts_;
  std::vector<Content> sums_;
};

}  // namespace

std::optional<Anchor> FindAnchor(const Trace& trace, const Submissions& submissions,
                                 Stretch within) {
  const size_t size =
      std::min(within.size(), std::max(kLongestSample / trace.processes.size(), kShortestSample));
  const size_t begin = within.begin + (within.size() - size) / 2;
  std::optional<Anchor> anchor = Search(trace, submissions, {begin, begin + size}).Find();
  if (anchor) anchor->round = {begin + anchor->round.begin, begin + anchor->round.end};
  return anchor;
}

}  // namespace klt::viewer
